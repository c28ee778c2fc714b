package rabbit

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// confirms lands the flights of one channel, in the order written, as the broker answers.
//
// It waits on each message's own confirmation. The library's NotifyPublish is not used, since it
// reports a nack as an ack when a later ack covers several messages.
type confirms struct {
	destination string
	written     chan *flight
	unconfirmed chan []*flight

	returns  chan amqp.Return // has room for the whole window: the library drops what does not fit
	returned map[string][]amqp.Return
}

func awaitConfirms(ctx context.Context, ch *channel, destination string) (*confirms, error) {
	const noWait = false
	if err := ch.Confirm(noWait); err != nil {
		return nil, err
	}
	c := &confirms{
		destination: destination,
		written:     make(chan *flight, windowMessages),
		unconfirmed: make(chan []*flight),
		returns:     ch.NotifyReturn(make(chan amqp.Return, windowMessages)),
		returned:    map[string][]amqp.Return{},
	}
	go func() {
		var unconfirmed []*flight
		for f := range c.written {
			if !c.settle(ctx, f) {
				unconfirmed = append(unconfirmed, f)
			}
		}
		c.unconfirmed <- unconfirmed
	}()
	return c, nil
}

// stop returns the flights that the broker never answered.
func (c *confirms) stop() []*flight {
	close(c.written)
	return <-c.unconfirmed
}

// settle lands f, unless the channel or the publisher ends before the broker answers.
func (c *confirms) settle(ctx context.Context, f *flight) bool {
	select {
	case <-f.confirm.Done():
	case <-ctx.Done():
		return false
	}
	switch acked := f.confirm.Acked(); {
	case c.wasReturned(f):
		f.land(fmt.Errorf("%w: %s has no queue for %q", message.ErrUnroutable, c.destination, f.key))
	case acked:
		f.land(nil)
	case f.channel.IsClosed(): // the library reports this as a nack
		return false
	default:
		f.land(fmt.Errorf("%w: the queue for %q is full or unavailable", message.ErrRefused, f.key))
	}
	return true
}

// wasReturned reports whether the broker sent f back as unroutable. A return comes before its
// confirm, so by now it is here. It carries no sequence number, and ids can repeat.
func (c *confirms) wasReturned(f *flight) bool {
	for len(c.returns) > 0 {
		r := <-c.returns
		c.returned[r.MessageId] = append(c.returned[r.MessageId], r)
	}
	id := f.publishing.MessageId
	i := slices.IndexFunc(c.returned[id], func(r amqp.Return) bool {
		return r.RoutingKey == f.key && r.CorrelationId == f.publishing.CorrelationId && bytes.Equal(r.Body, f.publishing.Body)
	})
	if i < 0 {
		return false
	}
	if c.returned[id] = slices.Delete(c.returned[id], i, i+1); len(c.returned[id]) == 0 {
		delete(c.returned, id)
	}
	return true
}

// salvage decides what becomes of the flights that a closed channel left unconfirmed. The broker
// does not say which message made it close a channel, so they are sent again one at a time until
// the culprit does it alone.
func (p *Publisher) salvage(unconfirmed []*flight, cause *amqp.Error) error {
	provoked := cause != nil && cause.Server && cause.Code != amqp.ConnectionForced
	resend := p.listen == nil
	switch {
	case provoked && len(unconfirmed) == 1 && (unconfirmed[0].suspect || !resend):
		unconfirmed[0].land(fmt.Errorf("%w: %s", blame(cause), cause.Reason))
	case resend:
		for _, f := range unconfirmed {
			f.suspect = f.suspect || provoked
		}
		p.backlog = append(unconfirmed, p.backlog...)
	default:
		for _, f := range unconfirmed {
			f.land(f.giveUp(closure(cause)))
		}
	}
	if provoked && len(unconfirmed) > 0 {
		return nil
	}
	return closure(cause)
}

func blame(cause *amqp.Error) error {
	switch {
	case !cause.Recover: // the whole connection was closed
		return message.ErrOutcomeUnknown
	case cause.Code == amqp.NotFound:
		return message.ErrUnroutable
	case strings.Contains(cause.Reason, "message size"):
		return message.ErrTooLarge
	default:
		return message.ErrRefused
	}
}
