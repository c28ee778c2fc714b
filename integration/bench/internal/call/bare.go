package call

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/bench/internal/bare"
	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/shared/message"
)

// Direct is bare amqp091-go with direct reply-to, all callers on one channel, and requests that expire as Warren's do.
// With a deep prefetch, batched acks and coalesce=1 it is the ceiling.
func Direct(_ context.Context, t *measure.Trial, shape Shape) (Ask, error) {
	const replyTo = "amq.rabbitmq.reply-to"
	if err := serve(t); err != nil {
		return nil, err
	}
	publisher, err := bare.OpenPublisher(t)
	if err != nil {
		return nil, err
	}
	replies, err := listen(publisher, replyTo)
	if err != nil {
		return nil, err
	}
	lines := make([]line, shape.Callers)
	inboxes := make([]chan amqp.Delivery, shape.Callers)
	for i := range lines {
		inboxes[i] = make(chan amqp.Delivery, 1)
		lines[i] = line{publisher, replyTo, strconv.FormatInt(timeout.Milliseconds(), 10), inboxes[i]}
	}
	t.Go(func() error {
		for reply := range replies {
			number, _, _ := strings.Cut(reply.CorrelationId, ".")
			caller, err := strconv.Atoi(number)
			if err != nil {
				return err
			}
			inboxes[caller] <- reply
		}
		return nil
	})
	return over(lines), nil
}

// Tutorial is the style of the official RPC tutorial, plus persistence and confirms. Each caller has a channel and an
// exclusive reply queue, which it keeps between calls. Its requests never expire, so it lacks that one guarantee.
func Tutorial(_ context.Context, t *measure.Trial, shape Shape) (Ask, error) {
	if err := serve(t); err != nil {
		return nil, err
	}
	conn, err := bare.Dial(t)
	if err != nil {
		return nil, err
	}
	lines := make([]line, shape.Callers)
	for i := range lines {
		publisher, err := bare.NewPublisher(t, conn)
		if err != nil {
			return nil, err
		}
		const durable, autoDelete, exclusive, noWait = false, false, true, false
		own, err := publisher.QueueDeclare("", durable, autoDelete, exclusive, noWait, nil)
		if err != nil {
			return nil, err
		}
		lines[i] = line{publisher: publisher, replyTo: own.Name}
		if lines[i].replies, err = listen(publisher, own.Name); err != nil {
			return nil, err
		}
	}
	return over(lines), nil
}

// serve answers from one goroutine, by the settings prefetch and acks. It does less than Warren's server, which waits
// for each reply's confirm: this one sends the reply and the ack down one channel, in that order.
func serve(t *measure.Trial) error {
	ch, err := bare.Open(t)
	if err != nil {
		return err
	}
	return bare.Consume(t, ch, queue, t.Settings["prefetch"], t.Settings["acks"], func(d *amqp.Delivery) error {
		var q question
		if err := json.Unmarshal(d.Body, &q); err != nil {
			return err
		}
		body, err := json.Marshal(q.answer())
		if err != nil {
			return err
		}
		const mandatory, immediate = false, false
		reply := bare.Envelope(message.NewID(), answer{}.MessageType(), body)
		reply.CorrelationId = d.CorrelationId
		return ch.Publish("", d.ReplyTo, mandatory, immediate, reply)
	})
}

func listen(p bare.Publisher, replyTo string) (<-chan amqp.Delivery, error) {
	const autoAck, exclusive, noLocal, noWait = true, false, false, false
	return p.Consume(replyTo, "", autoAck, exclusive, noLocal, noWait, nil)
}

// line is one caller's way to the server and back.
type line struct {
	publisher           bare.Publisher
	replyTo, expiration string
	replies             <-chan amqp.Delivery
}

// over calls on each caller's line. As in Warren, a reply ends the call even if the request's confirm has yet to come.
func over(lines []line) Ask {
	return func(ctx context.Context, caller int, q question) (got answer, err error) {
		l := lines[caller]
		request := bare.Envelope(message.NewID(), q.MessageType(), nil)
		request.CorrelationId, request.ReplyTo, request.Expiration = strconv.Itoa(caller)+"."+q.ID, l.replyTo, l.expiration
		if deadline, ok := ctx.Deadline(); ok && l.expiration != "" {
			request.Headers = amqp.Table{"deadline": deadline.UTC().Format(time.RFC3339Nano)}
		}
		if request.Body, err = json.Marshal(q); err != nil {
			return got, err
		}
		confirm, err := l.publisher.Start("", queue, request)
		if err != nil {
			return got, err
		}
		select {
		case reply := <-l.replies:
			err = json.Unmarshal(reply.Body, &got)
			return got, err
		case <-ctx.Done():
			return got, errors.Join(ctx.Err(), bare.Confirmed(ctx, confirm))
		}
	}
}
