package rabbit

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"example.com/warren/shared/message"
)

// Publisher is a message.Publisher on a channel of its own. It keeps a window of messages in flight,
// for one caller with a stream as for many that block, and after a reconnect it sends again, in
// order, those that were not confirmed.
type Publisher struct {
	client *Client
	route  Route
	window window

	// A caller's publisher listens for replies on each new channel, and sends nothing twice.
	listen func(*channel) error

	ctx context.Context
	end context.CancelCauseFunc

	mu      sync.Mutex
	started bool
	queue   chan *flight // has room for the whole window
	backlog []*flight    // sent before the queue; belongs to run
}

// Publisher returns a publisher that declares its route on first use and after each reconnect.
func (c *Client) Publisher(route Route) *Publisher {
	p := &Publisher{client: c, route: route, window: newWindow(), queue: make(chan *flight, windowMessages)}
	p.ctx, p.end = context.WithCancelCause(c.ctx)
	if _, err := arguments(p.String(), nil, route.Exchange.Name); err != nil {
		p.end(err)
	}
	return p
}

// Publish implements message.Publisher.
func (p *Publisher) Publish(ctx context.Context, m message.Message) error {
	f, err := p.start(ctx, m)
	if err != nil {
		return err
	}
	return f.Wait(ctx)
}

// PublishAsync implements message.Publisher.
func (p *Publisher) PublishAsync(ctx context.Context, m message.Message) (message.Receipt, error) {
	f, err := p.start(ctx, m)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Close frees the publisher's channel and fails what is unconfirmed. Closing the client does this
// for all its publishers.
func (p *Publisher) Close() error {
	p.end(fmt.Errorf("the publisher is %w", message.ErrClosed))
	return nil
}

// String names the publisher's destination for an error or a log.
func (p *Publisher) String() string {
	if p.route.Exchange.Name == "" {
		return "the default exchange"
	}
	return fmt.Sprintf("exchange %q", p.route.Exchange.Name)
}

func (p *Publisher) start(ctx context.Context, m message.Message) (*flight, error) {
	m.Key = cmp.Or(p.route.Key, m.Key)
	f := &flight{link: p.client.publishing, key: m.Key}
	var err error
	if f.publishing, f.headerSize, err = encode(p.client.stamp(m)); err != nil {
		return nil, err
	}
	if ctx.Err() != nil || p.window.enter(ctx, f) != nil {
		return nil, f.giveUp(f.link.explain(ctx))
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		f.land(f.giveUp(context.Cause(p.ctx)))
		return nil, f.err
	}
	if !p.started {
		p.started = true
		go p.run()
	}
	p.queue <- f
	return f, nil
}

func (p *Publisher) run() {
	err := p.client.publishing.keep(p.ctx, p.String(), p.session)
	p.end(err)

	p.mu.Lock()
	close(p.queue)
	p.mu.Unlock()
	for f := range p.queue {
		p.backlog = append(p.backlog, f)
	}
	for _, f := range p.backlog {
		f.land(f.giveUp(context.Cause(p.ctx)))
	}
}

// session publishes on one channel until it closes. This goroutine writes while another awaits the
// confirms.
func (p *Publisher) session(ch *channel) error {
	if err := p.client.declareRoute(ch, p.route); err != nil {
		return err
	}
	if p.listen != nil {
		if err := p.listen(ch); err != nil {
			return err
		}
	}
	confirms, err := awaitConfirms(p.ctx, ch, p.String())
	if err != nil {
		return err
	}
	for p.writeNext(ch, confirms) {
	}
	unconfirmed := confirms.stop()
	select {
	case <-ch.closed:
		return p.salvage(unconfirmed, ch.cause)
	case <-p.ctx.Done():
		p.backlog = append(unconfirmed, p.backlog...)
		return nil
	}
}

// writeNext writes one message, and reports whether the channel is good for another.
func (p *Publisher) writeNext(ch *channel, confirms *confirms) bool {
	var f *flight
	if len(p.backlog) > 0 {
		f, p.backlog = p.backlog[0], p.backlog[1:]
	} else {
		select {
		case f = <-p.queue:
		case <-ch.closed:
			return false
		case <-p.ctx.Done():
			return false
		}
	}
	if limit := ch.conn.Config.FrameSize; limit > 0 && f.headerSize > limit {
		f.land(fmt.Errorf("%w: its headers must fit one frame of %d bytes", message.ErrTooLarge, limit))
		return true
	}
	if !f.takeOff() {
		f.land(message.ErrOutcomeUnknown)
		return true
	}

	mandatory, immediate := !p.route.Broadcast, false
	confirm, err := ch.PublishWithDeferredConfirm(p.route.Exchange.Name, f.key, mandatory, immediate, f.publishing)
	if err != nil {
		p.backlog = append([]*flight{f}, p.backlog...)
		return false
	}
	f.channel, f.confirm = ch, confirm
	confirms.written <- f
	if !f.suspect {
		return true
	}
	select {
	case <-f.landed:
		return true
	case <-ch.closed:
	case <-p.ctx.Done():
	}
	return false
}
