package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"example.com/warren/shared/schedule"
)

// Cursor is a place in the list of pending schedules.
type Cursor struct{ runAt, seq int64 }

// ParseCursor reads the Next of a page. The empty text is the start of the list.
func ParseCursor(text string) (Cursor, error) {
	c := Cursor{runAt: math.MinInt64}
	if _, err := fmt.Sscanf(text, "%d/%d", &c.runAt, &c.seq); err != nil && text != "" {
		return c, fmt.Errorf(`%s is %.60q: leave it empty, or give the "next" of the page before`, schedule.HeaderList, text)
	}
	return c, nil
}

// List returns up to limit pending schedules after the cursor, in the order in which they will be claimed.
func (s *Store) List(ctx context.Context, after Cursor, limit int) (schedule.Page, error) {
	const query = `
		SELECT id, run_at, seq, due, failures, envelope FROM scheduler_schedules
		WHERE run_at IS NOT NULL AND (run_at, seq) > ($1, $2) ORDER BY run_at, seq LIMIT $3`
	page := schedule.Page{Schedules: []schedule.Entry{}}
	err := s.call(ctx, "listing schedules", func(ctx context.Context) error {
		return each(ctx, s.reader, query, []any{after.runAt, after.seq, limit}, func(row *sql.Rows) error {
			var id, envelope sql.RawBytes
			var due int64
			var failures int
			err := row.Scan(&id, &after.runAt, &after.seq, &due, &failures, &envelope)
			stored, _ := decodeEnvelope(envelope) // a damaged one is listed by its id and time
			page.Schedules = append(page.Schedules, schedule.Entry{
				ID: string(id), At: time.UnixMicro(due).UTC(), Cron: stored.Cron, Zone: stored.Zone,
				Exchange: stored.Exchange, To: stored.Message.Key, Type: stored.Message.Type, Failures: failures,
			})
			return err
		})
	})
	if len(page.Schedules) == limit {
		page.Next = fmt.Sprintf("%d/%d", after.runAt, after.seq)
	}
	return page, err
}

// Count returns how many schedules are pending, and how many of those were due over a second ago.
func (s *Store) Count(ctx context.Context) (pending, overdue int64, err error) {
	const query = `
		SELECT count(*), count(CASE WHEN due < (SELECT {now} - 1000000) THEN 1 END)
		FROM scheduler_schedules WHERE run_at IS NOT NULL`
	err = s.call(ctx, "counting schedules", func(ctx context.Context) error {
		return s.reader.QueryRowContext(ctx, s.sql(query)).Scan(&pending, &overdue)
	})
	return pending, overdue, err
}
