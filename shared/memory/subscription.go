package memory

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"example.com/warren/shared/message"
)

// Subscribe consumes from a queue, which it creates if need be.
func (b *Broker) Subscribe(name string) message.Subscription {
	b.mu.Lock()
	defer b.mu.Unlock()
	return &subscription{broker: b, queue: b.queue(name)}
}

// Poll takes messages on request from a queue, which it creates if need be.
func (b *Broker) Poll(name string) message.Poller {
	return b.Subscribe(name).(*subscription)
}

// Listen consumes an exchange's broadcasts from a private queue, which goes with the subscription.
// Its failures are logged and dropped.
func (b *Broker) Listen(exchange string) message.Subscription {
	return b.private(exchange)
}

func (b *Broker) private(exchanges ...string) *subscription {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queue("private-" + message.NewID())
	q.private, q.bound = true, exchanges
	return &subscription{broker: b, queue: q}
}

// subscription's fields are guarded by the broker's lock.
type subscription struct {
	broker    *Broker
	queue     *queue
	unsettled []*delivery
	closed    bool
}

func (s *subscription) Next(ctx context.Context) (message.Delivery, error) {
	for {
		d, nonEmpty, err := s.take()
		if d != nil || err != nil {
			return d, err
		}
		select {
		case <-nonEmpty:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *subscription) Take(context.Context) (message.Delivery, error) {
	d, _, err := s.take()
	if d == nil && err == nil {
		return nil, message.ErrEmpty
	}
	return d, err
}

// take returns the first message that has not expired, or else what to wait on.
func (s *subscription) take() (message.Delivery, <-chan struct{}, error) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	if s.closed {
		return nil, nil, fmt.Errorf("the subscription is %w", message.ErrClosed)
	}
	for q := s.queue; len(q.waiting) > 0; {
		first := q.waiting[0]
		q.waiting = q.waiting[1:]
		if first.Lifetime == 0 || time.Since(first.since) <= first.Lifetime {
			d := &delivery{s, stored{first.Arrived(), first.since}}
			s.unsettled = append(s.unsettled, d)
			return d, nil, nil
		}
	}
	return nil, s.queue.nonEmpty, nil
}

func (s *subscription) Close() error {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	var back []stored
	for _, d := range s.unsettled {
		back = append(back, d.stored)
	}
	s.queue.waiting = append(back, s.queue.waiting...)
	s.queue.wake()
	s.closed, s.unsettled = true, nil
	if s.queue.private {
		delete(s.broker.queues, s.queue.name)
	}
	return nil
}

type delivery struct {
	from   *subscription
	stored stored
}

func (d *delivery) Message() message.Message { return d.stored.Message }

func (d *delivery) Ack() {
	d.from.broker.mu.Lock()
	defer d.from.broker.mu.Unlock()
	d.settle()
}

func (d *delivery) Fail(_ context.Context, reason error) error {
	b, q := d.from.broker, d.from.queue
	b.mu.Lock()
	defer b.mu.Unlock()
	if !d.settle() {
		return nil
	}
	switch next, delay := d.Message().AfterFailure(reason, q.retries); {
	case q.private:
		slog.Error("failed, and dropped", "id", next.ID, "type", next.Type, "cause", reason)
	case delay == 0:
		b.queue(q.name + ".parked").add(next)
	default:
		time.AfterFunc(delay, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			q.add(next)
		})
	}
	return nil
}

// settle reports whether the delivery was still unsettled.
func (d *delivery) settle() bool {
	i := slices.Index(d.from.unsettled, d)
	if i >= 0 {
		d.from.unsettled = slices.Delete(d.from.unsettled, i, i+1)
	}
	return i >= 0
}
