package rabbit

import (
	"context"
	"fmt"
	"sync"

	"example.com/warren/shared/message"
)

const (
	// directReplyTo is the broker's name for "straight back to the channel that asked".
	directReplyTo = "amq.rabbitmq.reply-to"
	// A request above this size gets a channel to itself. If the broker closes that because the
	// request is too large, no other call loses its reply.
	largeRequest = 1 << 20
)

// Caller is a message.Caller whose calls share one channel, and need no reply queue. A reply can
// only come on that channel, so a call that is cut off by a reconnect fails with ErrOutcomeUnknown.
type Caller struct {
	requests *Publisher

	mu    sync.Mutex
	calls map[string]*call // by correlation id
}

// Caller returns a caller that sends its requests by route.
func (c *Client) Caller(route Route) *Caller {
	caller := &Caller{requests: c.Publisher(route), calls: map[string]*call{}}
	caller.requests.listen = caller.listen
	return caller
}

// Call implements message.Caller.
func (c *Caller) Call(ctx context.Context, request message.Message) (message.Message, error) {
	pending, err := c.CallAsync(ctx, request)
	if err != nil {
		return message.Message{}, err
	}
	return pending.Wait(ctx)
}

// CallAsync implements message.Caller.
func (c *Caller) CallAsync(ctx context.Context, request message.Message) (message.PendingReply, error) {
	if request.CorrelationID == "" {
		request.CorrelationID = message.NewID()
	}
	request.ReplyTo = directReplyTo
	call := &call{caller: c, id: request.CorrelationID, reply: make(chan message.Message, 1)}
	if len(request.Body) > largeRequest {
		call.caller, call.alone = c.requests.client.Caller(c.requests.route), true
	}

	// The call is listed before it is sent, since its reply may come before its confirm.
	err := call.list()
	if err != nil {
		return nil, err
	}
	if call.flight, err = call.caller.requests.start(ctx, request); err != nil {
		call.end()
		return nil, err
	}
	return call, nil
}

// listen hands each reply on ch to its call. One that nobody waits for any more is dropped.
func (c *Caller) listen(ch *channel) error {
	const autoAck, exclusive, noLocal, noWait = true, false, false, false
	replies, err := ch.Consume(directReplyTo, "", autoAck, exclusive, noLocal, noWait, nil)
	if err != nil {
		return refusal("listening for replies", err)
	}
	go func() {
		for reply := range replies {
			c.mu.Lock()
			if call, ok := c.calls[reply.CorrelationId]; ok && len(call.reply) == 0 {
				call.reply <- Decode(&reply)
			}
			c.mu.Unlock()
		}
	}()
	return nil
}

type call struct {
	caller *Caller
	alone  bool // the caller was made for this call
	id     string
	flight *flight
	reply  chan message.Message
}

func (c *call) list() error {
	c.caller.mu.Lock()
	defer c.caller.mu.Unlock()
	if _, taken := c.caller.calls[c.id]; taken {
		return fmt.Errorf("%w: another call in flight has the correlation id %q", message.ErrInvalid, c.id)
	}
	c.caller.calls[c.id] = c
	return nil
}

func (c *call) end() {
	c.caller.mu.Lock()
	defer c.caller.mu.Unlock()
	delete(c.caller.calls, c.id)
	if c.alone {
		_ = c.caller.requests.Close()
	}
}

// Stored returns nil once the broker has confirmed the request. Wait must still be called.
func (c *call) Stored(ctx context.Context) error { return c.flight.Wait(ctx) }

// Wait implements message.PendingReply.
func (c *call) Wait(ctx context.Context) (message.Message, error) {
	defer c.end()
	select {
	case reply := <-c.reply:
		return reply, nil
	case <-c.flight.landed:
	case <-ctx.Done():
	}
	err := c.flight.Wait(ctx)
	if err == nil {
		select {
		case reply := <-c.reply:
			return reply, nil
		case <-c.flight.channel.closed:
			err = fmt.Errorf("%w: the call was cut off: %w", message.ErrOutcomeUnknown, closure(c.flight.channel.cause))
		case <-ctx.Done():
			err = fmt.Errorf("%w: %w", message.ErrNoReply, ctx.Err())
		}
	}
	if len(c.reply) > 0 {
		return <-c.reply, nil
	}
	return message.Message{}, err
}
