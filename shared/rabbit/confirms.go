package rabbit

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// A channel whose oldest message goes unanswered at so many looks in a row is given up, and its
// messages are sent again. A change of a queue's leader can leave one that never confirms again.
const (
	silentLooks = 4
	lookEvery   = 5 * time.Second
)

// confirms lands the flights of one channel, in the order written, as the broker answers.
//
// It waits on each message's own confirmation. The library's NotifyPublish is not used, since it
// reports a nack as an ack when a later ack covers several messages.
type confirms struct {
	destination string
	written     chan *flight
	unconfirmed chan []*flight
	look        *time.Timer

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
		look:        time.NewTimer(lookEvery),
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
	if !c.await(ctx, f) {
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

// await reports whether f was answered, or its channel closed, before ctx ended.
func (c *confirms) await(ctx context.Context, f *flight) bool {
	select {
	case <-f.confirm.Done():
		return true
	default:
	}
	for silent := 1; ; silent++ {
		c.look.Reset(lookEvery)
		select {
		case <-f.confirm.Done():
			return true
		case <-ctx.Done():
			return false
		case <-c.look.C:
		}
		if _, blocked := f.link.status(); blocked != nil {
			silent = 0
		} else if silent == silentLooks {
			slog.Warn("the broker has stopped confirming", "on", c.destination, "key", f.key)
			f.channel.abandon()
		}
	}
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
	case cause.Code == amqp.AccessRefused && strings.Contains(cause.Reason, "access to exchange"):
		return fmt.Errorf("%w: %w, so grant the user write permission", message.ErrMisconfigured, message.ErrRefused)
	case strings.Contains(cause.Reason, "message size"):
		return message.ErrTooLarge
	default:
		return message.ErrRefused
	}
}
