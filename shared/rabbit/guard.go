package rabbit

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/warren/shared/message"
)

// A message that kills its worker never gets to fail: it just returns to the queue, with every
// message that was prefetched beside it. A quorum queue counts returns, and from 4.0 drops a message
// after 20. The guard finds the killer well before that, and spares its neighbours.
const (
	suspectAfter = 3  // from so many returns, a message runs with no other handler running
	wornAfter    = 6  // and with no other suspect held, so that only its own count can grow
	killerAfter  = 10 // and at so many it is parked
)

// guarded is false for a single active consumer, which the guard would cost its place and its order.
func (c *consumer) guarded() bool {
	return c.queue.parks() && c.queue.Args["x-single-active-consumer"] == nil
}

// isolate stops consuming, passes on first and whatever else is prefetched one at a time, and
// consumes again.
func (c *consumer) isolate(ctx context.Context, first *delivery) error {
	c.held = []*delivery{first}
	if err := c.collect(); err != nil {
		return err
	}
	slog.Warn("a message keeps coming back; taking one at a time", "id", first.message.ID, "returns", first.returns)
	if slices.ContainsFunc(c.held, func(d *delivery) bool { return d.returns >= wornAfter }) {
		if err := c.renew(ctx, c.held[1:], suspectAfter); err != nil {
			return err
		}
	}
	if first.returns >= killerAfter {
		reason := fmt.Errorf("it came back %d times without being handled, so it may be killing its worker", first.returns)
		if err := first.Fail(ctx, message.Permanent(reason)); err != nil {
			return err
		}
	}
	for _, d := range c.held {
		if d.settled.Load() {
			continue
		}
		if err := c.acks.await(ctx, d.tag-1); err != nil {
			return err
		}
		// A round trip, so that the broker has those acks before this message can kill us.
		if err := c.setPrefetch(); err != nil {
			return err
		}
		if err := c.offer(ctx, d); err != nil {
			return err
		}
	}
	if err := c.acks.await(ctx, c.held[len(c.held)-1].tag); err != nil {
		return err
	}
	c.held = nil
	return c.consume()
}

// collect cancels the consumer, and adds what it had prefetched to held.
func (c *consumer) collect() error {
	if c.incoming == nil {
		return nil
	}
	const noWait = false
	if err := c.ch.Cancel(consumerTag, noWait); err != nil {
		return err
	}
	for raw := range c.incoming {
		c.held = append(c.held, c.delivery(&raw))
	}
	c.incoming = nil
	return nil
}

// renew swaps each delivery with at least so many returns for a copy at the back of the queue, which
// has none. That costs it its place, and no attempt.
func (c *consumer) renew(ctx context.Context, deliveries []*delivery, returns int64) error {
	var copying errgroup.Group
	copying.SetLimit(windowMessages)
	for _, d := range deliveries {
		if d.returns >= returns && !d.settled.Load() {
			next := d.message.Copy()
			next.Headers[message.HeaderAttempt] = int32(d.message.Attempt)
			copying.Go(func() error { return d.move(ctx, next, c.queue) })
		}
	}
	return copying.Wait()
}

// spareWorn runs when a subscription closes. The broker counts that as a return too, but no number
// of clean stops may get a message parked or dropped.
func (c *consumer) spareWorn() {
	if c.guarded() && c.holdsWorn() && c.collect() == nil {
		ctx, cancel := context.WithTimeout(c.client.ctx, closeTimeout)
		defer cancel()
		_ = c.renew(ctx, c.held, wornAfter) // if it fails they go back as they are
	}
}

// holdsWorn adds what is prefetched to held, and reports whether any of it needs sparing. It leaves
// the consumer on: 3.13 sends a delivery that crosses a cancel to the back of the queue.
func (c *consumer) holdsWorn() bool {
	// After a round trip, what the broker had sent is here, and only has to be handed over.
	for more := c.incoming != nil && c.setPrefetch() == nil; more; {
		select {
		case raw, open := <-c.incoming:
			if more = open; open {
				c.held = append(c.held, c.delivery(&raw))
			}
		case <-time.After(10 * time.Millisecond):
			more = false
		}
	}
	return slices.ContainsFunc(c.held, func(d *delivery) bool { return d.returns >= wornAfter })
}
