// Package poll waits for conditions that nothing announces.
package poll

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// patience bounds a wait whose context has no earlier deadline. It allows for a busy machine.
const patience = 5 * time.Minute

// ErrExited ends a wait early: the server it waits for is no longer running.
var ErrExited = errors.New("it exited")

// Until calls check until it returns nil or ErrExited, or the context ends.
func Until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil || errors.Is(err, ErrExited) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last seen: %w)", ctx.Err(), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
