package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"time"

	"example.com/warren/scheduler/internal/recurrence"
	"example.com/warren/shared/schedule"
)

// Command is a valid command, ready to apply. Make one with Add, Cancel or Barrier.
type Command struct {
	key key // zero if a repeat of the command cannot be recognised
	id  string

	cancel   bool
	add      *schedule.Schedule
	rule     recurrence.Rule
	envelope []byte
}

// key identifies a command among those of the last seven days.
type key [16]byte

func keyOf(action, scheduleID, messageID string) key {
	if messageID == "" {
		return key{}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s%s", action, len(scheduleID), scheduleID, messageID))
	return key(sum[:len(key{})])
}

// Add is the command to make or replace a schedule. It fails if the schedule cannot be kept.
func Add(s schedule.Schedule) (c Command, err error) {
	c = Command{key: keyOf("add", s.ID, s.CommandID), id: s.ID, add: &s}
	if s.Cron != "" {
		c.rule, err = recurrence.Parse(s.Cron, s.Zone)
	} else {
		_, err = recurrence.Zone(s.Zone)
	}
	if err == nil {
		c.envelope, err = encodeEnvelope(s)
	}
	return c, err
}

// Cancel is the command to cancel a schedule.
func Cancel(id, messageID string) Command {
	return Command{key: keyOf("cancel", id, messageID), id: id, cancel: true}
}

// Barrier is a command that does nothing but be remembered: see Passed.
func Barrier(token string) Command { return Command{key: keyOf("barrier", "", token)} }

// Passed reports whether the barrier was applied, and so every command that was queued before it.
func (s *Store) Passed(ctx context.Context, token string) (passed bool, err error) {
	key := Barrier(token).key
	err = s.call(ctx, "looking for a barrier", func(ctx context.Context) error {
		const query = `SELECT EXISTS (SELECT 1 FROM scheduler_commands WHERE id = $1)`
		return s.reader.QueryRowContext(ctx, query, key[:]).Scan(&passed)
	})
	return passed, err
}

// Apply commits commands as if one after another, all or none, and returns an answer for each.
func (s *Store) Apply(ctx context.Context, commands []Command) (answers []schedule.Answer, err error) {
	if len(commands) == 0 {
		return nil, nil
	}
	err = s.write(ctx, "applying commands", len(commands), func(ctx context.Context, tx *transaction) error {
		p := plan{first: map[key]schedule.Status{}, ifCancelled: map[string]schedule.Status{}, final: map[string]change{}}
		if err := p.read(ctx, tx, commands); err != nil {
			return err
		}
		answers = make([]schedule.Answer, len(commands))
		for i := range commands {
			answers[i] = p.apply(&commands[i])
		}
		return p.write(ctx, tx)
	})
	return answers, err
}

// plan works out in memory what a batch of commands comes to, so that a few statements can write it.
type plan struct {
	first       map[key]schedule.Status    // the first answer to each command
	ifCancelled map[string]schedule.Status // what a cancel of each schedule would be answered
	final       map[string]change          // what becomes of each schedule
	fresh       []*Command                 // those that are no repeats, in order
}

type change struct {
	add       *Command // the last, if any
	cancelled bool     // after that
}

func (p *plan) read(ctx context.Context, tx *transaction, commands []Command) error {
	keys, cancelled := newBatch("id bytea"), newBatch("id bytea")
	for i := range commands {
		c := &commands[i]
		keys.add(c.key[:])
		if c.cancel {
			cancelled.add([]byte(c.id))
		}
	}
	var id []byte
	var status schedule.Status
	err := tx.run(ctx, `SELECT c.id, c.status FROM {batch} JOIN scheduler_commands c ON c.id = b.id`, keys, func(row *sql.Rows) error {
		if err := row.Scan(&id, &status); err != nil {
			return err
		}
		p.first[key(id)] = status
		return nil
	})
	if err != nil {
		return err
	}
	// The lock decides the race with a claim: whichever is second sees the first.
	return tx.run(ctx, `
		SELECT s.id, CASE WHEN s.claim <> 0 AND NOT s.recurring THEN 'too-late' ELSE 'cancelled' END
		FROM {batch} JOIN scheduler_schedules s ON s.id = b.id {for update}`, cancelled, func(row *sql.Rows) error {
		err := row.Scan(&id, &status)
		p.ifCancelled[string(id)] = status
		return err
	})
}

func (p *plan) apply(c *Command) schedule.Answer {
	if status, repeat := p.first[c.key]; repeat {
		return schedule.Answer{ID: c.id, Status: status, Repeat: true}
	}
	status, known := p.ifCancelled[c.id]
	switch {
	case c.add != nil:
		status = schedule.Scheduled
		p.ifCancelled[c.id], p.final[c.id] = schedule.Cancelled, change{add: c}
	case !known:
		status = schedule.Unknown
	case status == schedule.Cancelled:
		p.final[c.id] = change{add: p.final[c.id].add, cancelled: true}
	}
	if c.key != (key{}) {
		p.first[c.key] = status
	}
	p.fresh = append(p.fresh, c)
	return schedule.Answer{ID: c.id, Status: status}
}

// The WHERE in an INSERT keeps SQLite from taking ON for the start of a join.
const (
	addSchedules = `
		INSERT INTO scheduler_schedules (id, seq, due, run_at, claim, failures, recurring, size, envelope, body)
		SELECT id, seq, due, due, 0, 0, recurring, size, envelope, body FROM {batch} WHERE true
		ON CONFLICT (id) DO UPDATE SET seq = excluded.seq, due = excluded.due, run_at = excluded.due,
			claim = 0, failures = 0, recurring = excluded.recurring, finished_at = NULL,
			size = excluded.size, envelope = excluded.envelope, body = excluded.body`
	cancelSchedules = `
		UPDATE scheduler_schedules AS s SET claim = 0, ` + finished + ` FROM {batch} WHERE s.id = b.id`
	rememberCommands = `
		INSERT INTO scheduler_commands (id, status, finished_at) SELECT id, status, now FROM {batch}`
	finished = `run_at = NULL, envelope = NULL, body = NULL, finished_at = b.now`
)

func (p *plan) write(ctx context.Context, tx *transaction) error {
	adds := newBatch("id bytea", "seq bigint", "due bigint", "recurring boolean", "size bigint", "envelope bytea", "body bytea")
	cancels := newBatch("id bytea", "now bigint")
	memory := newBatch("id bytea", "status text", "now bigint")
	now := micros(tx.now)
	for i, c := range p.fresh {
		if p.final[c.id].add == c {
			body := c.add.Message.Body
			adds.add([]byte(c.id), tx.seq+1+int64(i), micros(c.due(tx.now)), c.add.Cron != "", int64(len(c.envelope)+len(body)), c.envelope, body)
		}
		if c.key != (key{}) {
			memory.add(c.key[:], string(p.first[c.key]), now)
		}
	}
	for id, change := range p.final {
		if change.cancelled {
			cancels.add([]byte(id), now)
		}
	}
	if err := tx.run(ctx, addSchedules, adds, nil); err != nil {
		return err
	}
	if err := tx.run(ctx, cancelSchedules, cancels, nil); err != nil {
		return err
	}
	return tx.run(ctx, rememberCommands, memory, nil)
}

func (c *Command) due(now time.Time) time.Time {
	switch {
	case c.add.Cron != "":
		return c.rule.Next(now, now)
	case c.add.At.IsZero():
		return now.Add(c.add.In)
	case c.add.At.Before(now):
		return now // so that lateness counts only what the scheduler could have helped
	default:
		return c.add.At
	}
}
