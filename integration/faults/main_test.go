// Package faults proves the promises of docs/guarantees.md by breaking things. Tests that stop or
// alarm the broker run one at a time; the others share it, each in its own vhost.
package faults

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

func TestMain(m *testing.M) {
	// The size is the default from 4.0 on, so that 3.13 refuses the same messages.
	testenv.Main(m, brokertest.Options{TLS: true, Config: "max_message_size = 16777216"})
}

var orders = rabbit.Queue{Name: "orders"}

// rig is one test's vhost, with a client.
type rig struct {
	*testenv.Vhost
	t      *testing.T
	ctx    context.Context
	client *rabbit.Client
}

func newRig(t *testing.T) *rig {
	r := &rig{Vhost: testenv.NewVhost(t), t: t, ctx: testenv.Context(t)}
	r.client = r.connect(r.URL)
	return r
}

func parallelRig(t *testing.T) *rig {
	t.Parallel()
	return newRig(t)
}

func (r *rig) must(err error) {
	r.t.Helper()
	testenv.Must(r.t, err)
}

func (r *rig) connect(url string) *rabbit.Client {
	client := rabbit.New(rabbit.Config{URL: url})
	r.t.Cleanup(func() { client.Close() })
	return client
}

// proxy returns a network that can fail, to the first node.
func (r *rig) proxy() *brokertest.Proxy {
	proxy, err := brokertest.NewProxy(r.Broker.Node(0).Addr())
	r.must(err)
	r.t.Cleanup(proxy.Close)
	return proxy
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	r.must(wait.For(r.ctx, what, func() (bool, error) { return done(), nil }))
}

// subscribe returns once the subscription is consuming.
func (r *rig) subscribe(client *rabbit.Client, queue rabbit.Queue, prefetch rabbit.Prefetch) *rabbit.Subscription {
	r.t.Helper()
	sub := client.Subscribe(queue, prefetch)
	r.await("the subscription", func() bool { return client.Ready() == nil })
	return sub
}

// publish stores an empty message with each id in orders.
func (r *rig) publish(ids ...string) {
	r.t.Helper()
	publisher := r.client.Publisher(rabbit.ToQueue(orders))
	defer publisher.Close()
	for _, id := range ids {
		r.must(publisher.Publish(r.ctx, message.Message{ID: id}))
	}
}

// next fails unless the next delivery has this id.
func (r *rig) next(sub message.Subscription, id string) message.Delivery {
	r.t.Helper()
	d, err := sub.Next(r.ctx)
	r.must(err)
	if got := d.Message().ID; got != id {
		r.t.Fatalf("got message %q, want %q", got, id)
	}
	return d
}

// drain empties a queue, and returns the ids that were in it, in order.
func (r *rig) drain(queue string) []string {
	r.t.Helper()
	conn := r.Dial(r.t)
	defer conn.Close()
	deliveries, err := conn.Drain(queue)
	r.must(err)
	var ids []string
	for _, d := range deliveries {
		ids = append(ids, d.MessageId)
	}
	return ids
}

// fails expects a program to end with this status, having said all of these things.
func (r *rig) fails(p *program.Process, status int, says ...string) {
	r.t.Helper()
	r.must(p.Wait(r.ctx, status))
	for _, text := range says {
		if !strings.Contains(p.Log(), text) {
			r.t.Errorf("the log does not say %q:\n%s", text, p.Log())
		}
	}
}

// wantError fails unless err is every one of kinds.
func wantError(t *testing.T, err error, kinds ...error) {
	t.Helper()
	for _, kind := range kinds {
		if !errors.Is(err, kind) {
			t.Errorf("got error %v, want %q", err, kind)
		}
	}
}

func numbered(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

// distinct drops repeats, and keeps the order of first arrival.
func distinct(ids []string) []string {
	seen := map[string]bool{}
	var first []string
	for _, id := range ids {
		if !seen[id] {
			seen[id], first = true, append(first, id)
		}
	}
	return first
}
