package memory

import (
	"cmp"
	"context"
	"fmt"

	"example.com/warren/shared/message"
)

// Caller sends requests to the named queue. A server answers them through Replies.
func (b *Broker) Caller(name string) message.Caller {
	return caller{b, b.Publisher(name)}
}

type caller struct {
	broker   *Broker
	requests message.Publisher
}

func (c caller) Call(ctx context.Context, request message.Message) (message.Message, error) {
	pending, _ := c.CallAsync(ctx, request) // its errors come from Wait
	return pending.Wait(ctx)
}

func (c caller) CallAsync(ctx context.Context, request message.Message) (message.PendingReply, error) {
	replies := c.broker.private()
	request.ReplyTo, request.CorrelationID = replies.queue.name, cmp.Or(request.CorrelationID, message.NewID())
	return call{replies, c.requests.Publish(ctx, request)}, nil
}

type call struct {
	replies *subscription
	err     error
}

func (c call) Wait(ctx context.Context) (message.Message, error) {
	defer c.replies.Close()
	if c.err != nil {
		return message.Message{}, c.err
	}
	reply, err := c.replies.Next(ctx)
	if err != nil {
		return message.Message{}, fmt.Errorf("%w: %w", message.ErrNoReply, err)
	}
	return reply.Message(), nil
}
