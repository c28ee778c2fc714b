// Package service is a program's frame: settings from the environment, --help, logging, signals,
// health checks and the exit status.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"example.com/warren/shared/message"
)

// Version is what --version prints. Builds set it with -ldflags -X.
var Version = "dev"

// Help is what --help says above the settings.
type Help struct {
	About string // what the program does
	Args  string // its arguments, such as "[FILE | -]"; when empty, it takes none
}

// App is what a running program gets from its frame.
type App struct {
	Args []string       // the command line, after the program's name
	HTTP *http.ServeMux // served on HTTP_ADDR, with /healthz and /readyz

	mu     sync.Mutex
	checks []func() error
}

// common holds the settings that every program has.
type common struct {
	GracePeriod time.Duration `envconfig:"GRACE_PERIOD" default:"25s" min:"0s" desc:"how long work in hand may take after SIGTERM"`
	HTTPAddr    string        `envconfig:"HTTP_ADDR" desc:"where to serve /healthz and /readyz, such as :8080; off when empty"`
	LogLevel    slog.Level    `envconfig:"LOG_LEVEL" default:"info" desc:"debug, info, warn or error"`
}

// UsageError is a mistake in the command line or the settings. It ends a program with status 2.
type UsageError struct{ error }

func (e UsageError) Unwrap() error { return e.error }

// Usagef returns a UsageError.
func Usagef(format string, args ...any) error {
	return UsageError{fmt.Errorf(format, args...)}
}

// Main fills Settings from the environment, calls run and exits: with 0 if run returns nil, 2 for a
// UsageError and 1 for any other. SIGTERM or Ctrl-C ends run's context, and a second ends the
// program at once.
func Main[Settings any](help Help, run func(ctx context.Context, app *App, settings Settings) error) {
	name := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	err := start(name, help, run)
	if err == nil {
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
	if errors.As(err, new(UsageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

func start[Settings any](name string, help Help, run func(context.Context, *App, Settings) error) error {
	app := &App{Args: os.Args[1:], HTTP: http.NewServeMux()}
	var settings Settings
	var frame common
	if len(app.Args) > 0 {
		switch first := app.Args[0]; {
		case first == "--help" || first == "-help" || first == "-h":
			return printHelp(os.Stdout, name, help, &settings, &frame)
		case first == "--version":
			_, err := fmt.Println(name, Version)
			return err
		case help.Args == "":
			return Usagef("unexpected argument: settings come from the environment, and --help lists them") // not quoted: it may be a URL
		}
	}
	if err := errors.Join(Load(&settings), Load(&frame)); err != nil {
		return err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: frame.LogLevel})))

	ctx := message.WithGrace(onSignal(name), frame.GracePeriod)
	if frame.HTTPAddr != "" {
		if err := app.serveHealth(ctx, frame.HTTPAddr); err != nil {
			return err
		}
	}
	err := run(ctx, app, settings)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) && !errors.Is(err, message.ErrNotSent) {
		return nil // a clean drain
	}
	return err
}

// onSignal returns a context that the first signal ends. The second ends the program.
func onSignal(name string) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		slog.Info("draining; a second signal exits at once")
		cancel()
		<-signals
		fmt.Fprintf(os.Stderr, "%s: stopped by a second signal\n", name)
		os.Exit(1)
	}()
	return ctx
}
