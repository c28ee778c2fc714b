package firing

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/warren/scheduler/internal/recurrence"
	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

// conclude decides what becomes of each occurrence, given how its publish ended.
func (f *flight) conclude(ctx context.Context, errs []error) []store.Outcome {
	outcomes := make([]store.Outcome, len(errs))
	var parking sync.WaitGroup
	var retried int
	var cause error
	for i, o := range f.occurrences {
		switch err := errs[i]; {
		case err == nil:
			outcomes[i] = f.done(o)
		case ctx.Err() != nil: // we gave up, which is no fault of the message
			outcomes[i] = o.Hold(0)
		case o.Failures < len(f.RetryDelays):
			outcomes[i] = o.Failed(f.RetryDelays[o.Failures])
			retried, cause = retried+1, err
		default:
			parking.Go(func() { outcomes[i] = f.park(ctx, o, err) })
		}
	}
	if retried > 0 {
		slog.Warn("due messages were not taken; retrying", "count", retried, "cause", cause)
	}
	parking.Wait()
	return outcomes
}

// done moves a recurring schedule past the time of its claim, so that all runs missed before that
// come to this one.
func (f *flight) done(o *store.Occurrence) store.Outcome {
	if o.Cron == "" {
		return o.Done(time.Time{})
	}
	rule, err := recurrence.Parse(o.Cron, o.Zone)
	if err != nil {
		slog.Error("cannot work out the next run; leaving it to a replica that can", "id", o.ID, "cause", err)
		return o.Hold(time.Minute)
	}
	return o.Done(rule.Next(o.At, f.claimed.store))
}

// park stores an occurrence as a command for a schedule of its own, so that replaying it delivers it.
func (f *flight) park(ctx context.Context, o *store.Occurrence, cause error) store.Outcome {
	attempt := func(m message.Message, cause error) error {
		command, _ := schedule.Schedule{ID: "parked-" + message.NewID(), At: o.At, Exchange: o.Exchange, Message: m}.Encode()
		command.Attempt = o.Failures + 1
		command, _ = command.AfterFailure(message.Permanent(cause), nil)
		return f.Broker.Park(ctx, command)
	}
	m := delivered(o)
	err := attempt(m, cause)
	if errors.Is(err, message.ErrTooLarge) || errors.Is(err, message.ErrInvalid) {
		m.Headers = nil
		err = attempt(m, fmt.Errorf("%w; its headers were dropped, since a copy with them failed: %w", cause, err))
	}
	if err != nil {
		slog.Warn("cannot park a message yet; it stays in the store", "id", m.ID, "cause", err)
		return o.Hold(f.Lease)
	}
	slog.Error("a due message was not taken; parked", "id", m.ID, "cause", cause)
	f.Metrics.Undeliverable.Inc()
	return f.done(o)
}

// record is outcomes on their way to the store.
type record struct {
	outcomes []store.Outcome
	written  chan struct{}
}

// record returns once the outcomes are committed, or the grace period is over.
func (f *Firer) record(outcomes []store.Outcome) {
	r := record{outcomes, make(chan struct{})}
	f.records <- r
	<-r.written
}

// keepRecording commits the records of all the flights that are waiting, together.
func (f *Firer) keepRecording(ctx context.Context) {
	for first := range f.records {
		waiting, outcomes := []record{first}, first.outcomes
		for more := true; more; {
			select {
			case r := <-f.records: // not closed while a flight waits
				waiting, outcomes = append(waiting, r), append(outcomes, r.outcomes...)
			default:
				more = false
			}
		}
		_ = store.Retry(ctx, func() error { return f.Store.Record(ctx, outcomes) }) // if cut off, the claims lapse
		for _, r := range waiting {
			close(r.written)
		}
		f.Wake() // for a retry or a next run that is sooner than the claim was to lapse
	}
}
