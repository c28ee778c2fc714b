// Package intake moves commands from their queue into the store, in order and in batches.
package intake

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/warren/scheduler/internal/metrics"
	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/message"
)

const (
	batchCommands = 1024
	batchBytes    = 4 << 20
	pageSize      = 1000
	// stepAsideAfter is how long a replica keeps commands that its store does not take. Another may reach the store.
	stepAsideAfter = 5 * time.Second
)

// Intake takes commands. It acknowledges each only after it is committed and answered, so one whose
// replica dies comes again, to a store that remembers it.
type Intake struct {
	Subscribe   func() message.Subscription
	OpenAnswers func() (message.Publisher, func()) // one that routes by each message's key, and what closes it
	Store       *store.Store
	Metrics     *metrics.Metrics
	MaxBody     int    // in bytes
	Applied     func() // called after each commit

	answers      message.Publisher
	closeAnswers func()
}

var errStoreDown = errors.New("the store takes no commands")

// Run takes commands, from first and then from new subscriptions, until ctx ends. It leaves the queue
// to other replicas while its store fails.
func (in *Intake) Run(ctx context.Context, first message.Subscription) error {
	for commands := first; ; commands = in.Subscribe() {
		if err := in.take(ctx, commands); !errors.Is(err, errStoreDown) {
			return err
		}
		slog.Warn("leaving the commands to other replicas until the store works")
		if err := in.Store.Recover(ctx); err != nil {
			return err
		}
	}
}

// take finishes the commands in hand and closes the subscription when it ends. Its three stages
// overlap: while one batch commits, the next gathers and the last is answered. A batch is whatever
// has arrived, so a lone command waits for no other.
func (in *Intake) take(ctx context.Context, commands message.Subscription) error {
	defer commands.Close()
	stages, running := errgroup.WithContext(ctx)
	work, stop := message.Graceful(running)
	defer stop()
	arrived, applied := make(chan *request, batchCommands), make(chan []*request, 16)

	stages.Go(func() error { return in.receive(running, commands, arrived) })
	stages.Go(func() error {
		defer close(applied)
		for {
			batch, err := gather(running, arrived)
			if err == nil {
				// While the store is down the batch stays unacknowledged, and the rest wait behind it.
				trying, giveUp := context.WithTimeoutCause(running, stepAsideAfter, errStoreDown)
				err = store.Retry(trying, func() error { return in.apply(work, batch) })
				giveUp()
			}
			if err != nil {
				return err
			}
			in.Applied()
			select {
			case applied <- batch:
			case <-work.Done():
			}
		}
	})
	stages.Go(func() error {
		for batch := range applied {
			if err := in.settle(work, batch); err != nil {
				return err
			}
		}
		return nil
	})
	return stages.Wait()
}

func (in *Intake) receive(ctx context.Context, commands message.Subscription, arrived chan<- *request) error {
	for {
		delivery, err := commands.Next(ctx)
		if err != nil {
			return err
		}
		select {
		case arrived <- read(delivery, in.MaxBody):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func gather(ctx context.Context, arrived <-chan *request) ([]*request, error) {
	var batch []*request
	for size := 0; len(batch) == 0 || len(arrived) > 0 && len(batch) < batchCommands && size < batchBytes; {
		select {
		case r := <-arrived:
			batch, size = append(batch, r), size+len(r.delivery.Message().Body)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return batch, ctx.Err()
}

// apply commits a batch's commands and fills in its replies.
func (in *Intake) apply(ctx context.Context, batch []*request) error {
	var commands []store.Command
	var askers []*request
	for _, r := range batch {
		if r.command != nil && r.reply == nil {
			commands, askers = append(commands, *r.command), append(askers, r)
		}
	}
	answers, err := in.Store.Apply(ctx, commands)
	if err != nil {
		return err
	}
	for i, r := range askers {
		r.reply = answers[i]
	}
	for _, r := range batch {
		if r.list != nil {
			if r.reply, err = in.Store.List(ctx, *r.list, pageSize); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle answers a batch, parks what was invalid and acknowledges the rest.
func (in *Intake) settle(ctx context.Context, batch []*request) error {
	if err := in.answer(ctx, batch); err != nil {
		slog.Warn("an answer could not be sent; its command stands", "cause", err)
	}
	var parking errgroup.Group
	for _, r := range batch {
		if r.invalid == nil {
			r.delivery.Ack()
			continue
		}
		in.Metrics.Invalid.Inc()
		parking.Go(func() error { return r.delivery.Fail(ctx, message.Permanent(r.invalid)) })
	}
	return parking.Wait()
}
