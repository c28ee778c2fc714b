package main

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

// The in-memory broker stands in for RabbitMQ, and inside synctest an hour takes no time.
func TestAnOrderIsHandledRetriedOrParked(t *testing.T) {
	for name, test := range map[string]struct {
		order   message.Body
		printed string
		parked  int
	}{
		"placed":       {sample.OrderPlaced{Order: "A-1", Item: "tea", Quantity: 2}, `"attempt":1,"body":{"order":"A-1","item":"tea","quantity":2}`, 0},
		"cancelled":    {sample.OrderCancelled{Order: "A-1"}, `"type":"order.cancelled"`, 0},
		"fails twice":  {sample.OrderPlaced{Quantity: 1, Experiment: sample.Experiment{FailAttempts: 2}}, `"attempt":3`, 0},
		"fails thrice": {sample.OrderPlaced{Quantity: 1, Experiment: sample.Experiment{FailAttempts: 3}}, "", 1},
		"no quantity":  {sample.OrderPlaced{}, "", 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var broker memory.Broker
			broker.Declare("orders", time.Second, time.Minute)
			m, err := message.New(test.order)
			if err != nil {
				t.Fatal(err)
			}
			if err := broker.Publisher("orders").Publish(t.Context(), m); err != nil {
				t.Fatal(err)
			}

			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			var out strings.Builder
			if err := message.Serve(ctx, broker.Subscribe("orders"), handlers(jsonl.NewOutput(&out)), 1); err != nil {
				t.Fatal(err)
			}

			parked := len(broker.Messages("orders.parked"))
			if !strings.Contains(out.String(), test.printed) || parked != test.parked || strings.Count(out.String(), "\n")+parked != 1 {
				t.Errorf("%s: printed %q and parked %d", name, out.String(), parked)
			}
		})
	}
}
