package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"
)

// ReadyWhen adds a check to /readyz, which answers 200 while every check returns nil, and otherwise
// 503 with the reason. /healthz asks none: restarting a program does not mend its broker.
func (a *App) ReadyWhen(check func() error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.checks = append(a.checks, check)
}

func (a *App) ready(ctx context.Context) error {
	a.mu.Lock()
	checks := slices.Clone(a.checks)
	a.mu.Unlock()
	if ctx.Err() != nil {
		return errors.New("draining")
	}
	if len(checks) == 0 {
		return errors.New("starting")
	}
	var err error
	for _, check := range checks {
		err = errors.Join(err, check())
	}
	return err
}

// serveHealth serves until the program exits, so that /healthz stays up through the drain.
func (a *App) serveHealth(ctx context.Context, addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return Usagef("HTTP_ADDR: %w", err)
	}
	a.HTTP.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "ok")
	})
	a.HTTP.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := a.ready(ctx); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	slog.Info("serving HTTP", "addr", listener.Addr().String())
	server := &http.Server{Handler: a.HTTP, ReadHeaderTimeout: 10 * time.Second}
	go func() { slog.Error("stopped serving HTTP", "cause", server.Serve(listener)) }()
	return nil
}
