package parked

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/wait"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// AMQP cannot peek at a queue, so a walk borrows its messages and gives them back. Two habits of quorum queues shape it:
//
//   - Messages keep their order only when all that one consumer holds go back together, as its channel closes. Each
//     basic.get is a consumer of its own, and one consumer for the whole queue would have it all in memory. So each
//     batch has a channel, and the channels are closed in turn.
//   - What goes back queues behind what went back earlier. So a walk that stops early must still borrow every message
//     that was ever delivered.
const (
	leastBatch = 32
	mostLoans  = 1000 // a connection has 2,047 channels by default
)

// borrowed is a message on loan.
type borrowed struct {
	message.Message
	tag uint64
}

// loan is one batch, on its channel.
type loan struct {
	ch     *amqp.Channel
	close  func() error
	unpaid int // messages that will go back when the channel closes
}

// walk passes visit the selected messages of each batch, until there are no more, ctx ends or visit fails. It returns
// how many messages the queue held at the start: any that are parked later are left for the next walk.
func (q Queue) walk(ctx context.Context, filter Filter, visit func(*loan, []borrowed) error) (total int, failure error) {
	if total, failure = q.depth(ctx, q.name()); failure != nil {
		return 0, failure
	}
	if err := q.checkNoDeliveryLimit(ctx); err != nil {
		return 0, err
	}
	lasting := context.WithoutCancel(ctx) // an interrupted walk still leaves the queue in order
	var loans []*loan
	defer func() { q.giveBack(lasting, loans) }()

	wanted := total
	if filter.Limit > 0 {
		wanted = filter.Limit
	}
	size := min(max(leastBatch, total/mostLoans+1), math.MaxUint16)
	for left := total; left > 0; left -= size {
		l, batch, err := q.borrow(lasting, min(size, left))
		if err != nil {
			return total, errors.Join(failure, fmt.Errorf("reading queue %q: %w", q.name(), err))
		}
		if loans = append(loans, l); loans[0].ch.IsClosed() { // so the queue has begun again from its head
			return total, errors.Join(failure, fmt.Errorf("reading queue %q: the connection was lost; run the command again", q.name()))
		}
		if failure == nil {
			failure = context.Cause(ctx)
		}
		if failure == nil {
			selected := filter.pick(batch, wanted)
			wanted -= len(selected)
			failure = visit(l, selected)
		}
		if len(batch) < min(size, left) {
			break // someone else has the rest
		}
		if (failure != nil || wanted == 0) && !batch[len(batch)-1].Redelivered {
			break
		}
	}
	return total, failure
}

// pick returns the first messages of a batch that match, but no more than most.
func (f Filter) pick(batch []amqp.Delivery, most int) (selected []borrowed) {
	for _, delivery := range batch {
		if m := rabbit.Decode(&delivery); len(selected) < most && f.matches(m) {
			selected = append(selected, borrowed{m, delivery.DeliveryTag})
		}
	}
	return selected
}

// borrow takes the next n messages on a new channel, or fewer if the queue runs dry.
func (q Queue) borrow(parent context.Context, n int) (*loan, []amqp.Delivery, error) {
	ctx, cancel := context.WithCancelCause(parent)
	limit := time.AfterFunc(q.Timeout, func() { cancel(context.DeadlineExceeded) })
	defer limit.Stop()
	received, done, closed := make(chan []amqp.Delivery, 1), make(chan struct{}), make(chan error, 1)
	l := &loan{close: func() error {
		close(done)
		limit.Reset(q.Timeout)
		defer limit.Stop()
		return <-closed
	}}
	go func() {
		defer cancel(nil)
		closed <- q.Client.Channel(ctx, func(ch *amqp.Channel) error {
			batch, err := q.receive(ctx, ch, n)
			if err == nil {
				l.ch, l.unpaid = ch, len(batch)
				received <- batch
				select {
				case <-done:
				case <-ctx.Done():
				}
			}
			return err
		})
	}()
	select {
	case err := <-closed:
		return nil, nil, cmp.Or(err, context.Cause(ctx))
	case batch := <-received:
		return l, batch, nil
	}
}

// receive cancels its consumer before it returns, so that acknowledging the batch brings no more.
func (q Queue) receive(ctx context.Context, ch *amqp.Channel, n int) (batch []amqp.Delivery, err error) {
	const consumer, anySize, global, autoAck, exclusive, noLocal, noWait = "warren-parked", 0, false, false, false, false, false
	if err := ch.Qos(n, anySize, global); err != nil {
		return nil, err
	}
	deliveries, err := ch.Consume(q.name(), consumer, autoAck, exclusive, noLocal, noWait, nil)
	for dry := false; err == nil && len(batch) < n && !dry; {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return nil, errors.New("the connection was lost, or the queue deleted")
			}
			batch = append(batch, delivery)
		case <-time.After(5 * time.Second):
			var ready int
			ready, err = q.depth(ctx, q.name())
			dry = ready == 0
		}
	}
	if err == nil {
		err = ch.Cancel(consumer, noWait)
	}
	return batch, err
}

// giveBack closes each loan, and waits for its messages to be back before the next: the broker returns them a moment
// after it has answered the close. If it does not answer, the rest go back when the client closes.
func (q Queue) giveBack(ctx context.Context, loans []*loan) {
	patient := true // until a wait fails, as it does when someone else is taking the messages
	for _, l := range loans {
		if l.unpaid > 0 && patient && !l.ch.IsClosed() {
			patient = q.awaitReturn(ctx, l) == nil
		} else if l.close() != nil {
			return
		}
	}
}

func (q Queue) awaitReturn(ctx context.Context, l *loan) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	before, err := q.depth(ctx, q.name())
	if err := errors.Join(err, l.close()); err != nil {
		return err
	}
	return wait.For(ctx, "the messages to be back", func() (bool, error) {
		ready, err := q.depth(ctx, q.name())
		return ready >= before+l.unpaid, err
	})
}
