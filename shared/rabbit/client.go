// Package rabbit is the RabbitMQ transport: publishers that confirm, subscriptions that retry and
// park, and callers, all of which outlive their connections.
package rabbit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// Client is a program's way to one broker, and is safe for concurrent use. It publishes on one
// connection and consumes on another, so that a broker that blocks publishers still gets its acks.
// Each is opened on first use, and reopened for as long as it takes.
type Client struct {
	nodes          []node
	appName        string
	connectionName string
	declare        Declare

	ctx context.Context // ends with the reason that the client is of no more use
	end context.CancelCauseFunc

	publishing, consuming *link
	interruptions         atomic.Uint64

	mu            sync.Mutex
	subscriptions map[*Subscription]struct{}
}

// New returns a client that has not connected yet.
func New(cfg Config) *Client {
	host, _ := os.Hostname()
	c := &Client{declare: cfg.Declare, subscriptions: map[*Subscription]struct{}{}}
	c.appName = cmp.Or(cfg.AppName, strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe"))
	c.connectionName = cmp.Or(cfg.ConnectionName, fmt.Sprintf("%s@%s:%d", c.appName, host, os.Getpid()))
	c.publishing, c.consuming = newLink(c, "publishing"), newLink(c, "consuming")
	c.ctx, c.end = context.WithCancelCause(context.Background())
	var err error
	if c.nodes, err = cfg.nodes(); err != nil {
		c.end(fmt.Errorf("%w: %w", message.ErrMisconfigured, err))
	}
	return c
}

// Connect waits for the publishing connection, for a program that would rather fail early.
func (c *Client) Connect(ctx context.Context) error {
	_, err := c.publishing.connect(ctx)
	return err
}

// Ready returns nil while every connection in use is open and unblocked and every subscription is
// consuming, and otherwise what is wrong.
func (c *Client) Ready() error {
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	for _, l := range []*link{c.consuming, c.publishing} {
		if _, trouble := l.status(); trouble != nil {
			return trouble
		}
	}
	for _, s := range c.subscribed() {
		if !s.consuming.Load() {
			return fmt.Errorf("not consuming from %s", s.queue)
		}
	}
	return nil
}

// Interruptions changes whenever a connection is lost or a subscription is cut off, so it shows
// an outage that came and went between two calls of Ready.
func (c *Client) Interruptions() uint64 { return c.interruptions.Load() }

// Vhost returns the virtual host that the client uses.
func (c *Client) Vhost() string {
	if len(c.nodes) == 0 {
		return ""
	}
	return c.nodes[0].uri.Vhost
}

// Channel runs use on a channel of its own, for what this package has no word for. The channel is on
// the publishing connection, and is not reopened. If ctx ends first, Channel returns at once and use
// is left to finish alone, so it should watch ctx too.
func (c *Client) Channel(ctx context.Context, use func(*amqp.Channel) error) error {
	return c.onChannel(ctx, func(ch *channel) error { return use(ch.Channel) })
}

func (c *Client) onChannel(ctx context.Context, use func(*channel) error) error {
	result := make(chan error, 1)
	go func() {
		ch, err := c.publishing.open(ctx)
		if err == nil {
			err = use(ch)
			_ = ch.Close()
		}
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return c.publishing.explain(ctx)
	}
}

// Close closes the subscriptions and then the connections, within a few seconds whatever the broker
// does. Messages that are still unconfirmed fail, and the client cannot be used again.
func (c *Client) Close() error {
	var closing sync.WaitGroup
	for _, s := range c.subscribed() {
		closing.Go(func() { _ = s.Close() })
	}
	closing.Wait()
	c.end(fmt.Errorf("the client is %w", message.ErrClosed))
	for _, l := range []*link{c.consuming, c.publishing} {
		if started, _ := l.status(); started {
			<-l.done
		}
	}
	return nil
}

func (c *Client) subscribed() []*Subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.subscriptions))
}
