package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/upgrade/survey"
	"example.com/warren/integration/internal/wait"
)

// lab is one probe's way to the broker, and the name that it may give to what it declares.
type lab struct {
	site        *site.Site
	session     *site.Session
	vhost, name string
}

type experiment = func(context.Context, *lab) (string, error)

const (
	accepted = "accepted"
	endless  = "endless"
	// manyDeliveries is where counting stops and the outcome is "endless".
	manyDeliveries = 60
)

func (l *lab) do(use func(*amqp.Channel) error) error { return l.session.Do(l.vhost, use) }

// queue declares a durable queue, classic unless the arguments say otherwise, and stores the messages in it.
func (l *lab) queue(ctx context.Context, name string, arguments amqp.Table, messages ...amqp.Publishing) error {
	typed := amqp.Table{"x-queue-type": survey.Classic}
	maps.Copy(typed, arguments)
	return l.do(func(ch *amqp.Channel) error {
		if _, err := ch.QueueDeclare(name, true, false, false, false, typed); err != nil {
			return err
		}
		return publish(ctx, ch, name, messages)
	})
}

// publish awaits each confirm, and returns the broker's reason if it closes the channel instead.
func publish(ctx context.Context, ch *amqp.Channel, key string, messages []amqp.Publishing) error {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	if err := ch.Confirm(false); err != nil {
		return err
	}
	for _, message := range messages {
		confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, "", key, false, false, message)
		if err != nil {
			return err
		}
		if stored, err := confirm.WaitContext(ctx); err != nil {
			return err
		} else if !stored && ch.IsClosed() {
			return cmp.Or(<-closed, amqp.ErrClosed)
		} else if !stored {
			return errors.New("the broker nacked a message")
		}
	}
	return nil
}

// next takes a message from whichever of the queues has one first.
func next(ctx context.Context, ch *amqp.Channel, queues ...string) (delivery amqp.Delivery, from string, err error) {
	err = wait.For(ctx, "a message", func() (found bool, err error) {
		for _, from = range queues {
			if delivery, found, err = ch.Get(from, false); found || err != nil {
				break
			}
		}
		return found, err
	})
	return delivery, from, err
}

// The ways to hand a message back. Its channel is closed afterwards in any case.
func reject(d amqp.Delivery) error { return d.Reject(true) }
func nack(d amqp.Delivery) error   { return d.Nack(false, true) }
func abandon(amqp.Delivery) error  { return nil }

// deliveries counts how often a quorum queue delivers a message that is always handed back.
// A dead-letter queue shows that it gave up, so the probe never has to wait to be sure.
func deliveries(handBack func(amqp.Delivery) error, limit ...int64) experiment {
	return func(ctx context.Context, l *lab) (string, error) {
		dead := l.name + ".dead"
		arguments := amqp.Table{"x-queue-type": survey.Quorum, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead}
		if len(limit) > 0 {
			arguments["x-delivery-limit"] = limit[0]
		}
		err := errors.Join(l.queue(ctx, dead, nil), l.queue(ctx, l.name, arguments, amqp.Publishing{}))
		for n := 0; err == nil && n < manyDeliveries; n++ {
			var from string
			err = l.do(func(ch *amqp.Channel) (err error) {
				var delivery amqp.Delivery
				if delivery, from, err = next(ctx, ch, l.name, dead); err != nil {
					return err
				}
				return handBack(delivery)
			})
			if err == nil && from == dead {
				return "given up after " + report.Count(n, "delivery"), nil
			}
		}
		return endless, err
	}
}

func mandatoryReply(ctx context.Context, l *lab) (outcome string, err error) {
	const replyTo = "amq.rabbitmq.reply-to"
	if err := l.queue(ctx, l.name, nil); err != nil {
		return "", err
	}
	err = l.do(func(ch *amqp.Channel) error {
		returns := ch.NotifyReturn(make(chan amqp.Return, 1))
		replies, err := ch.Consume(replyTo, "", true, false, false, false, nil)
		if err != nil {
			return err
		}
		if err := ch.PublishWithContext(ctx, "", l.name, false, false, amqp.Publishing{ReplyTo: replyTo}); err != nil {
			return err
		}
		request, _, err := next(ctx, ch, l.name)
		if err != nil {
			return err
		}
		if err := ch.PublishWithContext(ctx, "", request.ReplyTo, true, false, amqp.Publishing{}); err != nil {
			return err
		}
		if _, open := <-replies; !open {
			return amqp.ErrClosed
		}
		_, _, err = ch.Get(l.name, true) // a return comes before the answer to any later request
		if outcome = "delivered"; len(returns) > 0 {
			outcome = "delivered and returned"
		}
		return err
	})
	return outcome, err
}

