package stream

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"gocloud.dev/pubsub"
	"gocloud.dev/pubsub/rabbitpubsub"

	"example.com/warren/integration/bench/internal/bare"
	"example.com/warren/integration/bench/internal/measure"
)

// The metadata that holds a message's id and its routing key.
const (
	idName  = "id"
	keyName = "key"
)

// GoCDK is Go CDK's rabbitpubsub, which always publishes with confirms and as mandatory. Its messages are transient, so
// here each is made persistent through BeforeSend.
//
// A topic gathers the calls of its senders into a batch, and awaits one batch's confirms before it writes the next, so
// topics opens several to keep the broker busy. A subscription holds its lock for up to 50 ms while it fills a batch, and
// sends no acks meanwhile, so a small prefetch stalls it; without the setting it has no limit. consumers opens several.
//
// It cannot give two of Warren's guarantees: it does not reconnect, and with no prefetch its memory is unbounded.
func GoCDK(ctx context.Context, job *Job) (Send, error) {
	for _, r := range job.receivers {
		if err := goCDKReceive(ctx, r); err != nil {
			return nil, err
		}
	}
	conn, err := bare.Dial(job.Trial)
	if err != nil {
		return nil, err
	}
	topics := make([]*pubsub.Topic, max(job.Settings["topics"], 1))
	for i := range topics {
		topics[i] = rabbitpubsub.OpenTopic(conn, job.exchange, &rabbitpubsub.TopicOptions{KeyName: keyName})
		job.Defer(shutDown(topics[i].Shutdown))
	}
	return func(ids []string) error {
		return measure.Share(job.Settings["senders"], ids, func(sender int, id string) error {
			order := &pubsub.Message{Body: job.body, Metadata: map[string]string{idName: id, keyName: job.key}, BeforeSend: persist}
			return topics[sender%len(topics)].Send(ctx, order)
		})
	}, nil
}

func persist(as func(any) bool) error {
	var publishing *amqp.Publishing
	if !as(&publishing) {
		return errors.New("Go CDK gave no access to the message, so it cannot be made persistent")
	}
	publishing.DeliveryMode = amqp.Persistent
	return nil
}

func goCDKReceive(ctx context.Context, r receiver) error {
	conn, err := bare.Dial(r.job.Trial)
	if err != nil {
		return err
	}
	var options rabbitpubsub.SubscriptionOptions
	if prefetch := r.job.Settings["prefetch"]; prefetch > 0 {
		options.PrefetchCount = &prefetch
	}
	for range max(r.job.Settings["consumers"], 1) {
		orders := rabbitpubsub.OpenSubscription(conn, r.queue, &options)
		r.job.Defer(shutDown(orders.Shutdown))
		r.job.Go(func() error {
			for {
				m, err := orders.Receive(ctx)
				if err != nil {
					return err
				}
				r.handle(m.Metadata[idName], m.Body)
				m.Ack()
			}
		})
	}
	return nil
}

func shutDown(shutdown func(context.Context) error) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		return shutdown(ctx)
	}
}
