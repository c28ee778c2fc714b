// Package poll consumes at the program's pace and not the broker's: in slices with a pause between
// them, or one typed message at a time.
package poll

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"example.com/warren/shared/message"
)

// Settings say how to poll. Embed them in a program's settings.
type Settings struct {
	Interval time.Duration `envconfig:"POLL_INTERVAL" min:"0s" desc:"poll, with this pause after each slice; subscribe when unset"`
	Batch    int           `envconfig:"POLL_BATCH" default:"10" min:"1" max:"65535" desc:"the most messages in one slice, when polling"`
}

// Slices returns a subscription that yields Batch messages, or fewer if the queue runs dry, waits
// until they are settled, and pauses for Interval. It holds no message during a pause, so other
// consumers get them all, and the queue's order and redelivery counts are left as they were.
//
// A Batch of zero is 10, and an Interval of zero is a second. Closing it closes source.
func Slices(source message.Poller, settings Settings) message.Subscription {
	if settings.Batch < 1 {
		settings.Batch = 10
	}
	if settings.Interval <= 0 {
		settings.Interval = time.Second
	}
	s := &slicer{
		source: source, settings: settings,
		turn: make(chan struct{}, 1), settled: make(chan time.Time, settings.Batch),
	}
	s.open, s.close = context.WithCancelCause(context.Background())
	return s
}

type slicer struct {
	source   message.Poller
	settings Settings
	open     context.Context
	close    context.CancelCauseFunc
	settled  chan time.Time // when each delivery of this slice was

	turn      chan struct{} // a lock on the rest, which a context can give up waiting for
	taken     int
	unsettled int
	over      bool      // the slice is full, or the queue was empty
	ended     time.Time // when the pause began
}

func (s *slicer) Next(ctx context.Context) (message.Delivery, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		if s.over {
			if err := s.pause(ctx); err != nil {
				return nil, err
			}
		}
		d, err := s.source.Take(ctx)
		if errors.Is(err, message.ErrEmpty) {
			s.over, s.ended = true, time.Now()
			continue
		}
		if err != nil {
			return nil, err
		}
		s.taken++
		s.unsettled++
		s.over = s.taken == s.settings.Batch
		return watched{d, sync.OnceFunc(func() { s.settled <- time.Now() })}, nil
	}
}

// pause waits out the slice and the interval. If ctx ends, the next call waits only for the rest.
func (s *slicer) pause(ctx context.Context) error {
	for {
		var resume <-chan time.Time
		if s.unsettled == 0 {
			resume = time.After(time.Until(s.ended.Add(s.settings.Interval)))
		}
		select {
		case at := <-s.settled:
			if s.unsettled--; at.After(s.ended) {
				s.ended = at
			}
		case <-resume:
			s.taken, s.over = 0, false
			return nil
		case <-s.open.Done():
			return context.Cause(s.open)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *slicer) Close() error {
	s.close(fmt.Errorf("the polling subscription is %w", message.ErrClosed))
	return s.source.Close()
}

// watched is a delivery that says when it is settled.
type watched struct {
	message.Delivery
	settled func()
}

func (w watched) Ack() {
	w.Delivery.Ack()
	w.settled()
}

func (w watched) Fail(ctx context.Context, reason error) error {
	err := w.Delivery.Fail(ctx, reason)
	if err == nil {
		w.settled()
	}
	return err
}
