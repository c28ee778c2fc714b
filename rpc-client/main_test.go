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
	"example.com/warren/shared/rpc"
	"example.com/warren/shared/sample"
)

// The in-memory broker stands in for RabbitMQ, and inside synctest the timeout takes no time.
func TestAnswersArePrintedAsTheyComeWithTheirRequestsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var broker memory.Broker
		server, requests := rpc.NewServer(broker.Replies()), broker.Subscribe("rpc_queue")
		rpc.Handle(server, func(ctx context.Context, m message.Message, request sample.QuoteRequest) (message.Body, error) {
			return sample.QuoteOffered{TotalCents: 7}, request.Work(ctx, m)
		})
		go func() { _ = message.Serve(t.Context(), requests, server, 3) }()

		lines := jsonl.NewInput(strings.NewReader(`{"id":"slow","type":"quote.request","body":{"work_ms":60000}}
			{"id":"quick","type":"quote.request","body":{"work_ms":10}}
			{"id":"odd","type":"other","body":{}}`))
		var out strings.Builder
		cfg := config{Sending: jsonl.Sending{Timeout: time.Second}, Calls: 3}
		if err := ask(t.Context(), cfg, lines, broker.Caller("rpc_queue"), jsonl.NewOutput(&out)); err == nil {
			t.Error("two calls failed, but the run did not")
		}

		printed := strings.Split(out.String(), "\n")
		for i, want := range []string{
			`{"id":"odd","error":{"code":"unknown_type"`,
			`{"id":"quick","type":"quote.offered","body":{"total_cents":7`,
			`{"id":"slow","error":{"code":"timeout"`,
		} {
			if !strings.HasPrefix(printed[i], want) {
				t.Errorf("line %d is %s, want %s", i+1, printed[i], want)
			}
		}
	})
}
