// Package memory is a transport inside the process, for testing handlers with no broker. It routes,
// retries and parks as the RabbitMQ transport does. Inside testing/synctest, its delays take no time.
package memory

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/warren/shared/message"
)

// Broker holds queues and fanout exchanges. The zero value is ready, and is safe for concurrent use.
type Broker struct {
	mu     sync.Mutex
	queues map[string]*queue
}

type queue struct {
	name     string
	retries  []time.Duration
	private  bool
	bound    []string // exchanges
	waiting  []stored
	nonEmpty chan struct{} // closed and replaced when a message is added
}

type stored struct {
	message.Message
	since time.Time
}

// Declare creates a queue, whose failures are retried after these delays and then go to NAME.parked.
func (b *Broker) Declare(name string, retries ...time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue(name).retries = retries
}

// Bind has a queue, which it creates if need be, receive every broadcast to an exchange.
func (b *Broker) Bind(name, exchange string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	q := b.queue(name)
	q.bound = append(q.bound, exchange)
}

// Messages returns what waits in a queue, and leaves it there.
func (b *Broker) Messages(name string) []message.Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	var messages []message.Message
	if q, ok := b.queues[name]; ok {
		for _, s := range q.waiting {
			messages = append(messages, s.Arrived())
		}
	}
	return messages
}

// Publisher sends to the named queue, and fails with ErrUnroutable if there is none.
func (b *Broker) Publisher(name string) message.Publisher {
	return publisher{b, func(m message.Message) error {
		q, ok := b.queues[name]
		if !ok {
			return fmt.Errorf("%w: there is no queue %q", message.ErrUnroutable, name)
		}
		m.Key = name
		q.add(m)
		return nil
	}}
}

// Broadcaster sends to every queue that is bound to the exchange, if there is any.
func (b *Broker) Broadcaster(exchange string) message.Publisher {
	return publisher{b, func(m message.Message) error {
		for _, q := range b.queues {
			if slices.Contains(q.bound, exchange) {
				q.add(m)
			}
		}
		return nil
	}}
}

// Replies sends each message to the queue that its key names, if that is still there.
func (b *Broker) Replies() message.Publisher {
	return publisher{b, func(m message.Message) error {
		if q, ok := b.queues[m.Key]; ok {
			q.add(m)
		}
		return nil
	}}
}

// queue finds or creates a queue. The caller holds the lock, as it does for add and wake.
func (b *Broker) queue(name string) *queue {
	if b.queues == nil {
		b.queues = map[string]*queue{}
	}
	if b.queues[name] == nil {
		b.queues[name] = &queue{name: name, nonEmpty: make(chan struct{})}
	}
	return b.queues[name]
}

func (q *queue) add(m message.Message) {
	m.Body, m.Headers = slices.Clone(m.Body), m.Headers.With(nil)
	q.waiting = append(q.waiting, stored{m, time.Now()})
	q.wake()
}

func (q *queue) wake() {
	close(q.nonEmpty)
	q.nonEmpty = make(chan struct{})
}

type publisher struct {
	broker *Broker
	route  func(message.Message) error
}

func (p publisher) Publish(ctx context.Context, m message.Message) error {
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("%w: %w", message.ErrNotSent, err)
	}
	if m.ID == "" {
		m.ID = message.NewID()
	}
	if m.Time.IsZero() {
		m.Time = time.Now().Truncate(time.Second)
	}
	p.broker.mu.Lock()
	defer p.broker.mu.Unlock()
	return p.route(m)
}

func (p publisher) PublishAsync(ctx context.Context, m message.Message) (message.Receipt, error) {
	return receipt{p.Publish(ctx, m)}, nil
}

type receipt struct{ err error }

func (r receipt) Wait(context.Context) error { return r.err }
