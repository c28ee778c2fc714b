package message

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Serve handles a subscription's messages, so many at a time, until ctx ends. Then it drains: it
// takes no more, gives running handlers the grace period, and closes the subscription, which gives
// the rest back. It returns nil after a clean drain.
func Serve(ctx context.Context, sub Subscription, handler Handler, workers int) error {
	defer sub.Close()
	pool, intake := errgroup.WithContext(ctx)
	work, stop := Graceful(intake)
	defer stop()

	var busy atomic.Int32
	for range max(workers, 1) {
		pool.Go(func() error {
			for intake.Err() == nil {
				delivery, err := sub.Next(intake)
				if err == nil {
					busy.Add(1)
					err = Process(work, delivery, handler)
					busy.Add(-1)
				} else if intake.Err() != nil {
					break
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
	}

	// A handler that ignores its context must not hold up the drain.
	drained := make(chan error, 1)
	go func() { drained <- pool.Wait() }()
	select {
	case err := <-drained:
		return err
	case <-work.Done():
	}
	switch {
	case busy.Load() == 0:
		return <-drained
	case ctx.Err() == nil:
		return context.Cause(intake)
	default:
		return context.Cause(work)
	}
}

// Process runs the handler on one delivery and settles it. It returns an error only if the delivery
// is left unsettled: a handler that was cut off by ctx, or that cannot use the broker, has not failed.
func Process(ctx context.Context, delivery Delivery, handler Handler) error {
	m := delivery.Message()
	var err error
	if end, ok := m.Headers.Time(HeaderExpiresAt); ok && time.Now().After(end) {
		err = Permanent(fmt.Errorf("its lifetime ended before attempt %d", m.Attempt))
	} else {
		err = Safely(ctx, handler, m)
	}
	switch {
	case err == nil:
		delivery.Ack()
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, ErrMisconfigured):
		return err
	default:
		return delivery.Fail(ctx, err)
	}
}

// Safely runs the handler, and turns a panic into an ErrPanic.
func Safely(ctx context.Context, handler Handler, m Message) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v", ErrPanic, value)
			slog.Error(err.Error(), "id", m.ID, "type", m.Type, "stack", string(debug.Stack()))
		}
	}()
	return handler.Handle(ctx, m)
}
