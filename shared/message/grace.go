package message

import (
	"context"
	"errors"
	"time"
)

// ErrCutOff ends work that outlasted the grace period.
var ErrCutOff = errors.New("the grace period ended before the work in hand did")

const defaultGrace = 25 * time.Second

type graceKey struct{}

// WithGrace sets how long work that has begun may go on after ctx ends. The default is 25 seconds.
func WithGrace(ctx context.Context, grace time.Duration) context.Context {
	return context.WithValue(ctx, graceKey{}, grace)
}

// Graceful returns a context for work that has begun: it ends one grace period after ctx does.
func Graceful(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, ok := ctx.Value(graceKey{}).(time.Duration)
	if !ok {
		grace = defaultGrace
	}
	work, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			cancel(ErrCutOff)
		case <-work.Done():
		}
	})
	return work, func() { stop(); cancel(nil) }
}
