package stream

import (
	"context"
	"slices"

	"github.com/ThreeDotsLabs/watermill"
	wamqp "github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/bench/internal/measure"
)

// Watermill is its durable configuration, read without the Router and its cost.
//
// A Publish holds a channel until its confirm comes, so the window is the number of senders, and pool=1 keeps a channel
// open for each. With batch, a Publish is instead one transaction of so many messages: its commit says that all are
// stored, as their confirms would, but a caller must have the batch in hand. A subscription hands out one message at a
// time and acknowledges each alone, so consumers opens several, each with its own prefetch.
//
// It cannot give one of Warren's guarantees: it does not listen for returns, so an unroutable message counts as sent.
func Watermill(ctx context.Context, job *Job) (Send, error) {
	config := watermillConfig(job)
	for _, r := range job.receivers {
		if err := watermillReceive(ctx, config, r); err != nil {
			return nil, err
		}
	}
	config.Exchange.GenerateName = wamqp.GenerateExchangeNameConstant(job.exchange)
	publisher, err := wamqp.NewPublisher(config, watermill.NopLogger{})
	if err != nil {
		return nil, err
	}
	job.Defer(publisher.Close)

	return func(ids []string) error {
		batches := slices.Collect(slices.Chunk(ids, max(job.Settings["batch"], 1)))
		return measure.Share(job.Settings["senders"], batches, func(_ int, batch []string) error {
			orders := make([]*message.Message, len(batch))
			for i, id := range batch {
				orders[i] = message.NewMessage(id, job.body)
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return publisher.Publish(job.key, orders...)
		})
	}, nil
}

func watermillConfig(job *Job) wamqp.Config {
	config := wamqp.NewDurableQueueConfig(job.URL)
	config.Queue.Arguments = amqp.Table{amqp.QueueTypeArg: string(job.QueueType)}
	config.Exchange.Type, config.Exchange.Durable = amqp.ExchangeFanout, true
	config.Publish.Transactional = job.Settings["batch"] > 0
	config.Publish.ConfirmDelivery = !config.Publish.Transactional
	config.Publish.ChannelPoolSize = job.Settings["pool"] * job.Settings["senders"]
	if prefetch, ok := job.Settings["prefetch"]; ok {
		config.Consume.Qos.PrefetchCount = prefetch
	}
	return config
}

func watermillReceive(ctx context.Context, config wamqp.Config, r receiver) error {
	subscriber, err := wamqp.NewSubscriber(config, watermill.NopLogger{})
	if err != nil {
		return err
	}
	r.job.Defer(subscriber.Close)
	for range max(r.job.Settings["consumers"], 1) {
		orders, err := subscriber.Subscribe(ctx, r.queue)
		if err != nil {
			return err
		}
		r.job.Go(func() error {
			for m := range orders {
				r.handle(m.UUID, m.Payload)
				m.Ack()
			}
			return nil
		})
	}
	return nil
}
