package main

import (
	"strings"
	"testing"
	"testing/synctest"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

// The in-memory broker stands in for RabbitMQ, so this needs nothing running.
func TestOnlySubscribedTypesAreHandledAndTheRestAreSkipped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broker memory.Broker
		broker.Bind("events.billing", "events")
		var out strings.Builder
		mux := handlers(jsonl.NewOutput(&out))
		go func() { _ = message.Serve(t.Context(), broker.Subscribe("events.billing"), mux, 1) }()

		handles := func(event message.Body) bool {
			out.Reset()
			m, err := message.New(event)
			if err != nil {
				t.Fatal(err)
			}
			if err := broker.Broadcaster("events").Publish(t.Context(), m); err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			return strings.Contains(out.String(), m.ID)
		}

		if !handles(sample.OrderPlaced{Quantity: 1}) || !handles(sample.OrderCancelled{}) || handles(sample.QuoteRequest{}) {
			t.Error("it should handle both kinds of order, and nothing else")
		}
		mux.Remove("order.cancelled")
		if handles(sample.OrderCancelled{}) {
			t.Error("it handled a type after unsubscribing")
		}
		if parked := broker.Messages("events.billing.parked"); len(parked) > 0 {
			t.Errorf("parked %+v", parked)
		}
	})
}
