// Package gate has a consumer leave its queue and come back: on command, or while a health check
// fails. While it is away, its messages go to other consumers or wait, and use up no attempts.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/warren/shared/message"
)

// ErrDisabled is what Ready returns between Disable and Enable.
var ErrDisabled = errors.New("the consumer is disabled")

const (
	defaultEvery = time.Second
	checkTimeout = 5 * time.Second
)

// Consumer is message.Serve with a way out and back in. Set its fields before Run; its methods are
// safe for concurrent use, from a handler too.
type Consumer struct {
	// Subscribe joins the queue, at the start and on each return. It is given a prefetch of one for
	// each worker: more would be handed back at every leave, and a message that is handed back often
	// has to go to the back of a quorum queue.
	Subscribe func(prefetch int) message.Subscription
	Handler   message.Handler
	Workers   int // 1 when zero

	// Check, if set, says whether the handler can work now. It is asked before joining, at each
	// interval, and when a handler fails, so calls may overlap. It has five seconds.
	Check func(context.Context) error
	Every time.Duration // the interval; a second when zero

	mu        sync.Mutex
	disabled  bool
	unhealthy error
	checked   time.Time          // when that was last set
	leave     context.CancelFunc // ends the present stay in the queue
	reopened  chan struct{}      // signalled when there may be no more reason to stay away
}

// Run consumes whenever the consumer is enabled and healthy, until ctx ends. It leaves as
// message.Serve drains: running handlers finish, and the rest goes back.
func (c *Consumer) Run(ctx context.Context) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.Check != nil {
		_ = c.check(ctx) // kept in c.unhealthy
		watching.Go(func() { c.watch(ctx) })
	}

	workers := max(c.Workers, 1)
	for {
		stay, ok := c.enter(ctx)
		if !ok {
			return nil
		}
		err := message.Serve(stay, guarded{c.Subscribe(workers), c}, c.Handler, workers)
		if errors.Is(err, message.ErrCutOff) && ctx.Err() == nil {
			slog.Warn("left the queue with handlers still running", "cause", err)
		} else if err != nil {
			return err
		}
	}
}

// Disable has the consumer leave the queue. It does not wait for running handlers.
func (c *Consumer) Disable() { c.update(func() { c.disabled = true }) }

// Enable undoes Disable. An unhealthy consumer still stays away.
func (c *Consumer) Enable() { c.update(func() { c.disabled = false }) }

// Ready returns why the consumer stays away, or nil. Pass it to service.App.ReadyWhen.
func (c *Consumer) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Check != nil && c.checked.IsZero() {
		return cmp.Or(c.reason(), errors.New("the health check has not answered yet"))
	}
	return c.reason()
}

func (c *Consumer) reason() error {
	if c.disabled {
		return ErrDisabled
	}
	return c.unhealthy
}

// update makes a change, and acts on it if it opens or shuts the gate.
func (c *Consumer) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := c.reason()
	change()
	switch now := c.reason(); {
	case before == nil && now != nil:
		slog.Warn("staying away from the queue", "cause", now)
		if c.leave != nil {
			c.leave()
		}
	case before != nil && now == nil:
		slog.Info("returning to the queue")
		select {
		case c.reopened <- struct{}{}:
		default:
		}
	}
}

// enter waits until the gate is open, and returns a context that ends when it shuts.
func (c *Consumer) enter(ctx context.Context) (context.Context, bool) {
	for ctx.Err() == nil {
		c.mu.Lock()
		if c.reason() == nil {
			defer c.mu.Unlock()
			ctx, c.leave = context.WithCancel(ctx)
			return ctx, true
		}
		reopened := make(chan struct{}, 1)
		c.reopened = reopened
		c.mu.Unlock()
		select {
		case <-reopened:
		case <-ctx.Done():
		}
	}
	return nil, false
}

func (c *Consumer) watch(ctx context.Context) {
	for ticks := time.Tick(cmp.Or(c.Every, defaultEvery)); ; {
		select {
		case <-ticks:
			_ = c.check(ctx) // kept in c.unhealthy
		case <-ctx.Done():
			return
		}
	}
}

func (c *Consumer) check(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	began := time.Now()
	err := c.Check(limited)
	if err != nil {
		err = fmt.Errorf("the health check fails: %w", err)
	}
	if ctx.Err() == nil {
		c.update(func() {
			if err != nil || !began.Before(c.checked) { // good news must be newer than the bad
				c.unhealthy, c.checked = err, time.Now()
			}
		})
	}
	return err
}

// guarded is a subscription whose messages do not pay for the consumer's bad health.
type guarded struct {
	message.Subscription
	consumer *Consumer
}

func (g guarded) Next(ctx context.Context) (message.Delivery, error) {
	d, err := g.Subscription.Next(ctx)
	if err != nil || g.consumer.Check == nil {
		return d, err
	}
	return excusable{d, g.consumer}, nil
}

type excusable struct {
	message.Delivery
	consumer *Consumer
}

// Fail asks the check first, since a handler usually meets an outage before the next interval does.
// A failed check ends the stay, and closing its subscription gives the message back.
func (e excusable) Fail(ctx context.Context, reason error) error {
	if !message.IsPermanent(reason) && e.consumer.check(ctx) != nil {
		return nil
	}
	return e.Delivery.Fail(ctx, reason)
}
