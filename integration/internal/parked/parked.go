// Package parked looks through a work queue's parked messages, and sends them back to it.
package parked

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// Queue is the parked queue of one work queue.
type Queue struct {
	Client *rabbit.Client
	// Work names the work queue.
	Work string
	// Trusted skips the declaration with which the queue is checked for a delivery limit.
	Trusted bool
	// Timeout bounds each wait for the broker.
	Timeout time.Duration
}

func (q Queue) name() string { return rabbit.Queue{Name: q.Work}.Parked().Name }

// Filter selects the messages that meet all of its conditions. The zero value selects every message.
type Filter struct {
	IDs    []string // any of these
	Type   string
	Reason string // a part of the reason
	Limit  int    // no more than so many, oldest first
}

func (f Filter) matches(m message.Message) bool {
	return (len(f.IDs) == 0 || slices.Contains(f.IDs, m.ID)) &&
		(f.Type == "" || f.Type == m.Type) &&
		strings.Contains(Reason(m), f.Reason)
}

// Reason returns why a message was parked.
func Reason(m message.Message) string {
	reason, _ := m.Headers.Text(message.HeaderParkedReason)
	return reason
}

// List calls show for each selected message, oldest first, and leaves the queue as it was.
// It returns how many messages the queue holds.
func (q Queue) List(ctx context.Context, filter Filter, show func(message.Message) error) (int, error) {
	return q.walk(ctx, filter, func(_ *loan, selected []borrowed) error {
		for _, m := range selected {
			if err := show(m.Message); err != nil {
				return err
			}
		}
		return nil
	})
}

func (q Queue) depth(ctx context.Context, name string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, q.Timeout)
	defer cancel()
	counted := make(chan int, 1)
	err := q.Client.Channel(ctx, func(ch *amqp.Channel) error {
		const durable, autoDelete, exclusive, noWait = true, false, false, false
		queue, err := ch.QueueDeclarePassive(name, durable, autoDelete, exclusive, noWait, nil)
		counted <- queue.Messages
		return err
	})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return 0, fmt.Errorf("looking for queue %q: %s; check its name, and the vhost in AMQP_URL", name, refusal.Reason)
	}
	if err != nil {
		return 0, fmt.Errorf("looking for queue %q: %w", name, err)
	}
	return <-counted, nil
}

// checkNoDeliveryLimit refuses a queue that was not declared as Warren declares it, since each walk counts as a delivery.
// Declaring it again is the only way to learn its arguments over AMQP. The broker names only the first that
// differs, so any but the type may hide a missing limit. A classic queue counts no deliveries.
func (q Queue) checkNoDeliveryLimit(ctx context.Context) error {
	if q.Trusted {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, q.Timeout)
	defer cancel()
	err := q.Client.Declare(ctx, rabbit.ToQueue(rabbit.Queue{Name: q.Work}.Parked()))
	if err != nil && strings.Contains(err.Error(), "inequivalent arg") && !strings.Contains(err.Error(), "arg 'x-queue-type'") {
		return fmt.Errorf("queue %q was not declared with just x-delivery-limit=%d, so the broker may drop its messages after a few readings; "+
			"set DECLARE=false to read it all the same", q.name(), rabbit.NoDeliveryLimit)
	}
	return context.Cause(ctx)
}
