package faults

import (
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// stream publishes without waiting in between, and returns each message's result.
func (r *rig) stream(to message.Publisher, messages ...message.Message) []error {
	errs, receipts := make([]error, len(messages)), make([]message.Receipt, len(messages))
	for i, m := range messages {
		receipts[i], errs[i] = to.PublishAsync(r.ctx, m)
	}
	for i, receipt := range receipts {
		if errs[i] == nil {
			errs[i] = receipt.Wait(r.ctx)
		}
	}
	return errs
}

func TestExactlyTheUnroutableMessagesFailAmongManyCallers(t *testing.T) {
	r := parallelRig(t)
	publisher := r.client.Publisher(rabbit.Route{Queues: []rabbit.Queue{orders}})
	var callers sync.WaitGroup
	for caller := range 64 {
		callers.Go(func() {
			for i := caller; i < 5000; i += 64 {
				// Ids repeat, so that a return cannot be matched by its id alone.
				m, want := message.Message{ID: strconv.Itoa(i % 7), Key: "orders"}, error(nil)
				if i%10 == 0 {
					m.Key, want = "nowhere", message.ErrUnroutable
				}
				if err := publisher.Publish(r.ctx, m); !errors.Is(err, want) {
					t.Errorf("message %d: got %v, want %v", i, err, want)
				}
			}
		})
	}
	callers.Wait()
	r.must(r.Dial(t).AwaitDepth(r.ctx, "orders", 4500))
}

func TestExactlyTheMessagesThatAFullQueueTurnsAwayAreRefused(t *testing.T) {
	r := parallelRig(t)
	full := rabbit.Queue{Name: "full", Type: rabbit.Classic, Args: message.Headers{"x-max-length": 0, "x-overflow": "reject-publish"}}
	publisher := r.client.Publisher(rabbit.Route{Queues: []rabbit.Queue{orders, full}})
	// The nacks overtake the slower acks around them.
	messages := make([]message.Message, 1000)
	for i := range messages {
		messages[i].Key = []string{"orders", "orders", "full"}[i%3]
	}
	for i, err := range r.stream(publisher, messages...) {
		if want := []error{nil, nil, message.ErrRefused}[i%3]; !errors.Is(err, want) {
			t.Fatalf("message %d: got %v, want %v", i, err, want)
		}
	}
}

func TestABadMessageAmongGoodOnesFailsAlone(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 256)
	loop := message.Headers{}
	loop["self"] = loop
	for name, bad := range map[string]struct {
		message.Message
		want error
	}{
		"17 MiB":                  {message.Message{Body: make([]byte, 17<<20)}, message.ErrTooLarge},
		"headers beyond a frame":  {message.Message{Headers: message.Headers{"h": make([]byte, 200<<10)}}, message.ErrTooLarge},
		"somebody else's user id": {message.Message{UserID: "somebody"}, message.ErrRefused},
		"a CC that is no list":    {message.Message{Headers: message.Headers{"CC": 1}}, message.ErrRefused},
		"a long type":             {message.Message{Type: long}, message.ErrInvalid},
		"a long header name":      {message.Message{Headers: message.Headers{"t": map[string]int{long: 1}}}, message.ErrInvalid},
		"a struct in a header":    {message.Message{Headers: message.Headers{"h": struct{}{}}}, message.ErrInvalid},
		"a NaN in a header":       {message.Message{Headers: message.Headers{"h": math.NaN()}}, message.ErrInvalid},
		"headers without end":     {message.Message{Headers: loop}, message.ErrInvalid},
		"a lifetime of a century": {message.Message{Lifetime: 100 * 365 * 24 * time.Hour}, message.ErrInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var messages []message.Message
			for _, id := range numbered(40) {
				messages = append(messages, message.Message{ID: id})
			}
			errs := r.stream(r.client.Publisher(rabbit.ToQueue(orders)), slices.Insert(messages, 20, bad.Message)...)
			wantError(t, errs[20], bad.want)
			r.must(errors.Join(slices.Delete(errs, 20, 21)...))
			if got := distinct(r.drain("orders")); !slices.Equal(got, numbered(40)) {
				t.Errorf("the queue holds %v", got)
			}
		})
	}
}

