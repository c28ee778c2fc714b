package extras_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/extras/poll"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
)

func TestManySlicesReturnNothingToTheQueue(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ids, got := s.stock(150), newInbox()
	stop := s.serve(poll.Slices(s.client.Poll(orders), poll.Settings{Batch: 2, Interval: time.Millisecond}), got, 1)
	for _, id := range ids {
		m := s.next(got)
		if returns, _ := m.Headers.Int("x-delivery-count"); m.ID != id || returns > 0 {
			t.Fatalf("got %s after %d returns, want %s after none", m.ID, returns, id)
		}
	}
	stop()
	s.expectIn("orders")
	s.expectIn("orders.parked")
}

func TestAPausedPollerLeavesTheRestToOthers(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ids, polled, others := s.stock(10), newInbox(), newInbox()
	s.serve(poll.Slices(s.client.Poll(orders), poll.Settings{Batch: 3, Interval: time.Hour}), polled, 8)
	s.await("a slice", func() bool { return len(polled) >= 3 })
	s.serve(s.client.Subscribe(orders, 32), others, 1)
	s.expectInOrder(others, ids[3:]...)
}

func TestAPollerRetriesParksAndRecovers(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	got := newInbox()
	s.publish(order("bad"))
	queue := orders.WithRetries([]time.Duration{time.Millisecond})
	s.serve(poll.Slices(s.client.Poll(queue), poll.Settings{Interval: 5 * time.Millisecond}),
		message.HandlerFunc(func(ctx context.Context, m message.Message) error {
			if m.ID == "bad" {
				return errors.New("no tea")
			}
			return got.Handle(ctx, m)
		}), 1)
	parked, err := s.bare.Take(s.ctx, s.declared("orders.parked"), 1)
	must(t, err)
	if attempt := parked[0].Headers[message.HeaderAttempt]; attempt != int32(2) {
		t.Errorf("parked at attempt %v, want 2", attempt)
	}

	must(t, s.bare.Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete("orders", false, false, false)
		return err
	}))
	must(t, s.bare.Publish(s.ctx, "", s.declared("orders"), amqp.Publishing{MessageId: "after the deletion"}))
	s.expectInOrder(got, "after the deletion")
}

func TestAPollerParksWhatKeepsKillingItsWorker(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.publish(order("killer"), order("next"))
	for range 10 { // a channel that closes with a message unsettled is all that the broker sees of a crash
		must(t, s.bare.Do(func(ch *amqp.Channel) error {
			_, _, err := ch.Get("orders", false)
			return err
		}))
		must(t, s.bare.AwaitDepth(s.ctx, "orders", 2))
	}
	got := newInbox()
	s.serve(poll.Slices(s.client.Poll(orders), poll.Settings{}), got, 1)
	s.expectInOrder(got, "next")
	if id, reason := s.parked(); id != "killer" || !strings.Contains(reason, "killing") {
		t.Errorf("parked %s: %s", id, reason)
	}
}

func TestAQueueThatCannotBePolledSaysSo(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	single := rabbit.Queue{Name: "single", Args: message.Headers{"x-single-active-consumer": true}}
	if _, err := s.client.Poll(single).Take(s.ctx); !errors.Is(err, message.ErrMisconfigured) {
		t.Errorf("got %v", err)
	}
}

func TestReceiveTakesOneMessageOfItsType(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.publish(message.Message{ID: "garbled", Type: "order.placed", Body: []byte("{")}, order("first"), order("second"))
	receive := func(source message.Poller, want sample.Reference) message.Delivery {
		body, delivery, err := poll.Receive[sample.OrderPlaced](s.ctx, source, time.Minute)
		if err != nil || body.Order != want {
			t.Fatalf("got %+v and %v, want %s", body, err, want)
		}
		return delivery
	}

	abandoned := s.client.Poll(orders)
	receive(abandoned, "first")
	must(t, s.bare.AwaitDepth(s.ctx, "orders", 1))
	must(t, abandoned.Close())
	must(t, s.bare.AwaitDepth(s.ctx, "orders", 2))
	if id, _ := s.parked(); id != "garbled" {
		t.Errorf("parked %s", id)
	}

	source := s.client.Poll(orders)
	receive(source, "first").Ack()
	receive(source, "second").Ack()
	if _, _, err := poll.Receive[sample.OrderPlaced](s.ctx, source, 50*time.Millisecond); !errors.Is(err, poll.ErrTimeout) {
		t.Errorf("from an empty queue: got %v", err)
	}
	s.publish(order("late"))
	receive(source, "late").Ack()
	must(t, source.Close())
	s.expectIn("orders")
}

// BenchmarkConsume empties a quorum queue with eight workers that do nothing.
func BenchmarkConsume(b *testing.B) {
	for name, subscribe := range map[string]func(*shop) message.Subscription{
		"prefetch 32": func(s *shop) message.Subscription { return s.client.Subscribe(orders, 32) },
		"prefetch 8":  func(s *shop) message.Subscription { return s.client.Subscribe(orders, 8) },
		"prefetch 1":  func(s *shop) message.Subscription { return s.client.Subscribe(orders, 1) },
		"polling": func(s *shop) message.Subscription {
			return poll.Slices(s.client.Poll(orders), poll.Settings{Batch: 100, Interval: time.Nanosecond})
		},
	} {
		b.Run(name, func(b *testing.B) {
			s, got := newShop(b), newInbox()
			s.stock(b.N + 1)
			s.serve(subscribe(s), got, 8)
			s.next(got)
			b.ResetTimer()
			for range b.N {
				s.next(got)
			}
			b.StopTimer()
		})
	}
}
