package jsonl

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/warren/shared/message"
)

// Sending holds the settings of a program that sends its input.
type Sending struct {
	Timeout  time.Duration   `envconfig:"TIMEOUT" default:"30s" min:"1ms" desc:"how long to wait for the broker, and then for each message"`
	Headers  message.Headers `envconfig:"HEADERS" desc:"added to each message, as name:value,name:value"`
	Lifetime time.Duration   `envconfig:"LIFETIME" min:"0s" max:"87600h" desc:"how long each message may wait to be handled; for ever when unset"`
}

// Message returns a line's message with the headers and lifetime added. Its routing key is its type.
func (s Sending) Message(line Line) message.Message {
	m := line.Message
	m.Key, m.Headers, m.Lifetime = m.Type, s.Headers, s.Lifetime
	return m
}

// Await gives a first contact with the broker the timeout, so that an absent broker is one error and
// not one for each line.
func (s Sending) Await(ctx context.Context, connect func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	err := connect(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("gave up after TIMEOUT=%s: %w; start the broker, or check AMQP_URL", s.Timeout, err)
	}
	return err
}

// unconfirmed is a line whose message is on its way. Its exported fields are what gets printed.
type unconfirmed struct {
	ID   string `json:"id"`
	Type string `json:"type"`

	number  int
	receipt message.Receipt
	ctx     context.Context
	cancel  context.CancelFunc
}

// Send publishes each line without waiting for the one before, and prints {"id","type"} for each
// once it is confirmed, in order. A line that fails does not stop the others. When ctx ends, Send
// reads no further and waits for those in flight.
func (s Sending) Send(ctx context.Context, in *Input, to message.Publisher, out *Output) error {
	work, stop := message.Graceful(ctx)
	defer stop()
	group, reading := errgroup.WithContext(ctx)
	inFlight := make(chan *unconfirmed, 4096) // more than a publisher's window, which sets the pace

	group.Go(func() error {
		defer close(inFlight)
		for line := range in.Lines(reading) {
			u := &unconfirmed{ID: line.Message.ID, Type: line.Message.Type, number: line.Number}
			u.ctx, u.cancel = context.WithTimeout(work, s.Timeout)
			var err error
			if u.receipt, err = to.PublishAsync(u.ctx, s.Message(line)); err == nil {
				inFlight <- u
				continue
			}
			u.cancel()
			if errors.Is(err, message.ErrNotSent) {
				// The broker took nothing for a whole timeout. Each further line would wait as long.
				return fmt.Errorf("line %d and all after it were %w", line.Number, err)
			}
			in.Fail(line.Number, err)
		}
		return nil
	})
	group.Go(func() error {
		err := report(inFlight, in, out)
		if err != nil {
			stop()
			go func() {
				for u := range inFlight {
					u.cancel()
				}
			}()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return in.Err()
}

func report(inFlight <-chan *unconfirmed, in *Input, out *Output) error {
	for u := range inFlight {
		err := u.receipt.Wait(u.ctx)
		u.cancel()
		switch {
		case errors.Is(err, message.ErrMisconfigured):
			return fmt.Errorf("line %d and all after it: %w", u.number, err)
		case err != nil:
			in.Fail(u.number, fmt.Errorf("message %s: %w", u.ID, err))
		default:
			if err := out.Print(u); err != nil {
				return err
			}
		}
	}
	return nil
}
