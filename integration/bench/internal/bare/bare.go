// Package bare has the few amqp091-go steps that the ceiling, the tutorials' style and the set-up of trials share.
// None of it reconnects, resends, retries or bounds its memory, which is what makes it a ceiling.
package bare

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/shared/message"
)

// Dial opens a connection for the length of the trial. With the setting coalesce=1, its writes are gathered.
func Dial(t *measure.Trial) (*amqp.Connection, error) {
	var config amqp.Config
	if t.Settings["coalesce"] > 0 {
		config.Dial = func(network, addr string) (net.Conn, error) {
			conn, err := net.Dial(network, addr)
			if err != nil {
				return nil, err
			}
			return coalesce(conn), nil
		}
	}
	conn, err := amqp.DialConfig(t.URL, config)
	if err == nil {
		t.Defer(conn.Close)
	}
	return conn, err
}

// Open opens a channel on a connection of its own.
func Open(t *measure.Trial) (*amqp.Channel, error) {
	conn, err := Dial(t)
	if err != nil {
		return nil, err
	}
	return conn.Channel()
}

// Declare declares a durable queue of a type.
func Declare(ch *amqp.Channel, queue, queueType string) error {
	const durable, autoDelete, exclusive, noWait = true, false, false, false
	_, err := ch.QueueDeclare(queue, durable, autoDelete, exclusive, noWait, amqp.Table{amqp.QueueTypeArg: queueType})
	return err
}

// Envelope has the properties that Warren sends, each of which costs the broker time.
func Envelope(id, messageType string, body []byte) amqp.Publishing {
	return amqp.Publishing{MessageId: id, Type: messageType, AppId: "bench", Timestamp: time.Now(), ContentType: message.JSON, Body: body}
}

// Publisher is a channel in confirm mode, on which a returned message fails the trial.
type Publisher struct{ *amqp.Channel }

// NewPublisher opens a publisher on conn.
func NewPublisher(t *measure.Trial, conn *amqp.Connection) (Publisher, error) {
	ch, err := conn.Channel()
	if err != nil {
		return Publisher{}, err
	}
	returns := ch.NotifyReturn(make(chan amqp.Return, 1))
	t.Go(func() error {
		for returned := range returns {
			t.Check(fmt.Errorf("message %s was returned: %s", returned.MessageId, returned.ReplyText))
		}
		return nil
	})
	const noWait = false
	return Publisher{ch}, ch.Confirm(noWait)
}

// OpenPublisher opens a publisher on a connection of its own.
func OpenPublisher(t *measure.Trial) (Publisher, error) {
	conn, err := Dial(t)
	if err != nil {
		return Publisher{}, err
	}
	return NewPublisher(t, conn)
}

// Start publishes m, persistent and mandatory.
func (p Publisher) Start(exchange, key string, m amqp.Publishing) (*amqp.DeferredConfirmation, error) {
	const mandatory, immediate = true, false
	m.DeliveryMode = amqp.Persistent
	return p.PublishWithDeferredConfirm(exchange, key, mandatory, immediate, m)
}

// Store is Start and then Confirmed.
func (p Publisher) Store(ctx context.Context, exchange, key string, m amqp.Publishing) error {
	confirm, err := p.Start(exchange, key, m)
	if err != nil {
		return err
	}
	return Confirmed(ctx, confirm)
}

// Confirmed waits for the broker's word on a message, and fails unless it was stored.
func Confirmed(ctx context.Context, confirm *amqp.DeferredConfirmation) error {
	stored, err := confirm.WaitContext(ctx)
	if err == nil && !stored {
		return errors.New("the broker refused a message")
	}
	return err
}

// Consume handles a queue's messages in order in the background, and acknowledges them so many at a time. A last batch
// that never fills is never acknowledged, which spares the ceiling a timer.
func Consume(t *measure.Trial, ch *amqp.Channel, queue string, prefetch, acks int, handle func(*amqp.Delivery) error) error {
	const anySize, global, autoAck, exclusive, noLocal, noWait = 0, false, false, false, false, false
	if err := ch.Qos(prefetch, anySize, global); err != nil {
		return err
	}
	deliveries, err := ch.Consume(queue, "", autoAck, exclusive, noLocal, noWait, nil)
	if err != nil {
		return err
	}
	batch := uint64(max(min(acks, prefetch), 1))
	t.Go(func() error {
		var d amqp.Delivery
		for d = range deliveries {
			t.Check(handle(&d))
			if d.DeliveryTag%batch == 0 {
				t.Check(d.Ack(batch > 1))
			}
		}
		return fmt.Errorf("the broker ended the consumer of %s", queue)
	})
	return nil
}
