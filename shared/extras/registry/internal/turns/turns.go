// Package turns lets one worker of a process at a time work on a message.
package turns

import (
	"context"
	"sync"
)

// Key names a message in a queue.
type Key struct{ ID, Queue string }

// Turns holds a lock for each key that is in use. The zero value is ready.
type Turns struct {
	taken sync.Map // Key to a channel that is closed when the turn ends
}

// Take waits for the key's turn, and returns the function that ends it.
func (t *Turns) Take(ctx context.Context, key Key) (done func(), err error) {
	mine := make(chan struct{})
	for {
		other, taken := t.taken.LoadOrStore(key, mine)
		if !taken {
			return func() { t.taken.Delete(key); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
