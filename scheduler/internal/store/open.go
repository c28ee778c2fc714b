package store

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

// ErrNewer is the error for a store whose schema this release does not know.
var ErrNewer = errors.New("it was written by a newer scheduler, and was left untouched")

const (
	// Replicas that start together race to migrate. A migration is one transaction, so a loser fails
	// cleanly, and finds the work done when it looks again.
	migrationTries = 5
	maxPlaceInID   = 70 // the broker cuts off the error that quotes the id
)

// Open opens the store at a STORE_URL, and creates or migrates it. It waits for a database that is
// down. A new store notes serves, which names the scheduler that it belongs to.
func Open(ctx context.Context, url, serves string) (*Store, error) {
	e, err := newEngine(url)
	if err != nil {
		return nil, err
	}
	s := &Store{engine: e}
	var warned time.Time
	for tries := 0; ; {
		if err = s.setUp(ctx, serves); err == nil {
			return s, nil
		}
		if !s.passing(err) {
			tries++
		} else if time.Since(warned) > time.Minute {
			slog.Warn("waiting for the store", "store", s.place, "cause", err)
			warned = time.Now()
		}
		if tries == migrationTries || errors.Is(err, ErrNewer) || ctx.Err() != nil {
			_ = s.Close()
			return nil, fmt.Errorf("opening the store %s (STORE_URL): %w", s.place, errors.Join(err, ctx.Err()))
		}
		time.Sleep(retryPause << tries)
	}
}

func (s *Store) setUp(ctx context.Context, serves string) error {
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if s.prepare != "" {
		if _, err := s.writer.ExecContext(ctx, s.prepare); err != nil {
			return err
		}
	}
	id := strings.ToLower(rand.Text()[:10]) + "@" + strings.ToValidUTF8(s.place[:min(len(s.place), maxPlaceInID)], "")
	const create = `INSERT INTO scheduler_store (one, id, serves, seq) VALUES (1, $1, $2, 0) ON CONFLICT DO NOTHING`
	if _, err := s.writer.ExecContext(ctx, create, id, serves); err != nil {
		return err
	}
	return s.writer.QueryRowContext(ctx, `SELECT id, serves FROM scheduler_store`).Scan(&s.id, &s.serves)
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	migrator, err := goose.NewProvider(s.dialect, s.writer, files, goose.WithTableName("scheduler_migrations"))
	if err != nil {
		return err
	}
	has, knows, err := migrator.GetVersions(ctx)
	switch {
	case err != nil || has == knows:
		return err
	case has > knows:
		return fmt.Errorf("%w: its schema is version %d, and this release knows %d; run the newer release, or restore a backup", ErrNewer, has, knows)
	}
	_, err = migrator.Up(ctx)
	return err
}

// Serves names the scheduler that the store belongs to.
func (s *Store) Serves() string { return s.serves }

// Reassign gives the store to another scheduler. Call it before any concurrent use.
func (s *Store) Reassign(ctx context.Context, serves string) error {
	s.serves = serves
	return s.write(ctx, "naming the scheduler", 0, func(ctx context.Context, tx *transaction) error {
		_, err := tx.ExecContext(ctx, `UPDATE scheduler_store SET serves = $1`, serves)
		return err
	})
}
