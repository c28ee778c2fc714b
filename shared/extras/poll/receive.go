package poll

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/warren/shared/message"
)

// ErrTimeout is Receive's word that no message came in time.
var ErrTimeout = errors.New("timed out")

// askEvery is how often Receive asks an empty queue again.
const askEvery = 25 * time.Millisecond

// Receive waits at most timeout for a message of T's type, and borrows no other. Settle the delivery
// once the body is dealt with: until then the message is safe in its queue.
//
// A message that is not a T fails as it would under message.Serve, and the wait goes on: one of
// another type is retried, and one that cannot be read is parked.
func Receive[T message.Body](ctx context.Context, source message.Poller, timeout time.Duration) (T, message.Delivery, error) {
	var body T
	var found bool
	var mux message.Mux
	message.Handle(&mux, func(_ context.Context, _ message.Message, decoded T) error {
		body, found = decoded, true
		return nil
	})

	wait, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for wait.Err() == nil {
		d, err := source.Take(wait)
		if err == nil {
			err = message.Process(ctx, unacknowledged{d}, &mux)
		}
		switch {
		case found:
			return body, d, nil
		case errors.Is(err, message.ErrEmpty):
			select {
			case <-time.After(askEvery):
			case <-wait.Done():
			}
		case err != nil && wait.Err() == nil:
			return body, nil, err
		}
	}
	if ctx.Err() != nil {
		return body, nil, ctx.Err()
	}
	return body, nil, fmt.Errorf("%w after %s, waiting for a message of type %s", ErrTimeout, timeout, body.MessageType())
}

// unacknowledged leaves the Ack to Receive's caller.
type unacknowledged struct{ message.Delivery }

func (unacknowledged) Ack() {}
