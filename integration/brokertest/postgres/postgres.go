// Package postgres starts a throwaway PostgreSQL, from this machine's binaries or else in a container.
// It listens on loopback, keeps its port through restarts, and goes when Close is called or the program ends.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/warren/integration/brokertest/internal/poll"
	"example.com/warren/integration/brokertest/internal/ports"
)

// ErrUnavailable means that this machine has no way to run PostgreSQL.
var ErrUnavailable = errors.New("there is no way to run PostgreSQL here")

const superuser = "postgres"

// defaults trade safety against power loss for speed. What was committed still survives a restart.
var defaults = []string{"fsync=off", "max_connections=300"}

// An instance is a data folder and the means to serve it.
type instance interface {
	host() string
	start(ctx context.Context) error
	stop(ctx context.Context) error
	running(ctx context.Context) (bool, error)
	logs(ctx context.Context) (string, error)
	close() error
}

// Server is a running PostgreSQL. Its methods may be called concurrently.
type Server struct {
	port     int
	ports    ports.Set
	password string

	mu       sync.Mutex
	instance instance
	closed   bool
}

// Start starts a server and waits until it accepts connections. The context bounds only the start.
// Settings, such as "fsync=on", override the defaults, in which fsync is off.
func Start(ctx context.Context, settings ...string) (_ *Server, err error) {
	var flags []string
	for _, setting := range slices.Concat(defaults, settings) {
		flags = append(flags, "-c", setting)
	}
	s := &Server{password: rand.Text()}
	if s.port, err = s.ports.Reserve(0); err != nil {
		return nil, err
	}
	if bin, found := findBinaries(); found {
		s.instance, err = newProcess(ctx, bin, s.port, s.password, flags)
	} else {
		s.instance, err = newContainer(ctx, s.port, s.password, flags)
	}
	if err != nil {
		s.ports.Release()
		return nil, err
	}
	if err := s.Start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Addr returns the server's host:port.
func (s *Server) Addr() string { return ports.Addr(s.instance.host(), s.port) }

// NewDatabase creates an empty database and returns its postgres:// URL, with the superuser's credentials.
func (s *Server) NewDatabase(ctx context.Context) (string, error) {
	name := "test_" + strings.ToLower(rand.Text()[:10])
	if err := s.exec(ctx, "CREATE DATABASE "+name); err != nil {
		return "", fmt.Errorf("create a PostgreSQL database: %w", err)
	}
	return s.url(name), nil
}

// Start starts a stopped server and waits until it accepts connections.
func (s *Server) Start(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("start PostgreSQL: the server is closed")
	}
	if err := s.instance.start(ctx); err != nil {
		return fmt.Errorf("start PostgreSQL: %w", err)
	}
	err := poll.Until(ctx, func(ctx context.Context) error {
		if running, err := s.instance.running(ctx); err == nil && !running {
			logs, _ := s.instance.logs(ctx)
			return fmt.Errorf("%w:\n%s", poll.ErrExited, logs)
		}
		ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		return s.exec(ctx, "SELECT 1")
	})
	if err != nil {
		return fmt.Errorf("start PostgreSQL: %w", err)
	}
	return nil
}

// Stop ends every session, shuts the server down and waits until it has exited.
func (s *Server) Stop(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.instance.stop(ctx); err != nil {
		return fmt.Errorf("stop PostgreSQL: %w", err)
	}
	return nil
}

// Restart is Stop, then Start.
func (s *Server) Restart(ctx context.Context) error {
	if err := s.Stop(ctx); err != nil {
		return err
	}
	return s.Start(ctx)
}

// Close ends the server and removes its data. Later calls do nothing.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	defer s.ports.Release()
	return s.instance.close()
}

func (s *Server) url(database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(superuser, s.password), Host: s.Addr(), Path: database, RawQuery: "sslmode=disable"}
	return u.String()
}

func (s *Server) exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}
