package brokertest_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"example.com/warren/integration/brokertest"
)

const (
	// patience bounds the wait for what must happen.
	patience = 2 * time.Minute
	// quiet is how long to watch for what must not.
	quiet = 500 * time.Millisecond
)

var (
	shared      *brokertest.Broker
	startShared = sync.OnceValue(func() (err error) {
		shared, err = brokertest.Start(context.Background(), brokertest.Options{
			TLS:     true,
			Plugins: []string{"rabbitmq_stomp"},
			Config:  "channel_max = 77",
		})
		return err
	})
)

func TestMain(m *testing.M) {
	if os.Getenv(ownerVariable) != "" {
		ownBroker()
		return
	}
	// Were this inherited, the process runtime's nodes would not start.
	if err := os.Setenv("RABBITMQ_PLUGINS_DIR", "/nonexistent"); err != nil {
		panic(err)
	}
	status := m.Run()
	if shared != nil {
		if err := shared.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			status = 1
		}
	}
	os.Exit(status)
}

// oneNode returns the broker that tests take turns with, and a fresh vhost on it.
func oneNode(t *testing.T) (broker *brokertest.Broker, vhost string) {
	t.Helper()
	require.NoError(t, startShared())
	vhost, err := shared.NewVhost(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, shared.DeleteVhost(context.Background(), vhost)) })
	return shared, vhost
}

func start(t *testing.T, opts brokertest.Options) *brokertest.Broker {
	t.Helper()
	broker, err := brokertest.Start(t.Context(), opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, broker.Close()) })
	return broker
}

// client is a connection with one channel, in confirm mode.
type client struct {
	*amqp.Channel
	conn   *amqp.Connection
	closed chan *amqp.Error
}

func connect(t *testing.T, url string) client {
	t.Helper()
	conn, err := amqp.Dial(url)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := conn.Channel()
	require.NoError(t, err)
	require.NoError(t, channel.Confirm(false))
	return client{Channel: channel, conn: conn, closed: conn.NotifyClose(make(chan *amqp.Error, 1))}
}

func (c client) declare(queue string) error {
	_, err := c.QueueDeclare(queue, true, false, false, false, nil)
	return err
}

// publish sends a persistent message whose id is the queue's name. The channel closes on its confirm.
func (c client) publish(t *testing.T, queue string) <-chan struct{} {
	t.Helper()
	confirm, err := c.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{MessageId: queue, DeliveryMode: amqp.Persistent})
	require.NoError(t, err)
	return confirm.Done()
}

// store declares a queue and leaves one confirmed message in it.
func (c client) store(t *testing.T, queue string) {
	t.Helper()
	require.NoError(t, c.declare(queue))
	receive(t, c.publish(t, queue))
}

func (c client) requireStored(t *testing.T, queue string) {
	t.Helper()
	message, _, err := c.Get(queue, true)
	require.NoError(t, err)
	require.Equal(t, queue, message.MessageId)
}

func receive[T any](t *testing.T, events <-chan T) (event T) {
	t.Helper()
	select {
	case event = <-events:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return event
}

func requireQuiet[T any](t *testing.T, events <-chan T) {
	t.Helper()
	select {
	case event := <-events:
		t.Fatalf("expected nothing, got %v", event)
	case <-time.After(quiet):
	}
}

func requireRefused(t *testing.T, url string) {
	t.Helper()
	_, err := amqp.Dial(url)
	require.Error(t, err, "the connection was accepted")
}
