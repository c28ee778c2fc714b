// Package store keeps schedules in SQL, written once for SQLite and PostgreSQL. Any number of
// processes may share a store. Its clock is the only one that decides what is due.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// callTimeout ends a call to a database that has gone silent.
	callTimeout = 30 * time.Second
	retryPause  = 100 * time.Millisecond
)

// Store is safe for concurrent use.
type Store struct {
	engine
	id     string
	serves string

	failures atomic.Uint64
	trouble  atomic.Pointer[error] // the last failure; nil once a write has worked
}

// ID tells this store from every other but its copies, and says where it was made. It has no password.
func (s *Store) ID() string { return s.id }

// Close closes the store's connections.
func (s *Store) Close() error { return errors.Join(s.writer.Close(), s.reader.Close()) }

// Ready returns the last failure, until a write works: a store that is full or read-only still reads.
func (s *Store) Ready() error {
	if err := s.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

// Failures counts the calls that failed, so it changes with each outage.
func (s *Store) Failures() uint64 { return s.failures.Load() }

// Recover waits until the store is ready, or ctx ends.
func (s *Store) Recover(ctx context.Context) error {
	return Retry(ctx, func() error {
		if s.Ready() == nil {
			return nil
		}
		return s.write(ctx, "trying a write", 1, func(context.Context, *transaction) error { return nil })
	})
}

// Retry repeats a call to a store until it works or ctx ends. The store logs the failures.
func Retry(ctx context.Context, call func() error) error {
	for call() != nil {
		select {
		case <-time.After(retryPause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// call bounds one use of the database, and keeps track of outages.
func (s *Store) call(parent context.Context, doing string, use func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(parent, callTimeout)
	defer cancel()
	err := use(ctx)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s in %s: %w", doing, s.place, err)
	if parent.Err() == nil {
		s.failures.Add(1)
		if s.trouble.Swap(&err) == nil {
			slog.Warn("the store failed; commands wait in their queue until it works", "cause", err)
		}
	}
	return err
}

// transaction is the one writer that a store has at a time, claims aside.
type transaction struct {
	*sql.Tx
	engine *engine
	now    time.Time
	seq    int64 // the last number in use
}

// write runs change in a transaction that has reserved so many sequence numbers. Its first statement
// locks the store's own row, so writers that touch the same schedules cannot deadlock.
func (s *Store) write(ctx context.Context, doing string, numbers int, change func(context.Context, *transaction) error) error {
	err := s.call(ctx, doing, func(ctx context.Context) error {
		raw, err := s.writer.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = raw.Rollback() }() // does nothing after a commit
		tx := &transaction{Tx: raw, engine: &s.engine}
		var now int64
		const lock = `UPDATE scheduler_store SET seq = seq + $1 RETURNING seq - $1, {now}`
		if err := tx.QueryRowContext(ctx, s.sql(lock), numbers).Scan(&tx.seq, &now); err != nil {
			return err
		}
		tx.now = time.UnixMicro(now)
		if err := change(ctx, tx); err != nil {
			return err
		}
		return tx.Commit()
	})
	if err == nil && s.trouble.Swap(nil) != nil {
		slog.Info("the store works again")
	}
	return err
}

// querier is a database or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// each calls scan for each row of a query's result.
func each(ctx context.Context, db querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query, args...)
	return scanAll(rows, err, scan)
}

func scanAll(rows *sql.Rows, err error, scan func(*sql.Rows) error) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// micros rounds up, so that nothing is due early.
func micros(t time.Time) int64 { return t.Add(time.Microsecond - 1).UnixMicro() }
