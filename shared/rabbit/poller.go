package rabbit

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// Poller is a message.Poller that asks for each message with basic.get. It declares, reconnects,
// retries and parks as a Subscription does, but the broker does not list it as a consumer.
type Poller struct{ sub *Subscription }

// Poll returns a poller for a queue.
func (c *Client) Poll(queue Queue) *Poller {
	return &Poller{c.subscribe(queue, 1, make(chan struct{}))}
}

// Take implements message.Poller. If ctx ends while the broker is answering, the message is kept for
// the next Take, and goes back at Close.
func (p *Poller) Take(ctx context.Context) (message.Delivery, error) {
	for {
		select {
		case p.sub.asks <- struct{}{}: // and again, if the channel is lost before the answer
		case d := <-p.sub.deliveries:
			if d == nil {
				return nil, message.ErrEmpty
			}
			return d, nil
		case <-p.sub.ctx.Done():
			return nil, context.Cause(p.sub.ctx)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Close implements message.Poller.
func (p *Poller) Close() error { return p.sub.Close() }

// get answers one request, with nil if the queue is empty.
func (c *consumer) get(ctx context.Context) error {
	const autoAck = false
	raw, found, err := c.ch.Get(c.name, autoAck)
	switch {
	case hasCode(err, amqp.ResourceLocked), hasCode(err, amqp.NotImplemented): // a single active consumer, or a stream
		return fmt.Errorf("%w: polling %s: %s; subscribe to it instead", message.ErrMisconfigured, c.queue, reason(err))
	case err != nil:
		return c.refusal(err)
	case !found:
		return c.offer(ctx, nil)
	}
	return c.pass(ctx, c.delivery(&raw))
}
