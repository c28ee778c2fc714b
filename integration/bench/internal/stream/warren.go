package stream

import (
	"context"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// receipts is how many a streaming sender keeps. It is more than a publisher's window, which so sets the pace.
const receipts = 8192

// Warren receives with message.Serve, by the settings workers and prefetch. With the setting senders, so many
// goroutines block in Publish; without it, one streams through PublishAsync.
func Warren(ctx context.Context, job *Job) (Send, error) {
	connect := func() *rabbit.Client {
		client := rabbit.New(rabbit.Config{URL: job.URL})
		job.Defer(client.Close)
		return client
	}
	for _, r := range job.receivers {
		queue := rabbit.Queue{Name: r.queue, Type: job.QueueType}
		orders := connect().Subscribe(queue, rabbit.Prefetch(job.Settings["prefetch"]))
		handler := message.HandlerFunc(func(_ context.Context, m message.Message) error {
			r.handle(m.ID, m.Body)
			return nil
		})
		job.Go(func() error { return message.Serve(ctx, orders, handler, job.Settings["workers"]) })
	}

	publisher := connect().Publisher(rabbit.Route{Exchange: rabbit.Exchange{Name: job.exchange}, Key: job.key})
	order := func(id string) message.Message {
		return message.Message{ID: id, Type: OrderType, ContentType: message.JSON, Body: job.body}
	}
	if senders := job.Settings["senders"]; senders > 0 {
		return func(ids []string) error {
			return measure.Share(senders, ids, func(_ int, id string) error { return publisher.Publish(ctx, order(id)) })
		}, nil
	}
	return func(ids []string) error {
		return measure.Windowed(receipts, ids,
			func(id string) (message.Receipt, error) { return publisher.PublishAsync(ctx, order(id)) },
			func(receipt message.Receipt) error { return receipt.Wait(ctx) })
	}, nil
}
