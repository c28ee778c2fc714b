package rabbit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// delivery is a message.Delivery. It can only ever be settled on the channel that it came by.
type delivery struct {
	consumer *consumer
	message  message.Message
	tag      uint64
	returns  int64 // how often it went back to its queue unsettled; counted only where the guard applies
	settled  atomic.Bool
}

func (c *consumer) delivery(raw *amqp.Delivery) *delivery {
	d := &delivery{consumer: c, message: Decode(raw), tag: raw.DeliveryTag}
	if raw.Redelivered && c.guarded() {
		d.returns, _ = d.message.Headers.Int("x-delivery-count")
	}
	return d
}

func (d *delivery) Message() message.Message { return d.message }

func (d *delivery) Ack() {
	if d.settled.CompareAndSwap(false, true) {
		d.consumer.acks.add(d.tag)
	}
}

func (d *delivery) Fail(ctx context.Context, reason error) error {
	if d.settled.Load() {
		return nil
	}
	queue := d.consumer.queue
	log := slog.With("id", d.message.ID, "type", d.message.Type, "attempt", d.message.Attempt, "cause", reason)
	if !queue.parks() {
		log.Error("failed, and dropped")
		d.Ack()
		return nil
	}
	next, delay := d.message.AfterFailure(reason, queue.Retries)
	if delay > 0 {
		log.Warn("failed; retrying", "in", delay)
		return d.move(ctx, next, queue.retry(delay))
	}
	log.Error("failed; parking", "queue", queue.Parked().Name)
	return d.move(ctx, next, queue.Parked())
}

// move stores a copy in another queue, and only then acknowledges the original. It holds on to the
// original while the copy is refused, since giving it back would start a loop.
func (d *delivery) move(parent context.Context, next message.Message, to Queue) error {
	c := d.consumer
	ctx, cancel := c.ch.context(parent)
	defer cancel()
	for pause := (backoff{}); !c.ch.IsClosed(); pause.sleep(ctx) {
		next.Key = to.Name
		err := c.copies.Publish(ctx, next)
		switch {
		case err == nil:
			d.Ack()
			return nil
		case parent.Err() != nil:
			return context.Cause(parent)
		case errors.Is(err, message.ErrUnroutable):
			err = errors.Join(err, c.client.Declare(ctx, ToQueue(to)))
		case errors.Is(err, message.ErrTooLarge), errors.Is(err, message.ErrInvalid):
			// Its headers leave no room for ours, or cannot be written. The body can still be saved.
			bare := d.message
			bare.Headers = nil
			next, _ = bare.AfterFailure(fmt.Errorf("its headers were dropped, since a copy with them failed: %w", err), nil)
			to = c.queue.Parked()
		}
		if isFinal(err) {
			return err
		}
		if ctx.Err() == nil {
			slog.Warn("cannot store a copy yet", "id", next.ID, "queue", next.Key, "cause", err)
		}
	}
	return nil // the broker has taken the original back
}
