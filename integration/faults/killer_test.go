package faults

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/warren/integration/internal/ledger"
	"example.com/warren/shared/message"
)

// The killer cuts its worker's connections, which to the broker is what a crash looks like. No
// neighbour finishes while it is about to, so unless they are kept apart all return together for ever.
func TestAMessageThatKillsItsWorkerIsParkedAndItsNeighboursAreNot(t *testing.T) {
	r := parallelRig(t)
	ids := slices.Insert(numbered(20), 3, "killer")
	r.publish(ids...)
	book := ledger.New()
	for _, id := range ids {
		book.Confirm(id)
	}

	proxy, conn := r.proxy(), r.Dial(t)
	lives := 0
	for ; book.Tally().Lost > 0 && lives < 20; lives++ {
		r.must(proxy.Heal())
		client := r.connect(proxy.URL(r.Name))
		life, die := context.WithCancel(message.WithGrace(r.ctx, 0))
		early := lives < 3
		var serving sync.WaitGroup
		serving.Go(func() {
			_ = message.Serve(life, client.Subscribe(orders, 32), message.HandlerFunc(func(ctx context.Context, m message.Message) error {
				if m.ID == "killer" {
					proxy.Cut()
					die()
				}
				if returns, _ := m.Headers.Int("x-delivery-count"); m.ID == "killer" || returns < 3 && early {
					<-ctx.Done()
					return ctx.Err()
				}
				book.Handle(m.ID)
				return nil
			}), 8)
		})
		r.await("a death or the end", func() bool {
			parked, _ := conn.Drain("orders.parked") // the queue is not there at first
			for _, d := range parked {
				if reason, _ := d.Headers["parked-reason"].(string); d.MessageId != "killer" || !strings.Contains(reason, "killing its worker") {
					t.Errorf("parked %s: %s", d.MessageId, reason)
				}
				book.Park(d.MessageId)
			}
			return life.Err() != nil || book.Tally().Lost == 0
		})
		die()
		serving.Wait()
		r.must(client.Close())
	}
	if tally := book.Tally(); tally.Parked != 1 || tally.Handled != 20 {
		t.Errorf("after %d lives: %s", lives, tally)
	}
}

func TestNoNumberOfCleanStopsParksOrDropsAMessage(t *testing.T) {
	r := parallelRig(t)
	ids := numbered(5)
	r.publish(ids...)
	for range 30 { // the broker's own limit is 20
		sub := r.client.Subscribe(orders, 32)
		if _, err := sub.Next(r.ctx); err != nil {
			t.Fatal(err)
		}
		r.must(sub.Close())
	}
	conn := r.Dial(t)
	r.must(errors.Join(conn.AwaitDepth(r.ctx, "orders.parked", 0), conn.AwaitDepth(r.ctx, "orders", len(ids))))
	if got := slices.Sorted(slices.Values(r.drain("orders"))); !slices.Equal(got, ids) {
		t.Errorf("the queue holds %v", got)
	}
}
