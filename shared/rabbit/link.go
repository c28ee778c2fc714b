package rabbit

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// link is a connection that comes back. From its first use until the client ends, it keeps one
// open to any of the nodes.
type link struct {
	client *Client
	role   string // "publishing" or "consuming"

	mu      sync.Mutex
	started bool
	conn    *connection   // nil while there is none
	trouble error         // why there is none, or that it is blocked
	changed chan struct{} // closed and replaced when conn changes
	done    chan struct{} // closed when a started link has ended
}

func newLink(client *Client, role string) *link {
	return &link{client: client, role: role, changed: make(chan struct{}), done: make(chan struct{})}
}

// connect waits for an open connection.
func (l *link) connect(ctx context.Context) (*connection, error) {
	for {
		l.mu.Lock()
		if l.client.ctx.Err() != nil {
			l.mu.Unlock()
			return nil, context.Cause(l.client.ctx)
		}
		if !l.started {
			l.started, l.trouble = true, fmt.Errorf("still connecting to %s", l.client.nodes)
			go l.maintain(l.client.ctx)
		}
		conn, changed := l.conn, l.changed
		l.mu.Unlock()
		if conn != nil && !conn.IsClosed() {
			return conn, nil
		}
		select {
		case <-changed:
		case <-l.client.ctx.Done():
		case <-ctx.Done():
			return nil, l.explain(ctx)
		}
	}
}

func (l *link) maintain(ctx context.Context) {
	defer close(l.done)
	var pause backoff
	var warned time.Time
	nodes := l.client.nodes
	for turn := 0; ctx.Err() == nil; turn++ {
		n := nodes[turn%len(nodes)]
		conn, err := dial(ctx, n, l.client.connectionName+" "+l.role)
		if err == nil {
			if !warned.IsZero() {
				slog.Info("connected", "for", l.role, "node", n.String())
			}
			since := time.Now()
			err = fmt.Errorf("lost the connection to %s: %w", n, l.watch(ctx, conn))
			l.client.interruptions.Add(1)
			pause.resetIfStable(since)
			warned = time.Time{}
		}
		if errors.Is(err, message.ErrMisconfigured) {
			l.client.end(err)
		}
		if ctx.Err() != nil {
			return
		}
		l.set(nil, err)
		if time.Since(warned) > time.Minute {
			slog.Warn("trying to connect", "for", l.role, "cause", err)
			warned = time.Now()
		}
		if (turn+1)%len(nodes) == 0 {
			pause.sleep(ctx)
		}
	}
}

// watch offers conn until it is lost or ctx ends.
func (l *link) watch(ctx context.Context, conn *connection) error {
	defer conn.cut()
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	blocks := conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	l.set(conn, nil)
	for {
		select {
		case block, open := <-blocks:
			var trouble error
			if !open {
				blocks = nil
			} else if block.Active {
				trouble = fmt.Errorf("blocked by the broker: %s", block.Reason)
				slog.Warn(trouble.Error())
			}
			l.set(conn, trouble)
		case err := <-closed:
			return closure(err)
		case <-ctx.Done():
			conn.close()
			return ctx.Err()
		}
	}
}

func (l *link) set(conn *connection, trouble error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn, l.trouble = conn, trouble
	close(l.changed)
	l.changed = make(chan struct{})
}

// status reports whether the link was ever used, and what is wrong with it now.
func (l *link) status() (started bool, trouble error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.started, l.trouble
}

// explain returns the error of ctx, which has ended, with what it was probably waiting on.
func (l *link) explain(ctx context.Context) error {
	if _, trouble := l.status(); trouble != nil {
		return fmt.Errorf("%s (%w)", trouble.Error(), ctx.Err())
	}
	return ctx.Err()
}

// backoff is a pause that doubles from 50 ms to 2 s, jittered so that clients do not return in step.
type backoff struct{ next time.Duration }

func (b *backoff) sleep(ctx context.Context) {
	b.next = min(max(2*b.next, 50*time.Millisecond), 2*time.Second)
	select {
	case <-time.After(b.next/2 + rand.N(b.next/2)):
	case <-ctx.Done():
	}
}

// resetIfStable starts afresh after something that worked for a while, but not after a flap.
func (b *backoff) resetIfStable(since time.Time) {
	if time.Since(since) > time.Second {
		b.next = 0
	}
}