func TestValuesBeyond32BitsArriveWhole(t *testing.T) {
	r := parallelRig(t)
	const days = 100 * 24 * time.Hour
	sub := r.subscribe(r.client, orders.WithRetries([]time.Duration{days}), 1)
	r.must(r.client.Publisher(rabbit.ToQueue(orders)).Publish(r.ctx, message.Message{
		ID: "1", Lifetime: days, Headers: message.Headers{"int": 1 << 40, "uint": uint(1 << 41), "list": []string{"a"}},
	}))
	d := r.next(sub, "1")
	if m := d.Message(); m.Lifetime != days || m.Headers["int"] != int64(1<<40) || m.Headers["uint"] != int64(1<<41) {
		t.Errorf("got %+v", m)
	}
	r.must(d.Fail(r.ctx, errors.New("later")))
	r.must(r.Dial(t).AwaitDepth(r.ctx, "orders.retry.2400h", 1))
}

func TestUnconfirmedMessagesAreResentInOrder(t *testing.T) {
	r := parallelRig(t)
	proxy := r.proxy()
	publisher := r.connect(proxy.URL(r.Name)).Publisher(rabbit.ToQueue(orders))
	ids := numbered(600)
	r.must(publisher.Publish(r.ctx, message.Message{ID: ids[0]}))
	r.must(proxy.Silence())
	var receipts []message.Receipt
	for i, id := range ids[1:] {
		if i == 300 {
			r.must(proxy.Heal())
		}
		receipt, err := publisher.PublishAsync(r.ctx, message.Message{ID: id})
		r.must(err)
		receipts = append(receipts, receipt)
	}
	for _, receipt := range receipts {
		r.must(receipt.Wait(r.ctx))
	}
	if got := distinct(r.drain("orders")); !slices.Equal(got, ids) {
		t.Errorf("the queue holds %v", got)
	}
}

func TestAMessageThatWasGivenUpUnsentNeverArrives(t *testing.T) {
	r := parallelRig(t)
	proxy := r.proxy()
	proxy.Cut()
	publisher := r.connect(proxy.URL(r.Name)).Publisher(rabbit.ToQueue(orders))
	wantError(t, publisher.Publish(r.briefly(), message.Message{ID: "given up"}), message.ErrNotSent, context.DeadlineExceeded)
	r.must(proxy.Heal())
	r.must(publisher.Publish(r.ctx, message.Message{ID: "wanted"}))
	if got := r.drain("orders"); !slices.Equal(got, []string{"wanted"}) {
		t.Errorf("the queue holds %v", got)
	}
}

// briefly returns a context for a call that cannot succeed.
func (r *rig) briefly() context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, 300*time.Millisecond)
	r.t.Cleanup(cancel)
	return ctx
}

func TestAPublisherHoldsABoundedAmountWhileTheBrokerIsAway(t *testing.T) {
	r := parallelRig(t)
	proxy := r.proxy()
	proxy.Cut()
	for size, most := range map[int]int{10: 2048, 1 << 20: 8} {
		publisher, taken := r.connect(proxy.URL(r.Name)).Publisher(rabbit.ToQueue(orders)), 0
		for body := make([]byte, size); taken <= most; taken++ {
			if _, err := publisher.PublishAsync(r.briefly(), message.Message{Body: body}); err != nil {
				wantError(t, err, message.ErrNotSent)
				break
			}
		}
		if taken == 0 || taken > most {
			t.Errorf("it took %d messages of %d bytes, want at most %d", taken, size, most)
		}
	}
}

func TestADeletedExchangeIsDeclaredAgain(t *testing.T) {
	r := parallelRig(t)
	events := rabbit.Exchange{Name: "events", Kind: rabbit.Fanout}
	publisher := r.client.Publisher(rabbit.Route{Exchange: events, Queues: []rabbit.Queue{orders.BoundTo(events)}})
	r.must(publisher.Publish(r.ctx, message.Message{ID: "before"}))
	r.must(r.Dial(t).Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete("events", false, false) }))
	r.must(publisher.Publish(r.ctx, message.Message{ID: "after"}))
	if got := r.drain("orders"); !slices.Equal(got, []string{"before", "after"}) {
		t.Errorf("the queue holds %v", got)
	}

	foreign := r.client.Publisher(rabbit.Route{Exchange: rabbit.Exchange{Name: "not ours"}})
	wantError(t, foreign.Publish(r.ctx, message.Message{}), message.ErrUnroutable)
}
