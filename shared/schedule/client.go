package schedule

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"example.com/warren/shared/message"
)

// resendPause keeps a client from spinning on a channel that closes as soon as it is used.
const resendPause = 100 * time.Millisecond

// Client sends commands to a scheduler, and is safe for concurrent use. A command that is cut off by
// a reconnect is sent again, which is safe, since a repeat changes nothing.
type Client struct {
	// Unattended, if set, reports whether it is known that no scheduler runs. A command is then
	// answered Queued as soon as the broker has it. Set it before the first command.
	Unattended func() bool

	caller message.Caller

	mu     sync.Mutex
	latest map[string]*Pending // by schedule id
}

// NewClient returns a client that sends through caller, which must keep each message's routing key.
func NewClient(caller message.Caller) *Client {
	return &Client{caller: caller, latest: map[string]*Pending{}}
}

// Send sends a command and returns its answer, which is Queued if the broker has stored the command
// and ctx ends before a scheduler answers. An error means that it may not be stored.
func (c *Client) Send(ctx context.Context, command Command) (Answer, error) {
	return c.Start(ctx, command).Wait()
}

// Pending stands for a command in flight.
type Pending struct {
	done   chan struct{}
	answer Answer
	err    error
	ahead  *Pending // if it gave up its turn, the command that it was waiting for
}

// Wait returns what Send would have, by the deadline of the context that Start was given.
func (p *Pending) Wait() (Answer, error) {
	<-p.done
	return p.answer, p.err
}

// Start is Send for many commands in flight. Commands for one schedule apply in the order of the
// calls: each waits for the one before, which might otherwise be sent again behind it.
func (c *Client) Start(ctx context.Context, command Command) *Pending {
	m, id := command.Encode()
	p := &Pending{done: make(chan struct{}), answer: Answer{ID: id}}
	c.mu.Lock()
	before := c.latest[id]
	c.latest[id] = p
	c.mu.Unlock()
	for before != nil {
		select {
		case <-before.done:
			before = before.ahead
		case <-ctx.Done():
			// Step out of the line, so that the next command waits for the one still in flight.
			c.finish(id, p, before, fmt.Errorf("%w: %w", message.ErrNotSent, ctx.Err()))
			return p
		}
	}
	call, err := c.caller.CallAsync(ctx, m)
	if err != nil {
		c.finish(id, p, nil, err)
		return p
	}
	go func() {
		reply, err := c.await(ctx, m, call)
		if errors.Is(err, message.ErrNoReply) {
			p.answer.Status, p.answer.Reason, err = Queued, "no scheduler answered; the command waits in the queue until one runs", nil
		} else if err == nil {
			p.answer, err = message.Decode[Answer](reply)
			p.answer.ID, p.answer.Repeat = id, reply.Headers[HeaderRepeat] == true
		}
		c.finish(id, p, nil, err)
	}()
	return p
}

// finish ends p, and leaves unfinished, which may be nil, as the latest command for its schedule.
func (c *Client) finish(id string, p, unfinished *Pending, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest[id] == p {
		delete(c.latest, id)
		if unfinished != nil {
			c.latest[id] = unfinished
		}
	}
	p.err, p.ahead = err, unfinished
	close(p.done)
}

// await returns the reply to a call, which it makes again for as long as it is cut off.
func (c *Client) await(ctx context.Context, m message.Message, call message.PendingReply) (message.Message, error) {
	for {
		reply, err := c.wait(ctx, call)
		if !errors.Is(err, message.ErrOutcomeUnknown) || ctx.Err() != nil {
			return reply, err
		}
		select {
		case <-time.After(resendPause):
		case <-ctx.Done():
		}
		var notSent error
		if call, notSent = c.caller.CallAsync(ctx, m); notSent != nil {
			return reply, err // the first may be stored all the same
		}
	}
}

func (c *Client) wait(ctx context.Context, call message.PendingReply) (message.Message, error) {
	request, ok := call.(interface{ Stored(context.Context) error })
	if ok && c.Unattended != nil && c.Unattended() && request.Stored(ctx) == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		cancel()
	}
	return call.Wait(ctx)
}

// List yields the pending schedules, soonest first, and waits up to timeout for each page of them.
// It is no snapshot: a schedule that fires or is replaced meanwhile may be missed or seen twice.
func (c *Client) List(ctx context.Context, timeout time.Duration) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for cursor := ""; ; {
			page, err := c.page(ctx, cursor, timeout)
			if err != nil {
				yield(Entry{}, fmt.Errorf("asking the scheduler for its list: %w", err))
				return
			}
			for _, entry := range page.Schedules {
				if !yield(entry, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

func (c *Client) page(ctx context.Context, cursor string, timeout time.Duration) (Page, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request := message.Message{Headers: message.Headers{HeaderList: cursor}}
	call, err := c.caller.CallAsync(ctx, request)
	if err != nil {
		return Page{}, err
	}
	reply, err := c.await(ctx, request, call)
	if err != nil {
		return Page{}, err
	}
	if reply.Type != (Page{}).MessageType() {
		return Page{}, fmt.Errorf("it answered %.200s", reply.Body)
	}
	return message.Decode[Page](reply)
}
