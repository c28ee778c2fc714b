package rabbit

import (
	"context"
	"errors"
	"log/slog"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// channel is an AMQP channel that can say when and why it closed. It is never reopened, so a
// delivery tag or a confirm always means what it meant when it was issued.
type channel struct {
	*amqp.Channel
	conn   *connection
	closed chan struct{}
	cause  *amqp.Error // set before closed is closed; nil if we closed it
}

// open waits for a connection and opens a channel on it.
func (l *link) open(ctx context.Context) (*channel, error) {
	conn, err := l.connect(ctx)
	if err != nil {
		return nil, err
	}
	raw, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	ch := &channel{Channel: raw, conn: conn, closed: make(chan struct{})}
	causes := raw.NotifyClose(make(chan *amqp.Error, 1))
	go func() {
		ch.cause = <-causes
		close(ch.closed)
	}()
	return ch, nil
}

// abandon closes the channel or, if the broker does not answer, its connection.
func (ch *channel) abandon() {
	defer time.AfterFunc(closeTimeout, ch.conn.cut).Stop()
	_ = ch.Close() // if it fails, the channel is gone already
}

// keep runs session on one channel after another, until ctx ends or the trouble is beyond mending.
// A session that returns nil gets its next channel at once.
func (l *link) keep(ctx context.Context, what string, session func(*channel) error) error {
	var pause backoff
	for ctx.Err() == nil {
		since := time.Now()
		ch, err := l.open(ctx)
		if err == nil {
			since = time.Now()
			err = session(ch)
			if err != nil && ctx.Err() == nil && !ch.conn.IsClosed() && !isFinal(err) {
				slog.Warn("starting again", "on", what, "cause", err) // the link reports a lost connection
			}
			_ = ch.Close()
		}
		if isFinal(err) {
			return err
		}
		if err != nil {
			pause.resetIfStable(since)
			pause.sleep(ctx)
		}
	}
	return context.Cause(ctx)
}

func isFinal(err error) bool {
	return errors.Is(err, message.ErrMisconfigured) || errors.Is(err, message.ErrClosed)
}

// closure makes an error of a close notice, which is nil when the close was our own.
func closure(cause *amqp.Error) error {
	if cause == nil {
		return amqp.ErrClosed
	}
	return errors.New(cause.Reason)
}

// context returns a context that also ends when the channel closes.
func (ch *channel) context(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		select {
		case <-ch.closed:
			cancel(closure(ch.cause))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
