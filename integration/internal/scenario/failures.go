package scenario

import (
	"bytes"
	"context"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/program"
)

var failures = []Scenario{
	{Name: "work-queue/a failure is retried after its delays", play: retried},
	{Name: "work-queue/a lasting failure is parked after its last retry", play: parks(3, amqp.Publishing{
		Type: "order.placed", Body: []byte(`{ "order":"x", "item":"tea", "quantity":1, "fail_attempts":99 }`),
	})},
	{Name: "work-queue/an unknown type is retried, then parked", play: parks(3, amqp.Publishing{
		Type: "order.gift-wrapped", Body: []byte(`{}`),
	})},
	{Name: "work-queue/a permanent failure is parked at once", play: parks(1, amqp.Publishing{
		Type: "order.placed", Body: []byte(`{"order":"x","item":"tea","quantity":0}`),
	})},
	{Name: "work-queue/an unreadable body is parked at once", play: parks(1, amqp.Publishing{
		Type: "order.placed", Body: []byte("not JSON \x00\xff"),
	})},
}

func retried(ctx context.Context, e *Env) error {
	receiver := e.serve(ctx, program.SimpleReceive, nil)
	began := time.Now()
	e.account(ctx, e.send(ctx, program.SimpleSend, nil, failing("flaky", 2), program.Order("sound")), receiver)
	e.require(time.Since(began) >= 300*time.Millisecond, "two retries took %v, less than their delays of %s", time.Since(began), retryDelays)
	lines := e.stop(ctx, receiver)
	e.require(len(lines) == 2 && find(lines, "flaky").Attempt == 3 && find(lines, "sound").Attempt == 1,
		"got %v, want one handled at its third attempt and one at its first", lines)
	e.depth(ctx, e.orders()+".parked", 0)
	return e.err
}

// parks returns a scenario in which bad is parked, unchanged, after so many attempts, and the receiver goes on.
func parks(attempts int, bad amqp.Publishing) func(context.Context, *Env) error {
	bad.MessageId, bad.Headers = "bad", amqp.Table{"tenant": "acme"}
	return func(ctx context.Context, e *Env) error {
		receiver := e.serve(ctx, program.SimpleReceive, nil)
		e.publish(ctx, "", e.orders(), bad)
		m := e.takeOne(ctx, e.orders()+".parked")
		e.require(m.MessageId == bad.MessageId && m.Type == bad.Type && bytes.Equal(m.Body, bad.Body) && m.Headers["tenant"] == "acme",
			"it was parked with id %q, type %q, body %q and headers %v", m.MessageId, m.Type, m.Body, m.Headers)
		reason, _ := m.Headers["parked-reason"].(string)
		e.require(reason != "", "it was parked with no reason: %v", m.Headers)
		attempt, counted := m.Headers["attempt"]
		if !counted {
			attempt = 1
		}
		e.require(fmt.Sprint(attempt) == fmt.Sprint(attempts), "it was parked at attempt %v, want %d", attempt, attempts)

		good := program.Order("good")
		e.account(ctx, e.send(ctx, program.SimpleSend, nil, good), receiver)
		e.sameIDs("the receiver handled", e.stop(ctx, receiver), []program.Input{good})
		e.depth(ctx, e.orders(), 0)
		return e.err
	}
}
