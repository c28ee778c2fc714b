package extras_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/warren/shared/extras/gate"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// More than a quorum queue's default delivery limit of 20.
const flaps = 40

func (s *shop) subscribe(prefetch int) message.Subscription {
	return s.client.Subscribe(orders, rabbit.Prefetch(prefetch))
}

// health is a check that a test can fail.
type health struct{ down atomic.Bool }

func (h *health) check(context.Context) error {
	if h.down.Load() {
		return errors.New("the database is down")
	}
	return nil
}

func TestManyDisablesKeepTheOrder(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	ids, got := s.stock(flaps+1), newInbox()
	consumer := &gate.Consumer{Subscribe: s.subscribe}
	consumer.Handler = message.HandlerFunc(func(ctx context.Context, m message.Message) error {
		consumer.Disable()
		return got.Handle(ctx, m)
	})
	stop := s.background(consumer.Run)
	for i, id := range ids {
		s.expectInOrder(got, id)
		s.awaitConsumers(0)
		must(t, s.bare.AwaitDepth(s.ctx, "orders", flaps-i))
		if err := consumer.Ready(); !errors.Is(err, gate.ErrDisabled) {
			t.Fatalf("Ready returned %v", err)
		}
		consumer.Enable()
	}
	stop()
	s.expectIn("orders.parked")
}

// The queue has no retries, so one attempt used would park a message.
func TestOutagesUnderAHandlerUseNoAttempt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ messages, outagesEach int }{
		"one under each message keeps the order": {flaps, 1},
		"many under one message do not drop it":  {1, flaps},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newShop(t)
			ids, got := s.stock(c.messages), newInbox()
			var database health
			var calls atomic.Int32
			consumer := &gate.Consumer{Subscribe: s.subscribe, Check: database.check, Every: time.Millisecond}
			consumer.Handler = message.HandlerFunc(func(ctx context.Context, m message.Message) error {
				if int(calls.Add(1))%(c.outagesEach+1) != 0 {
					database.down.Store(true)
					return errors.New("cannot save it")
				}
				return got.Handle(ctx, m)
			})
			stop := s.background(consumer.Run)
			for range c.messages * c.outagesEach {
				s.await("an outage", func() bool { return database.down.Load() && consumer.Ready() != nil })
				s.awaitConsumers(0)
				database.down.Store(false)
			}
			s.expectInOrder(got, ids...)
			stop()
			s.expectIn("orders")
			s.expectIn("orders.parked")
		})
	}
}

func TestAnUnhealthyConsumerLeavesItsMessagesToOthersAndReturns(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	var database health
	mine, theirs := newInbox(), newInbox()
	consumer := &gate.Consumer{Subscribe: s.subscribe, Handler: mine, Check: database.check, Every: 5 * time.Millisecond}
	s.background(consumer.Run)
	s.awaitConsumers(1)

	database.down.Store(true)
	s.awaitConsumers(0)
	if err := consumer.Ready(); err == nil || !strings.Contains(err.Error(), "the database is down") {
		t.Errorf("Ready returned %v", err)
	}
	stopTheirs := s.serve(s.subscribe(1), theirs, 1)
	s.expectInOrder(theirs, s.stock(20)...)
	stopTheirs()

	s.publish(order("afterwards"))
	database.down.Store(false)
	s.expectInOrder(mine, "afterwards")
	must(t, errors.Join(consumer.Ready(), s.client.Ready()))
}

func TestAFailureInGoodHealthIsAFailure(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	s.publish(order("bad"))
	failing := message.HandlerFunc(func(context.Context, message.Message) error { return errors.New("no tea") })
	s.background((&gate.Consumer{Subscribe: s.subscribe, Handler: failing, Check: new(health).check}).Run)
	if id, reason := s.parked(); id != "bad" || reason != "no tea" {
		t.Errorf("parked %s: %s", id, reason)
	}
}