func priorityOrder(ctx context.Context, l *lab) (string, error) {
	messages := []amqp.Publishing{{Priority: 1}, {Priority: 1}, {Priority: 5}, {Priority: 5}, {Priority: 9}, {Priority: 9}}
	if err := l.queue(ctx, l.name, amqp.Table{"x-queue-type": survey.Quorum}, messages...); err != nil {
		return "", err
	}
	var order []string
	err := l.do(func(ch *amqp.Channel) error {
		for range messages {
			delivery, _, err := next(ctx, ch, l.name)
			if err != nil {
				return err
			}
			order = append(order, fmt.Sprint(delivery.Priority))
		}
		return nil
	})
	return strings.Join(order, " "), err
}

func largeMessage(ctx context.Context, l *lab) (string, error) {
	return accepted, l.queue(ctx, l.name, nil, amqp.Publishing{Body: make([]byte, 17<<20)})
}

// smallFrames takes any failure for a refusal: the broker closes the socket without giving a reason.
// The usual frame size is tried first, to rule out every other cause.
func smallFrames(_ context.Context, l *lab) (string, error) {
	if err := l.do(func(*amqp.Channel) error { return nil }); err != nil {
		return "", err
	}
	if conn, err := amqp.DialConfig(l.site.URLs(l.vhost)[0], amqp.Config{FrameSize: 4096}); err == nil {
		return accepted, conn.Close()
	}
	return refused, nil
}

func globalPrefetch(ctx context.Context, l *lab) (outcome string, err error) {
	messages := make([]amqp.Publishing, 4)
	if err := l.queue(ctx, l.name, nil, messages...); err != nil {
		return "", err
	}
	err = l.do(func(ch *amqp.Channel) error {
		outcome = accepted // a refusal from here on is one of global prefetch
		if err := ch.Qos(1, 0, true); err != nil {
			return err
		}
		for range 2 {
			if _, err := ch.Consume(l.name, "", false, false, false, false, nil); err != nil {
				return err
			}
		}
		// A classic queue hands out what it may before it answers the next request.
		queue, err := ch.QueueDeclarePassive(l.name, true, false, false, false, nil)
		outcome = fmt.Sprintf("%d unacknowledged", len(messages)-queue.Messages)
		return err
	})
	return outcome, err
}

func declares(arguments amqp.Table) experiment {
	return func(ctx context.Context, l *lab) (string, error) { return accepted, l.queue(ctx, l.name, arguments) }
}

func transientQueue(_ context.Context, l *lab) (string, error) {
	return accepted, l.do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare(l.name, false, false, false, false, amqp.Table{"x-queue-type": survey.Classic})
		return err
	})
}

func manyHashes(ctx context.Context, l *lab) (string, error) {
	if err := l.queue(ctx, l.name, nil); err != nil {
		return "", err
	}
	return accepted, l.do(func(ch *amqp.Channel) error { return ch.QueueBind(l.name, "#.a.#.b.#", "amq.topic", false, nil) })
}

// imports imports one object and looks for it.
func imports(kind definitions.Kind, fields definitions.Table) experiment {
	return func(ctx context.Context, l *lab) (string, error) {
		object := definitions.Object{Kind: kind, Table: fields}.With("vhost", l.vhost).With("name", l.name)
		if err := l.site.Import(ctx, definitions.Set{Objects: []definitions.Object{object}}.JSON()); err != nil {
			return accepted, err
		}
		err := l.site.Get(ctx, brokertest.APIPath(string(kind), l.vhost, l.name), nil)
		if api, ok := errors.AsType[*brokertest.APIError](err); ok && api.Status == http.StatusNotFound {
			return "silently omitted", nil
		}
		return accepted, err
	}
}
