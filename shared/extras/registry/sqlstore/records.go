package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/warren/shared/extras/registry"
)

// pruneBatch bounds how long a prune holds up handlers.
const pruneBatch = 2000

type executor interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
}

// save writes r as one more attempt, or returns errCompleted.
func save(ctx context.Context, db executor, r registry.Record) error {
	const upsert = `
		INSERT INTO warren_registry (id, queue, type, state, error, attempts, sent, received, finished, body)
		VALUES ($1, $2, $3, $4, $5, 1, $6, $7, $8, $9)
		ON CONFLICT (id, queue) DO UPDATE
		SET type = excluded.type, state = excluded.state, error = excluded.error, attempts = warren_registry.attempts + 1,
			sent = excluded.sent, finished = excluded.finished, body = excluded.body
		WHERE warren_registry.state <> 'completed'`
	n, err := affected(db.ExecContext(ctx, upsert, escape(r.ID), escape(r.Queue), escape(r.Type), string(r.State), escape(r.Error),
		micros(r.Sent), micros(r.Received), micros(time.Now()), r.Body))
	if err != nil {
		return fmt.Errorf("writing to the registry: %w", err)
	}
	if n == 0 {
		return errCompleted
	}
	return nil
}

func (s *Store) isCompleted(ctx context.Context, id, queue string) (completed bool, err error) {
	const exists = `SELECT EXISTS (SELECT 1 FROM warren_registry WHERE id = $1 AND queue = $2 AND state = 'completed')`
	if err := s.DB.QueryRowContext(ctx, exists, escape(id), escape(queue)).Scan(&completed); err != nil {
		return false, fmt.Errorf("reading the registry: %w", err)
	}
	return completed, nil
}

// Note implements registry.Store.
func (s *Store) Note(ctx context.Context, r registry.Record) error {
	done, err := s.write(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := s.try(ctx, func() error { return save(ctx, s.DB, r) }); !errors.Is(err, errCompleted) {
		return err
	}
	return nil
}

// Find implements registry.Store.
func (s *Store) Find(ctx context.Context, q registry.Query) ([]registry.Record, error) {
	query := `SELECT id, queue, type, state, error, attempts, sent, received, finished, body FROM warren_registry WHERE TRUE`
	args := []any{cmp.Or(max(q.Limit, 0), registry.DefaultLimit)}
	and := func(given bool, test string, value any) {
		if given {
			args = append(args, value)
			query += fmt.Sprintf(" AND %s $%d", test, len(args))
		}
	}
	and(q.ID != "", "id =", escape(q.ID))
	and(q.Queue != "", "queue =", escape(q.Queue))
	and(q.State != "", "state =", string(q.State))
	and(!q.Before.IsZero(), "finished <", micros(q.Before))

	found, err := s.query(ctx, query+" ORDER BY finished DESC LIMIT $1", args)
	if err != nil {
		return nil, fmt.Errorf("reading the registry: %w", err)
	}
	return found, nil
}

func (s *Store) query(ctx context.Context, query string, args []any) (found []registry.Record, err error) {
	rows, err := s.DB.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r registry.Record
		var sent, received, finished int64
		if err := rows.Scan(&r.ID, &r.Queue, &r.Type, &r.State, &r.Error, &r.Attempts, &sent, &received, &finished, &r.Body); err != nil {
			return nil, err
		}
		r.ID, r.Queue, r.Type, r.Error = unescape(r.ID), unescape(r.Queue), unescape(r.Type), unescape(r.Error)
		r.Sent, r.Received, r.Finished = fromMicros(sent), fromMicros(received), fromMicros(finished)
		found = append(found, r)
	}
	return found, rows.Err()
}

// Prune implements registry.Store.
func (s *Store) Prune(ctx context.Context, before time.Time) (pruned int64, err error) {
	const some = `
		DELETE FROM warren_registry
		WHERE (id, queue) IN (SELECT id, queue FROM warren_registry WHERE finished < $1 LIMIT $2) AND finished + 0 < $1`
	for {
		done, err := s.write(ctx)
		if err != nil {
			return pruned, err
		}
		// The time is tested again for a row that a handler has just changed, and "+ 0" keeps that test off the index.
		var n int64
		err = s.try(ctx, func() (err error) {
			n, err = affected(s.DB.ExecContext(ctx, some, micros(before), pruneBatch))
			return err
		})
		done()
		if err != nil {
			return pruned, fmt.Errorf("pruning the registry: %w", err)
		}
		if n == 0 {
			return pruned, nil
		}
		pruned += n
	}
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// escape quotes the text that PostgreSQL cannot store, since an id may be any bytes. Text that begins
// with a quote is quoted too, so that no two ids become one.
func escape(text string) string {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) || strings.HasPrefix(text, `"`) {
		return strconv.Quote(text)
	}
	return text
}

func unescape(stored string) string {
	if text, err := strconv.Unquote(stored); err == nil && stored[0] == '"' {
		return text
	}
	return stored
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMicro(n)
}
