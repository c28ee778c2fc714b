package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/warren/shared/extras/registry"
	"example.com/warren/shared/extras/registry/internal/turns"
)

var errCompleted = errors.New("another worker has completed this message")

type attemptKey struct{}

// Tx returns the transaction that will record the handler's message as completed, so what the handler
// writes in it happens exactly once. The registry commits it, or rolls it back if the handler fails.
// Return Tx's error as it is: it may say that another worker got there first, which acknowledges.
//
// On SQLite the transaction begins here and holds up every other writer, so do slow work first.
func Tx(ctx context.Context) (*sql.Tx, error) {
	a, ok := ctx.Value(attemptKey{}).(*attempt)
	if !ok {
		return nil, errors.New("there is no transaction: wrap the handler in registry.Track, with a SQL store")
	}
	return a.begin()
}

// attempt is one run of a handler, and its transaction.
type attempt struct {
	begin   func() (*sql.Tx, error) // does so once
	tx      *sql.Tx
	release func()
}

// Once implements registry.Store.
func (s *Store) Once(ctx context.Context, r registry.Record, work func(context.Context) error) error {
	done, err := s.turns.Take(ctx, turns.Key{ID: r.ID, Queue: r.Queue})
	if err != nil {
		return err
	}
	defer done()

	r.State = registry.Completed
	a := new(attempt)
	a.begin = sync.OnceValues(func() (*sql.Tx, error) {
		tx, err := s.claim(ctx, a, r)
		return tx, s.doubt(err)
	})
	defer a.end()

	if s.engine.Writers > 1 {
		_, err = a.begin()
	} else if completed, readErr := s.isCompleted(ctx, r.ID, r.Queue); completed || readErr != nil {
		return readErr
	}
	if err == nil {
		err = work(context.WithValue(ctx, attemptKey{}, a))
	}
	if err == nil {
		err = s.doubt(a.commit(ctx, r))
	}
	if errors.Is(err, errCompleted) {
		return nil
	}
	return err
}

// claim begins a's transaction by saving r in it. Another worker with the same id waits on that row,
// and then finds it completed, or rolled back and free.
func (s *Store) claim(ctx context.Context, a *attempt, r registry.Record) (tx *sql.Tx, err error) {
	if a.release, err = s.write(ctx); err != nil {
		return nil, err
	}
	err = s.try(ctx, func() (err error) {
		a.tx, err = s.DB.BeginTx(ctx, nil)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("beginning the registry's transaction: %w", err)
	}
	if err := save(ctx, a.tx, r); err != nil {
		return nil, err
	}
	return a.tx, nil
}

func (a *attempt) commit(ctx context.Context, r registry.Record) error {
	tx, err := a.begin()
	if err != nil {
		return err
	}
	const finish = `UPDATE warren_registry SET finished = $1 WHERE id = $2 AND queue = $3`
	if _, err = tx.ExecContext(ctx, finish, micros(time.Now()), escape(r.ID), escape(r.Queue)); err == nil {
		err = tx.Commit()
	}
	if err != nil {
		return fmt.Errorf("committing the registry's transaction: %w", err)
	}
	return nil
}

func (a *attempt) end() {
	if a.tx != nil {
		_ = a.tx.Rollback() // does nothing after a commit
	}
	if a.release != nil {
		a.release()
	}
}
