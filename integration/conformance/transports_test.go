// Package conformance runs one suite on both transports, so that a handler tested in memory behaves
// the same on RabbitMQ.
package conformance

import (
	"context"
	"testing"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }

// transport is what the suite needs of each. Queues exist, and subscriptions listen, on return.
type transport interface {
	declare(queue, exchange string)
	publisher(queue string) message.Publisher
	broadcaster(exchange string) message.Publisher
	replies() message.Publisher
	caller(queue string) message.Caller
	subscribe(queue string, retries ...time.Duration) message.Subscription
	parked(queue string) message.Subscription
	listen(exchange string) message.Subscription
}

func onBoth(t *testing.T, test func(context.Context, *testing.T, transport)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(testenv.Context(t), t, &inMemory{}) })
	t.Run("rabbit", func(t *testing.T) {
		client := rabbit.New(rabbit.Config{URL: testenv.NewVhost(t).URL})
		t.Cleanup(func() { client.Close() })
		test(testenv.Context(t), t, onRabbit{t, client})
	})
}

type inMemory struct{ memory.Broker }

func (m *inMemory) declare(queue, exchange string)                { m.Bind(queue, exchange) }
func (m *inMemory) publisher(queue string) message.Publisher      { return m.Publisher(queue) }
func (m *inMemory) broadcaster(exchange string) message.Publisher { return m.Broadcaster(exchange) }
func (m *inMemory) replies() message.Publisher                    { return m.Replies() }
func (m *inMemory) caller(queue string) message.Caller            { return m.Caller(queue) }
func (m *inMemory) parked(queue string) message.Subscription      { return m.Subscribe(queue + ".parked") }
func (m *inMemory) listen(exchange string) message.Subscription   { return m.Listen(exchange) }

func (m *inMemory) subscribe(queue string, retries ...time.Duration) message.Subscription {
	m.Declare(queue, retries...)
	return m.Subscribe(queue)
}

type onRabbit struct {
	t      *testing.T
	client *rabbit.Client
}

func fanout(name string) rabbit.Exchange { return rabbit.Exchange{Name: name, Kind: rabbit.Fanout} }

func (r onRabbit) declare(queue, exchange string) {
	route := rabbit.ToQueue(rabbit.Queue{Name: queue}.BoundTo(fanout(exchange)))
	testenv.Must(r.t, r.client.Declare(testenv.Context(r.t), route))
}

func (r onRabbit) publisher(queue string) message.Publisher {
	return r.client.Publisher(rabbit.Route{Key: queue})
}

func (r onRabbit) broadcaster(exchange string) message.Publisher {
	return r.client.Publisher(rabbit.Route{Exchange: fanout(exchange), Broadcast: true})
}

func (r onRabbit) replies() message.Publisher { return r.client.Publisher(rabbit.Replies()) }

func (r onRabbit) caller(queue string) message.Caller {
	return r.client.Caller(rabbit.Route{Key: queue})
}

func (r onRabbit) subscribe(queue string, retries ...time.Duration) message.Subscription {
	return r.consume(rabbit.Queue{Name: queue}.WithRetries(retries))
}

func (r onRabbit) parked(queue string) message.Subscription {
	return r.consume(rabbit.Queue{Name: queue}.Parked())
}

func (r onRabbit) listen(exchange string) message.Subscription {
	return r.consume(rabbit.Queue{Type: rabbit.Private}.BoundTo(fanout(exchange)))
}

func (r onRabbit) consume(queue rabbit.Queue) message.Subscription {
	sub := r.client.Subscribe(queue, 16)
	testenv.Must(r.t, wait.For(testenv.Context(r.t), "the subscription", func() (bool, error) { return r.client.Ready() == nil, nil }))
	return sub
}

type note struct{ Text string }

func (note) MessageType() string { return "note" }

type receipt struct{ For string }

func (receipt) MessageType() string { return "receipt" }

// send publishes a note for each id, with the id as its text.
func send(ctx context.Context, t *testing.T, to message.Publisher, ids ...string) {
	t.Helper()
	for _, id := range ids {
		m, err := message.New(note{id})
		testenv.Must(t, err)
		m.ID = id
		testenv.Must(t, to.Publish(ctx, m))
	}
}

// take returns the next message, acknowledged.
func take(ctx context.Context, t *testing.T, from message.Subscription) message.Message {
	t.Helper()
	d, err := from.Next(ctx)
	testenv.Must(t, err)
	d.Ack()
	return d.Message()
}

// expect fails unless the next messages have these ids.
func expect(ctx context.Context, t *testing.T, from message.Subscription, ids ...string) {
	t.Helper()
	for _, id := range ids {
		if got := take(ctx, t, from).ID; got != id {
			t.Fatalf("got message %q, want %q", got, id)
		}
	}
}

// serve runs a pool until the test ends, and expects a clean drain.
func serve(ctx context.Context, t *testing.T, sub message.Subscription, handler message.Handler, workers int) {
	ctx, stop := context.WithCancel(ctx)
	done := make(chan error)
	go func() { done <- message.Serve(ctx, sub, handler, workers) }()
	t.Cleanup(func() {
		stop()
		if err := <-done; err != nil {
			t.Errorf("Serve: %v", err)
		}
	})
}
