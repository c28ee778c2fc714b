package rabbit

import (
	"context"
	"fmt"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/semaphore"

	"example.com/warren/shared/message"
)

// A publisher holds at most this much unconfirmed. A larger message travels alone.
const (
	windowMessages = 2048
	windowBytes    = 8 << 20
)

// window bounds what a publisher holds. One semaphore keeps both limits, since every message weighs
// at least its share of the bytes.
type window struct{ room *semaphore.Weighted }

func newWindow() window { return window{semaphore.NewWeighted(windowBytes)} }

// enter waits until f fits. f leaves the window when it lands.
func (w window) enter(ctx context.Context, f *flight) error {
	f.window, f.landed = w, make(chan struct{})
	f.weight = int64(min(max(f.headerSize+len(f.publishing.Body), windowBytes/windowMessages), windowBytes))
	if w.room.TryAcquire(f.weight) {
		return nil
	}
	return w.room.Acquire(ctx, f.weight)
}

// The states of a flight.
const (
	waiting   int32 = iota // not written yet
	written                // the broker may have it
	abandoned              // nobody waits for it any more
)

// flight is one message, from its place in the window to the broker's word on it.
type flight struct {
	link   *link
	window window
	weight int64
	state  atomic.Int32

	// Only the publisher's goroutines touch these.
	key        string
	publishing amqp.Publishing
	headerSize int
	confirm    *amqp.DeferredConfirmation
	suspect    bool // it was in flight when the broker closed the channel

	// These are fixed once landed is closed.
	landed  chan struct{}
	channel *channel // the last that it was written to
	err     error
}

// takeOff reports whether the message is still wanted, and if so marks it as written.
func (f *flight) takeOff() bool {
	return f.state.CompareAndSwap(waiting, written) || f.state.Load() == written
}

// land gives the flight its result, exactly once.
func (f *flight) land(err error) {
	f.err, f.publishing = err, amqp.Publishing{}
	close(f.landed)
	f.window.room.Release(f.weight)
}

// giveUp is the error for a flight that will get no word from the broker.
func (f *flight) giveUp(cause error) error {
	if f.state.Swap(abandoned) == waiting {
		return fmt.Errorf("%w: %w", message.ErrNotSent, cause)
	}
	return fmt.Errorf("%w: %w", message.ErrOutcomeUnknown, cause)
}

// Wait implements message.Receipt.
func (f *flight) Wait(ctx context.Context) error {
	select {
	case <-f.landed:
		return f.err
	default:
	}
	select {
	case <-f.landed:
		return f.err
	case <-ctx.Done():
		return f.giveUp(f.link.explain(ctx))
	}
}
