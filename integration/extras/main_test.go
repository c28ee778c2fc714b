// Package extras_test runs each feature of shared/extras against a real broker and real databases.
package extras_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
)

var must = testenv.Must

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // thousands of leaves and returns would bury a failure
	testenv.Main(m, brokertest.Options{})
}

// databases make the address of an empty database.
var databases = map[string]func(testing.TB) string{
	"SQLite":     func(tb testing.TB) string { return filepath.Join(tb.TempDir(), "a registry #1 100%.db") },
	"PostgreSQL": testenv.NewDatabase,
}

// shop is a test's vhost, with a client, and a bare connection to see what that left there.
type shop struct {
	*testenv.Vhost
	tb     testing.TB
	ctx    context.Context
	client *rabbit.Client
	bare   *direct.Conn
}

var orders = rabbit.Queue{Name: "orders"}

func newShop(tb testing.TB) *shop {
	tb.Helper()
	vhost := testenv.NewVhost(tb)
	client := rabbit.New(rabbit.Config{URL: vhost.URL})
	tb.Cleanup(func() { client.Close() })
	return &shop{vhost, tb, testenv.Context(tb), client, vhost.Dial(tb)}
}

func order(id string) message.Message {
	m, _ := message.New(sample.OrderPlaced{Order: sample.Reference(id), Item: "tea", Quantity: 1}) // it always encodes
	m.ID = id
	return m
}

func (s *shop) publish(messages ...message.Message) {
	s.tb.Helper()
	publisher := s.client.Publisher(rabbit.ToQueue(orders))
	defer publisher.Close()
	receipts := make([]message.Receipt, len(messages))
	for i, m := range messages {
		var err error
		receipts[i], err = publisher.PublishAsync(s.ctx, m)
		must(s.tb, err)
	}
	for _, receipt := range receipts {
		must(s.tb, receipt.Wait(s.ctx))
	}
}

// stock publishes n orders, and returns their ids in order.
func (s *shop) stock(n int) []string {
	s.tb.Helper()
	ids, messages := make([]string, n), make([]message.Message, n)
	for i := range n {
		ids[i] = fmt.Sprint("order-", i)
		messages[i] = order(ids[i])
	}
	s.publish(messages...)
	return ids
}

// background runs a consumer until the function that it returns is called, or the test ends.
func (s *shop) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil {
			s.tb.Errorf("the consumer ended: %v", err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.tb.Cleanup(stop)
	return stop
}

func (s *shop) serve(sub message.Subscription, handler message.Handler, workers int) (stop func()) {
	return s.background(func(ctx context.Context) error { return message.Serve(ctx, sub, handler, workers) })
}

func (s *shop) await(what string, done func() bool) {
	s.tb.Helper()
	must(s.tb, wait.For(s.ctx, what, func() (bool, error) { return done(), nil }))
}

func (s *shop) awaitConsumers(n int) {
	s.tb.Helper()
	must(s.tb, wait.For(s.ctx, fmt.Sprint(n, " consumers of orders"), func() (bool, error) {
		queue, exists, err := s.bare.Queue(orders.Name)
		return exists && queue.Consumers == n, err
	}))
}

// declared waits for a queue to exist, and returns its name.
func (s *shop) declared(name string) string {
	s.await("queue "+name, func() bool {
		_, exists, _ := s.bare.Queue(name)
		return exists
	})
	return name
}

// expectIn empties a queue, which must have held just these ids.
func (s *shop) expectIn(queue string, ids ...string) {
	s.tb.Helper()
	taken, err := s.bare.Drain(queue)
	must(s.tb, err)
	var got []string
	for _, d := range taken {
		got = append(got, d.MessageId)
	}
	if !slices.Equal(got, ids) {
		s.tb.Errorf("queue %s held %q, want %q", queue, got, ids)
	}
}

// parked waits for a message in orders.parked, and returns its id and the reason.
func (s *shop) parked() (id, reason string) {
	s.tb.Helper()
	taken, err := s.bare.Take(s.ctx, s.declared(orders.Parked().Name), 1)
	must(s.tb, err)
	if len(taken) > 1 {
		s.tb.Errorf("%d messages were parked, want one", len(taken))
	}
	return taken[0].MessageId, fmt.Sprint(taken[0].Headers[message.HeaderParkedReason])
}

// inbox is a handler that passes each message to the test.
type inbox chan message.Message

func newInbox() inbox { return make(inbox, 4096) }

func (i inbox) Handle(_ context.Context, m message.Message) error {
	i <- m
	return nil
}

func (s *shop) next(from inbox) message.Message {
	s.tb.Helper()
	select {
	case m := <-from:
		return m
	case <-s.ctx.Done():
		s.tb.Fatalf("waiting for a message: %v", context.Cause(s.ctx))
		return message.Message{}
	}
}

// expectInOrder waits for these ids, each at its first attempt.
func (s *shop) expectInOrder(from inbox, ids ...string) {
	s.tb.Helper()
	for _, id := range ids {
		if m := s.next(from); m.ID != id || m.Attempt != 1 {
			s.tb.Fatalf("got %s at attempt %d, want %s at attempt 1", m.ID, m.Attempt, id)
		}
	}
}
