// Package wait waits for a condition that another process will bring about.
package wait

import (
	"context"
	"fmt"
	"time"
)

// For asks done until it says yes or fails, or until ctx ends. Its error begins "waiting for <what>".
func For(ctx context.Context, what string, done func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		ok, err := done()
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if ok {
			return nil
		}
		if err := Sleep(ctx, pause); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

// Sleep lets d pass, unless ctx ends first. It is for pacing load and faults; to learn that something happened, use For.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
