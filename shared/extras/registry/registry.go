// Package registry records what became of each message, and keeps a completed one from being handled
// again. The stores are Memory, and those of the packages sqlite and postgres.
package registry

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"example.com/warren/shared/message"
)

// State is the outcome of a message's latest attempt. Completed is final.
type State string

// The states.
const (
	Completed        State = "completed"
	Error            State = "error"              // the handler failed; a retry may yet complete it
	UnableToDispatch State = "unable-to-dispatch" // no handler for its type, or its body cannot be read
)

// Record is the fate of one message in one queue. SQL stores keep times to the microsecond.
type Record struct {
	ID       string
	Queue    string
	Type     string
	State    State
	Error    string    // the latest failure's text, until it is completed
	Attempts int       // how many attempts ran to an end
	Sent     time.Time // zero if the message did not say
	Received time.Time // when the first of those attempts arrived
	Finished time.Time // when the latest ended
	Body     []byte    // nil without Options.KeepBody
}

// Query selects records. A field that is zero matches any.
type Query struct {
	ID     string
	Queue  string
	State  State
	Before time.Time // finished before this
	Limit  int       // DefaultLimit when zero
}

// DefaultLimit is how many records a query returns at most, unless it says otherwise.
const DefaultLimit = 1000

// Store keeps records, and is safe for concurrent use. Once and Note set Attempts and Finished.
type Store interface {
	// Once runs work and, if that returns nil, saves r as completed. If r's message is completed
	// already, it returns nil and does neither.
	Once(ctx context.Context, r Record, work func(context.Context) error) error
	// Note saves a failure, unless the message is completed.
	Note(ctx context.Context, r Record) error
	// Find returns the matching records, the latest to finish first.
	Find(ctx context.Context, q Query) ([]Record, error)
	// Prune deletes the records that finished before a time, and counts them. Their ids would be
	// handled again, so keep records for longer than a repeat can take to come.
	Prune(ctx context.Context, before time.Time) (int64, error)
}

// Options say what to record.
type Options struct {
	KeepBody bool
}

// Track records the outcome of each call of next, and acknowledges a completed id without calling it.
// Ids are kept apart by queue, so that each group that gets a broadcast handles it. A message with no
// id is given a new one, and so is never taken for a repeat.
func Track(store Store, queue string, next message.Handler, options Options) message.Handler {
	return message.HandlerFunc(func(ctx context.Context, m message.Message) error {
		if m.ID == "" {
			m.ID = message.NewID()
		}
		r := Record{ID: m.ID, Queue: queue, Type: m.Type, State: Completed, Sent: m.Time, Received: m.Received}
		if options.KeepBody {
			r.Body = m.Body
		}
		err := store.Once(ctx, r, func(ctx context.Context) error { return message.Safely(ctx, next, m) })
		if err == nil || ctx.Err() != nil { // a handler that was cut off has not failed
			return err
		}

		r.State, r.Error = Error, err.Error()
		if errors.Is(err, message.ErrUnknownType) || errors.Is(err, message.ErrUnreadable) {
			r.State = UnableToDispatch
		}
		if err := store.Note(ctx, r); err != nil {
			slog.Warn("cannot record a failure", "id", m.ID, "cause", err)
		}
		return err
	})
}
