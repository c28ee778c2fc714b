package parked

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// Replay sends the selected messages back to the work queue, at their first attempt and with no lifetime, and calls done
// for each. A message leaves the parked queue only once its copy is confirmed.
// It returns how many messages the queue held.
func (q Queue) Replay(ctx context.Context, filter Filter, done func(message.Message) error) (int, error) {
	if _, err := q.depth(ctx, q.Work); err != nil {
		return 0, err
	}
	// By the default exchange, so that a group's message reaches that group alone.
	copies := q.Client.Publisher(rabbit.Route{Key: q.Work})
	defer copies.Close()
	unfit := 0
	total, err := q.walk(ctx, filter, func(l *loan, selected []borrowed) (failure error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), q.Timeout) // a batch that has begun is finished
		defer cancel()
		var stored []borrowed
		for i, err := range publishCopies(ctx, copies, selected) {
			switch {
			case err == nil:
				stored = append(stored, selected[i])
			case errors.Is(err, message.ErrTooLarge), errors.Is(err, message.ErrInvalid): // no reason to stop the others
				slog.Error("left parked", "id", selected[i].ID, "cause", err)
				unfit++
			case failure == nil:
				failure = fmt.Errorf("replaying message %s to queue %q: %w; it stays parked", selected[i].ID, q.Work, err)
			}
		}
		if err := l.remove(stored); err != nil {
			failure = fmt.Errorf("removing replayed messages from queue %q, so they are in both: %w", q.name(), err)
		}
		for _, m := range stored {
			failure = cmp.Or(failure, done(m.Message))
		}
		return failure
	})
	if err == nil && unfit > 0 {
		err = fmt.Errorf("%d messages cannot be sent, and stay in queue %q", unfit, q.name())
	}
	return total, err
}

// publishCopies returns the outcome for each message.
func publishCopies(ctx context.Context, to message.Publisher, messages []borrowed) []error {
	outcomes, receipts := make([]error, len(messages)), make([]message.Receipt, len(messages))
	for i, m := range messages {
		fresh := m.Copy()
		delete(fresh.Headers, message.HeaderExpiresAt) // or the worker would park it again as expired
		receipts[i], outcomes[i] = to.PublishAsync(ctx, fresh)
	}
	for i, receipt := range receipts {
		if outcomes[i] == nil {
			outcomes[i] = receipt.Wait(ctx)
		}
	}
	return outcomes
}

// remove acknowledges messages of the loan, in one frame if they are all of it.
func (l *loan) remove(messages []borrowed) error {
	all := len(messages) == l.unpaid
	l.unpaid -= len(messages)
	for i, m := range messages {
		if !all || i == len(messages)-1 {
			if err := l.ch.Ack(m.tag, all); err != nil {
				return err
			}
		}
	}
	return nil
}
