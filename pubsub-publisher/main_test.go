package main

import (
	"io"
	"testing"
	"time"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/sample"
)

// The in-memory broker stands in for RabbitMQ, so this needs nothing running.
func TestEveryGroupGetsEveryEventWithItsTypeAsItsKey(t *testing.T) {
	var broker memory.Broker
	groups := []string{"events.billing", "events.shipping"}
	for _, group := range groups {
		broker.Bind(group, "events")
	}

	lines, err := jsonl.Open(nil, sample.Orders()...)
	if err != nil {
		t.Fatal(err)
	}
	cfg := config{Sending: jsonl.Sending{Timeout: time.Minute}}
	if err := cfg.Send(t.Context(), lines, broker.Broadcaster("events"), jsonl.NewOutput(io.Discard)); err != nil {
		t.Fatal(err)
	}

	for _, group := range groups {
		if got := broker.Messages(group); len(got) != len(sample.Orders()) || got[0].Key != "order.placed" {
			t.Errorf("%s got %+v", group, got)
		}
	}
}
