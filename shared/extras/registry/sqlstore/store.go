// Package sqlstore is the registry in a SQL database, where a handler can write in the transaction
// that completes its message. Open one with the package sqlite or postgres.
package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"

	"example.com/warren/shared/extras/registry"
	"example.com/warren/shared/extras/registry/internal/turns"
	"example.com/warren/shared/message"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Why a store cannot be opened.
var (
	// ErrAddress never quotes the address, which may hold a password.
	ErrAddress = errors.New("not the address of a registry")
	// ErrNewer says that a later release has changed the tables. They are left as they are.
	ErrNewer = errors.New("the database is from a newer release")
)

// Engine is what differs between databases.
type Engine struct {
	Dialect goose.Dialect
	// Writers is how many transactions a store has open at most. With one, a transaction holds up every
	// other, so it begins as late as it can.
	Writers int
	// Busy, if set, reports whether an error only means that another process is writing.
	Busy func(error) bool
}

// Store is a registry.Store in the tables warren_registry and warren_registry_version. It touches no
// other, so it can share a database.
type Store struct {
	// DB is for the program's own queries. Inside a handler, write through Tx instead.
	DB *sql.DB

	engine  Engine
	writers chan struct{} // a place for each open transaction
	turns   turns.Turns
	doubted atomic.Bool // a write has failed, and Check has yet to see one work
}

// New creates or updates the registry's tables. It takes over db, and closes it if it fails.
func New(ctx context.Context, db *sql.DB, engine Engine) (*Store, error) {
	s := &Store{DB: db, engine: engine, writers: make(chan struct{}, engine.Writers)}
	files, err := fs.Sub(migrations, "migrations")
	if err == nil {
		err = s.Migrate(ctx, "warren_registry_version", files)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Migrate applies the goose migrations in files that versionTable does not list yet. A program can
// keep its own tables with it, under a version table of its own. Processes may run it together.
func (s *Store) Migrate(ctx context.Context, versionTable string, files fs.FS) error {
	// A migration is a transaction. Of two processes that race for one, the loser fails whole, and
	// then finds it done.
	for pause := 25 * time.Millisecond; ; pause *= 2 {
		err := s.try(ctx, func() error { return s.migrate(ctx, versionTable, files) })
		if err == nil || errors.Is(err, ErrNewer) || pause > time.Second {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
	}
}

func (s *Store) migrate(ctx context.Context, versionTable string, files fs.FS) error {
	provider, err := goose.NewProvider(s.engine.Dialect, s.DB, files, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return fmt.Errorf("reading the migrations for %s: %w", versionTable, err)
	}
	found, known, err := provider.GetVersions(ctx)
	if err == nil && found > known {
		return fmt.Errorf("%w: %s is at %d, and this program knows up to %d; run the newer program", ErrNewer, versionTable, found, known)
	}
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

// Check returns nil while the registry can be read and, once a write has failed, written: a database
// that is full or read-only still reads. It suits gate.Consumer.
func (s *Store) Check(ctx context.Context) error {
	if _, err := s.isCompleted(ctx, "", ""); err != nil || !s.doubted.Swap(false) {
		return err
	}
	a := new(attempt)
	defer a.end()
	id := message.NewID()
	tx, err := s.claim(ctx, a, registry.Record{ID: id, State: registry.Completed})
	if err == nil {
		_, err = tx.ExecContext(ctx, `DELETE FROM warren_registry WHERE id = $1`, id)
	}
	if err == nil {
		err = tx.Commit()
	}
	return s.doubt(err)
}

// doubt notes the outcome of a write for Check, and returns it.
func (s *Store) doubt(err error) error {
	if err != nil && !errors.Is(err, errCompleted) {
		s.doubted.Store(true)
	}
	return err
}

// try repeats a write for as long as another process has the lock, and ctx allows.
func (s *Store) try(ctx context.Context, write func() error) error {
	for {
		if err := write(); s.engine.Busy == nil || !s.engine.Busy(err) {
			return err
		} else if ctx.Err() != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
}

// Close closes the database.
func (s *Store) Close() error { return s.DB.Close() }

// write waits for a writer's place, and returns the function that gives it up. Waiting here is fair
// and prompt, which waiting inside SQLite is not.
func (s *Store) write(ctx context.Context) (done func(), err error) {
	select {
	case s.writers <- struct{}{}:
		return func() { <-s.writers }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
