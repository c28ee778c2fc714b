// Package direct talks to a broker in bare AMQP, to see what the programs left there without trusting Warren's client.
package direct

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/wait"
)

// Conn is a connection. Each call has a channel of its own, so one that the broker refuses spoils no other.
type Conn struct{ conn *amqp.Connection }

// Dial connects to the first that answers of urls, which are separated by commas as in AMQP_URL.
func Dial(urls string) (*Conn, error) {
	var failures []error
	for url := range strings.SplitSeq(urls, ",") {
		url = strings.TrimSpace(url)
		uri, err := amqp.ParseURI(url)
		if err != nil { // its text quotes the password
			return nil, errors.New("not a URL of the form amqp://user:password@host:port/vhost (percent-encode any / ? # @ , in the password)")
		}
		conn, err := amqp.DialConfig(url, amqp.Config{Locale: "en_US", FrameSize: amqp.FrameSizeUnlimited}) // whatever the broker allows
		if err == nil {
			return &Conn{conn}, nil
		}
		failures = append(failures, fmt.Errorf("connecting to %s:%d, vhost %q, as %s: %w", uri.Host, uri.Port, uri.Vhost, uri.Username, err))
	}
	return nil, errors.Join(failures...)
}

// Close closes the connection.
func (c *Conn) Close() { _ = c.conn.CloseDeadline(time.Now().Add(5 * time.Second)) }

// Version is the version that the broker announced.
func (c *Conn) Version() string {
	version, _ := c.conn.Properties["version"].(string)
	return version
}

// Do runs use on a new channel, and then closes it.
func (c *Conn) Do(use func(*amqp.Channel) error) error {
	ch, err := c.conn.Channel()
	if err != nil {
		return fmt.Errorf("opening a channel: %w", err)
	}
	defer func() { _ = ch.Close() }()
	return use(ch)
}

// Publish sends messages, persistently, and waits for their confirms.
func (c *Conn) Publish(ctx context.Context, exchange, key string, messages ...amqp.Publishing) error {
	return c.Do(func(ch *amqp.Channel) error {
		err := ch.Confirm(false)
		confirms := make([]*amqp.DeferredConfirmation, len(messages))
		for i := 0; i < len(messages) && err == nil; i++ {
			m := messages[i]
			m.DeliveryMode = amqp.Persistent
			confirms[i], err = ch.PublishWithDeferredConfirmWithContext(ctx, exchange, key, false, false, m)
		}
		for i := 0; i < len(confirms) && err == nil; i++ {
			var acked bool
			if acked, err = confirms[i].WaitContext(ctx); err == nil && !acked {
				err = errors.New("the broker refused a message")
			}
		}
		if err != nil {
			return fmt.Errorf("publishing to exchange %q with key %q: %w", exchange, key, err)
		}
		return nil
	})
}

// Queue returns a queue's counts of ready messages and of consumers, and whether it exists.
func (c *Conn) Queue(name string) (queue amqp.Queue, exists bool, err error) {
	err = c.Do(func(ch *amqp.Channel) error {
		queue, err = ch.QueueDeclarePassive(name, false, false, false, false, nil)
		return err
	})
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.NotFound {
		return queue, false, nil
	}
	if err != nil {
		return queue, false, fmt.Errorf("looking at queue %s: %w", name, err)
	}
	return queue, true, nil
}

// AwaitDepth waits until a queue has exactly n messages ready.
func (c *Conn) AwaitDepth(ctx context.Context, name string, n int) error {
	var queue amqp.Queue
	err := wait.For(ctx, fmt.Sprintf("%d messages in queue %s", n, name), func() (exists bool, err error) {
		queue, exists, err = c.Queue(name)
		return exists && queue.Messages == n, err
	})
	if err != nil {
		return fmt.Errorf("%w (it has %d)", err, queue.Messages)
	}
	return nil
}

// Drain removes and returns the messages that are ready in a queue now.
func (c *Conn) Drain(queue string) (taken []amqp.Delivery, err error) {
	err = c.Do(func(ch *amqp.Channel) error {
		for {
			delivery, ok, err := ch.Get(queue, true)
			if err != nil {
				return fmt.Errorf("taking from queue %s: %w", queue, err)
			}
			if !ok {
				return nil
			}
			taken = append(taken, delivery)
		}
	})
	return taken, err
}

// Take drains a queue until at least n messages have come.
func (c *Conn) Take(ctx context.Context, queue string, n int) (taken []amqp.Delivery, err error) {
	err = wait.For(ctx, fmt.Sprintf("%d messages from queue %s", n, queue), func() (bool, error) {
		more, err := c.Drain(queue)
		taken = append(taken, more...)
		return len(taken) >= n, err
	})
	return taken, err
}
