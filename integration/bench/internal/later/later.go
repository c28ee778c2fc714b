// Package later is the scheduler's row: many messages taken in, and then all due at once.
//
// Each contestant has a fresh database on the same PostgreSQL, has a message committed there before it counts as taken
// in, and publishes it persistently and with a confirm to a quorum queue, which the same bare consumer drains.
package later

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/bench/internal/bare"
	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/stream"
	"example.com/warren/integration/internal/wait"
	"example.com/warren/shared/rabbit"
)

const queue = "orders"

// Phases names what Work times.
var Phases = []string{"taking in", "firing"}

var body = stream.Order(256)

// Driver starts a scheduler on a database, and returns the way to give it messages.
type Driver func(ctx context.Context, t *measure.Trial, databaseURL string) (Add, error)

// Add schedules a message for each id, and returns once all are committed.
type Add func(ids []string, due time.Time) error

// Work times the intake, and then the firing from the due time until the last message has arrived. The due time
// comes at least notice after the intake.
func (d *Database) Work(driver Driver, notice time.Duration) measure.Work {
	return func(ctx context.Context, t *measure.Trial) error {
		url, err := d.fresh(ctx, t)
		if err != nil {
			return err
		}
		add, err := driver(ctx, t, url)
		if err != nil {
			return err
		}
		warm := measure.WarmUp(t.Count)
		ids, arrivals := measure.IDs(warm+t.Count), measure.NewArrivals(warm+t.Count)
		var due atomic.Pointer[time.Time]
		if err := drain(t, ids[warm], &due, arrivals); err != nil {
			return err
		}

		// The due time goes in with the first message, so it rests on the pace of the warm-up.
		start := time.Now()
		if err := add(ids[:warm], start); err != nil {
			return err
		}
		expected := time.Since(start) * time.Duration(t.Count) / time.Duration(warm)
		if err := arrivals.Await(ctx, warm); err != nil {
			return err
		}
		at := time.Now().Add(expected*3/2 + notice + 2*time.Second).Truncate(time.Millisecond)
		due.Store(&at)

		if err := t.Time(t.Count, func() error { return add(ids[warm:], at) }); err != nil {
			return err
		}
		if left := time.Until(at); left < notice {
			return fmt.Errorf("the intake fell %s too far behind the pace of its warm-up: is the machine busy?", notice-left)
		}
		if err := wait.Sleep(ctx, time.Until(at)); err != nil {
			return err
		}
		return t.TimeNow(t.Count, func() error { return arrivals.Await(ctx, len(ids)) })
	}
}

// drain checks off what is delivered. A message from firstTimed on fails the trial if it is early.
func drain(t *measure.Trial, firstTimed string, due *atomic.Pointer[time.Time], arrivals *measure.Arrivals) error {
	ch, err := bare.Open(t)
	if err != nil {
		return err
	}
	if err := bare.Declare(ch, queue, string(rabbit.Quorum)); err != nil {
		return err
	}
	const prefetch, acks = 1024, 256
	return bare.Consume(t, ch, queue, prefetch, acks, func(d *amqp.Delivery) error {
		if d.MessageId >= firstTimed && time.Now().Before(*due.Load()) {
			return fmt.Errorf("message %s came early", d.MessageId)
		}
		return arrivals.Mark(d.MessageId)
	})
}
