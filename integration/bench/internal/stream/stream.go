// Package stream is the one-way rows: a publisher, and the receivers of a work queue or a fanout.
//
// Every contestant sends the same body, persistently, to the same durable queues, learns that each message is stored,
// runs the same handler, and acknowledges after it. Publishers and receivers have separate connections.
package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/bench/internal/bare"
	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
)

// OrderType is the type of the messages.
var OrderType = sample.OrderPlaced{}.MessageType()

// Order returns an order in JSON that is size bytes long.
func Order(size int) []byte {
	const before, after = `{"order":"A-1","item":"`, `","quantity":1}`
	return []byte(before + strings.Repeat("x", size-len(before)-len(after)) + after)
}

// Shape is what is sent, and through what.
type Shape struct {
	QueueType   rabbit.QueueType
	Size        int  // of a body, in bytes
	Subscribers int  // each with a queue on a fanout exchange; zero for a work queue
	Decode      bool // the handler decodes the body, as the programs' do
}

// Driver connects a library to a job's queues, starts its receivers, and returns its way to send.
type Driver func(ctx context.Context, job *Job) (Send, error)

// Send publishes a message for each id, and returns once all of them are stored.
type Send func(ids []string) error

// Job is a trial whose queues are declared.
type Job struct {
	*measure.Trial
	Shape
	exchange, key string
	body          []byte
	receivers     []receiver
}

// receiver is one queue, and what has come from it.
type receiver struct {
	job      *Job
	queue    string
	arrivals *measure.Arrivals
}

// handle is every contestant's handler. It fails the trial itself, so that no library retries.
func (r receiver) handle(id string, body []byte) {
	if len(body) != r.job.Size {
		r.job.Check(fmt.Errorf("message %s arrived with %d bytes of its %d", id, len(body), r.job.Size))
	}
	if r.job.Decode {
		r.job.Check(json.Unmarshal(body, new(sample.OrderPlaced)))
	}
	r.job.Check(r.arrivals.Mark(id))
}

// Throughput times a stream from its first publish until every message is both confirmed and handled.
func (s Shape) Throughput(driver Driver) measure.Work {
	return func(ctx context.Context, t *measure.Trial) error {
		ids, pass, err := s.start(ctx, t, driver)
		if err != nil {
			return err
		}
		return t.Time(len(ids), func() error { return pass(ids) })
	}
}

// Latency times each message until it is both confirmed and handled, and only then sends the next.
func (s Shape) Latency(driver Driver) measure.Work {
	return func(ctx context.Context, t *measure.Trial) error {
		ids, pass, err := s.start(ctx, t, driver)
		if err != nil {
			return err
		}
		return t.TimeEach(len(ids), func(i int) error { return pass(ids[i : i+1]) })
	}
}

// start warms a driver up. It returns the ids that are left to send, and a Send that also waits for the receivers.
func (s Shape) start(ctx context.Context, t *measure.Trial, driver Driver) ([]string, Send, error) {
	warm := measure.WarmUp(t.Count)
	ids := measure.IDs(warm + t.Count)
	job := &Job{Trial: t, Shape: s, body: Order(s.Size)}
	if err := job.declare(len(ids)); err != nil {
		return nil, nil, fmt.Errorf("declaring the queues: %w", err)
	}
	send, err := driver(ctx, job)
	if err != nil {
		return nil, nil, err
	}
	sent := 0
	pass := func(ids []string) error {
		if err := send(ids); err != nil {
			return err
		}
		sent += len(ids)
		for _, r := range job.receivers {
			if err := r.arrivals.Await(ctx, sent); err != nil {
				return fmt.Errorf("queue %s: %w", r.queue, err)
			}
		}
		return nil
	}
	return ids[warm:], pass, pass(ids[:warm])
}

func (j *Job) declare(messages int) error {
	ch, err := bare.Open(j.Trial)
	if err != nil {
		return err
	}
	add := func(queue string) error {
		j.receivers = append(j.receivers, receiver{j, queue, measure.NewArrivals(messages)})
		return bare.Declare(ch, queue, string(j.QueueType))
	}
	if j.Subscribers == 0 {
		j.key = "orders"
		return add(j.key)
	}
	j.exchange = "events"
	const durable, autoDelete, internal, noWait = true, false, false, false
	if err := ch.ExchangeDeclare(j.exchange, amqp.ExchangeFanout, durable, autoDelete, internal, noWait, nil); err != nil {
		return err
	}
	for i := range j.Subscribers {
		queue := fmt.Sprintf("events.%d", i)
		if err := add(queue); err != nil {
			return err
		}
		if err := ch.QueueBind(queue, "", j.exchange, noWait, nil); err != nil {
			return err
		}
	}
	return nil
}
