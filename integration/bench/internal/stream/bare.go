package stream

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/bench/internal/bare"
	"example.com/warren/integration/bench/internal/measure"
)

// Bare is amqp091-go with one goroutine on each side. It keeps window messages unconfirmed, holds prefetch
// unacknowledged, and acknowledges acks at a time. With all three at 1 it is the style of the official tutorials, plus
// confirms; with deep ones and coalesce=1 it is the ceiling.
func Bare(ctx context.Context, job *Job) (Send, error) {
	for _, r := range job.receivers {
		ch, err := bare.Open(job.Trial)
		if err != nil {
			return nil, err
		}
		err = bare.Consume(job.Trial, ch, r.queue, job.Settings["prefetch"], job.Settings["acks"], func(d *amqp.Delivery) error {
			r.handle(d.MessageId, d.Body)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}

	publisher, err := bare.OpenPublisher(job.Trial)
	start := func(id string) (*amqp.DeferredConfirmation, error) {
		return publisher.Start(job.exchange, job.key, bare.Envelope(id, OrderType, job.body))
	}
	return func(ids []string) error {
		return measure.Windowed(job.Settings["window"], ids, start,
			func(c *amqp.DeferredConfirmation) error { return bare.Confirmed(ctx, c) })
	}, err
}
