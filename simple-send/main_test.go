package main

import (
	"strings"
	"testing"
	"time"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/service"
)

// The in-memory broker stands in for RabbitMQ, so this needs nothing running.
func TestGoodLinesAreQueuedWithTheSettingsAndABadOneIsReported(t *testing.T) {
	t.Setenv("HEADERS", "tenant:acme")
	t.Setenv("LIFETIME", "1h")
	var cfg config
	if err := service.Load(&cfg); err != nil {
		t.Fatal(err)
	}
	var broker memory.Broker
	broker.Declare(cfg.Queue)

	var out strings.Builder
	lines := jsonl.NewInput(strings.NewReader("not JSON\n" + `{"id":"1","type":"order.placed","body":{"quantity":1}}`))
	if err := cfg.Send(t.Context(), lines, broker.Publisher(cfg.Queue), jsonl.NewOutput(&out)); err == nil {
		t.Error("the bad line was not reported")
	}

	queued := broker.Messages(cfg.Queue)
	if len(queued) != 1 || queued[0].Headers["tenant"] != "acme" || queued[0].Lifetime != time.Hour {
		t.Errorf("queued %+v", queued)
	}
	if want := `{"id":"1","type":"order.placed"}` + "\n"; out.String() != want {
		t.Errorf("printed %q, want %q", out.String(), want)
	}
}
