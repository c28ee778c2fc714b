package rabbit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// consumerTag can be fixed, since a channel has one consumer.
const consumerTag = "warren"

// Prefetch is how many unacknowledged messages the broker lends a subscription, from 1 to 65535.
type Prefetch int

// Subscription is a message.Subscription on a channel of its own. It logs "ready" each time it starts
// consuming, and declares its queues before each start.
type Subscription struct {
	client   *Client
	queue    Queue
	prefetch int
	copies   *Publisher // for retrying and parking

	deliveries chan *delivery
	asks       chan struct{} // a Poller's requests for a message; nil when the broker pushes
	consuming  atomic.Bool
	channel    atomic.Pointer[channel] // the latest

	ctx  context.Context
	end  context.CancelCauseFunc
	done chan struct{}
}

// Subscribe starts consuming from a queue.
func (c *Client) Subscribe(queue Queue, prefetch Prefetch) *Subscription {
	return c.subscribe(queue, prefetch, nil)
}

func (c *Client) subscribe(queue Queue, prefetch Prefetch, asks chan struct{}) *Subscription {
	s := &Subscription{
		client: c, queue: queue, prefetch: int(prefetch), copies: c.Publisher(Route{}),
		deliveries: make(chan *delivery), asks: asks, done: make(chan struct{}),
	}
	s.ctx, s.end = context.WithCancelCause(c.ctx)
	if prefetch < 1 || prefetch > math.MaxUint16 {
		s.end(fmt.Errorf("%w: the prefetch for %s is %d, not from 1 to 65535", message.ErrMisconfigured, queue, prefetch))
	}
	if slices.ContainsFunc(queue.Retries, func(d time.Duration) bool { return d < time.Millisecond || d > maxLifetime }) {
		s.end(fmt.Errorf("%w: the retry delays for %s are not all from 1ms to ten years", message.ErrMisconfigured, queue))
	}
	c.mu.Lock()
	c.subscriptions[s] = struct{}{}
	c.mu.Unlock()
	go func() {
		defer close(s.done)
		s.end(c.consuming.keep(s.ctx, queue.String(), s.session))
	}()
	return s
}

// Next implements message.Subscription.
func (s *Subscription) Next(ctx context.Context) (message.Delivery, error) {
	select {
	case d := <-s.deliveries:
		return d, nil
	case <-s.ctx.Done():
		return nil, context.Cause(s.ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close implements message.Subscription. It closes the channel, and does not merely cancel the
// consumer: that would let another overtake the messages still held here.
func (s *Subscription) Close() error {
	s.end(fmt.Errorf("the subscription to %s is %w", s.queue, message.ErrClosed))
	select {
	case <-s.done:
	case <-time.After(closeTimeout):
		if ch := s.channel.Load(); ch != nil {
			ch.conn.cut() // the other way to make the broker take back what we hold
		}
	}
	s.client.mu.Lock()
	delete(s.client.subscriptions, s)
	s.client.mu.Unlock()
	return s.copies.Close()
}

// consumer is a subscription's time on one channel.
type consumer struct {
	*Subscription
	ch       *channel
	name     string // of the queue, on the broker
	acks     *acks
	incoming <-chan amqp.Delivery
	held     []*delivery // those that the guard must not forget
}

// session consumes on one channel until it closes, the broker cancels us, or the subscription ends.
func (s *Subscription) session(ch *channel) error {
	s.channel.Store(ch)
	c := &consumer{Subscription: s, ch: ch, acks: newAcks(ch, s.prefetch)}
	defer c.acks.stop()
	if err := c.start(); err != nil {
		return err
	}
	s.consuming.Store(true)
	defer s.consuming.Store(false)
	slog.Info("ready", "queue", c.name)

	ctx, cancel := ch.context(s.ctx)
	defer cancel()
	err := c.pump(ctx)
	if s.ctx.Err() != nil {
		c.spareWorn()
	} else {
		s.client.interruptions.Add(1)
	}
	return err
}

func (c *consumer) start() (err error) {
	if err := c.client.declareRoute(c.ch, Route{Queues: c.queue.forFailures()}); err != nil {
		return err
	}
	if c.name, err = c.client.declareQueue(c.ch, c.queue); err != nil {
		return err
	}
	if err := c.setPrefetch(); err != nil {
		return err
	}
	return c.consume()
}

func (c *consumer) setPrefetch() error {
	const anySize, global = 0, false
	return c.ch.Qos(c.prefetch, anySize, global)
}

func (c *consumer) consume() (err error) {
	if c.asks != nil {
		return nil
	}
	const autoAck, exclusive, noLocal, noWait = false, false, false, false
	c.incoming, err = c.ch.Consume(c.name, consumerTag, autoAck, exclusive, noLocal, noWait, nil)
	return c.refusal(err)
}

func (c *consumer) refusal(err error) error {
	if hasCode(err, amqp.NotFound) && c.client.declare == DeclareAll {
		return err // deleted a moment ago; the next session declares it again
	}
	return refusal("consuming from "+c.queue.String(), err)
}

// pump passes deliveries to Next.
func (c *consumer) pump(ctx context.Context) error {
	for {
		select {
		case raw, open := <-c.incoming:
			if !open {
				return errors.New("the broker ended the consumer: its queue was deleted, or a delivery timed out")
			}
			if err := c.pass(ctx, c.delivery(&raw)); err != nil {
				return err
			}
		case <-c.asks:
			if err := c.get(ctx); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (c *consumer) pass(ctx context.Context, d *delivery) error {
	if d.returns >= suspectAfter {
		return c.isolate(ctx, d)
	}
	return c.offer(ctx, d)
}

func (c *consumer) offer(ctx context.Context, d *delivery) error {
	select {
	case c.deliveries <- d:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
