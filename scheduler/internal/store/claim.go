package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/warren/shared/schedule"
)

// Look returns the store's time, and when there is next something to claim: the zero time if never.
// It writes nothing.
func (s *Store) Look(ctx context.Context) (now, next time.Time, err error) {
	err = s.call(ctx, "looking for what is due", func(ctx context.Context) error {
		const query = `SELECT {now}, (SELECT run_at FROM scheduler_schedules WHERE run_at IS NOT NULL ORDER BY run_at LIMIT 1)`
		var clock int64
		var first sql.NullInt64
		err := s.reader.QueryRowContext(ctx, s.sql(query)).Scan(&clock, &first)
		if now = time.UnixMicro(clock); first.Valid {
			next = time.UnixMicro(first.Int64)
		}
		return err
	})
	return now, next, err
}

// Occurrence is a due message that one replica has claimed. Its At is when it was due.
type Occurrence struct {
	schedule.Schedule
	Size     int   // in bytes
	Failures int   // how often its destination has refused it
	Damage   error // why its envelope cannot be read; only its id and body are then set

	seq, claim int64
}

// Limits bound one claim. It may pass Bytes by its last message.
type Limits struct {
	Messages, Bytes int
	Lease           time.Duration // how long no other replica may claim the same
}

// A claim is one statement, so that a replica cannot be paused half-way through it.
const claimDue = `
	UPDATE scheduler_schedules SET claim = $1, run_at = {now} + $2
	WHERE id IN (
		SELECT id FROM (
			SELECT id, sum(size) OVER (ORDER BY run_at, seq ROWS UNBOUNDED PRECEDING) - size AS ahead FROM (
				SELECT id, run_at, seq, size FROM scheduler_schedules
				WHERE run_at <= $3 ORDER BY run_at, seq LIMIT $4 {skip locked}
			) AS soonest
		) AS sized WHERE ahead < $5
	)
	RETURNING id, seq, due, failures, size, envelope, body`

// Claim commits a claim on what was due by a time that Look gave, and returns it in order.
func (s *Store) Claim(ctx context.Context, by time.Time, limits Limits) ([]Occurrence, error) {
	var claimed []Occurrence
	claim := 1 + rand.Int64N(math.MaxInt64)
	err := s.call(ctx, "claiming what is due", func(ctx context.Context) error {
		args := []any{claim, limits.Lease.Microseconds(), by.UnixMicro(), limits.Messages, limits.Bytes}
		return each(ctx, s.writer, s.sql(claimDue), args, func(row *sql.Rows) error {
			o := Occurrence{claim: claim}
			var due int64
			var id, envelope sql.RawBytes
			var body []byte
			if err := row.Scan(&id, &o.seq, &due, &o.Failures, &o.Size, &envelope, &body); err != nil {
				return err
			}
			o.Schedule, o.Damage = decodeEnvelope(envelope)
			o.ID, o.At, o.Message.Body = string(id), time.UnixMicro(due).UTC(), body
			claimed = append(claimed, o)
			return nil
		})
	})
	if err != nil {
		return nil, err // the rows come before the commit, which may have failed
	}
	slices.SortFunc(claimed, func(a, b Occurrence) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.seq, b.seq)) })
	return claimed, nil
}

// Outcome is what became of an Occurrence.
type Outcome struct {
	of   *Occurrence
	done bool
	next time.Time
	hold time.Duration
	adds int // to its failures
}

// Done says that o was delivered or parked, and when its schedule is next due: the zero time if never.
func (o *Occurrence) Done(next time.Time) Outcome { return Outcome{of: o, done: true, next: next} }

// Hold keeps o from being claimed for so long. It renews a claim, or gives one up.
func (o *Occurrence) Hold(d time.Duration) Outcome { return Outcome{of: o, hold: d} }

// Failed counts a failure, and has o tried again after a delay.
func (o *Occurrence) Failed(delay time.Duration) Outcome { return Outcome{of: o, hold: delay, adds: 1} }

const (
	ifStillClaimed  = ` FROM {batch} WHERE s.id = b.id AND s.claim = b.claim`
	finishSchedules = `UPDATE scheduler_schedules AS s SET ` + finished + ifStillClaimed
	moveSchedules   = `UPDATE scheduler_schedules AS s
		SET due = b.due, run_at = b.run_at, claim = b.new_claim, failures = b.failures` + ifStillClaimed + ` AND s.finished_at IS NULL`
)

// Record commits outcomes. It passes over a schedule that was since replaced, cancelled or claimed by another.
func (s *Store) Record(ctx context.Context, outcomes []Outcome) error {
	return s.write(ctx, "recording what was fired", 0, func(ctx context.Context, tx *transaction) error {
		ends := newBatch("id bytea", "claim bigint", "now bigint")
		moves := newBatch("id bytea", "claim bigint", "due bigint", "run_at bigint", "new_claim bigint", "failures bigint")
		for _, outcome := range outcomes {
			switch o := outcome.of; {
			case !outcome.done:
				moves.add([]byte(o.ID), o.claim, micros(o.At), micros(tx.now.Add(outcome.hold)), o.claim, int64(o.Failures+outcome.adds))
			case outcome.next.IsZero():
				ends.add([]byte(o.ID), o.claim, micros(tx.now))
			default:
				moves.add([]byte(o.ID), o.claim, micros(outcome.next), micros(outcome.next), int64(0), int64(0))
			}
		}
		if err := tx.run(ctx, finishSchedules, ends, nil); err != nil {
			return err
		}
		return tx.run(ctx, moveSchedules, moves, nil)
	})
}
