package telemetry

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/trace"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rpc"
)

// Handler gives each attempt at a message from the queue a span, a child of the one that sent it.
func (t *Telemetry) Handler(queue string, next message.Handler) message.Handler {
	return message.HandlerFunc(func(ctx context.Context, m message.Message) error {
		ctx = t.propagator.Extract(ctx, carrier(m.Headers))
		ctx, end := t.start(ctx, t.process, trace.SpanKindConsumer, queue, m)
		err := message.Safely(ctx, next, m)
		end(err)
		return err
	})
}

// Publisher gives each message a span that lasts until it is stored. That of PublishAsync ends with
// Wait. The destination is the name of the exchange or queue.
func (t *Telemetry) Publisher(destination string, next message.Publisher) message.Publisher {
	return publisher{sender{t, trace.SpanKindProducer, destination}, next}
}

// Caller gives each call a span that lasts until the reply. An rpc.Error marks it as failed.
func (t *Telemetry) Caller(destination string, next message.Caller) message.Caller {
	return caller{sender{t, trace.SpanKindClient, destination}, next}
}

type sender struct {
	telemetry   *Telemetry
	kind        trace.SpanKind
	destination string
}

// start begins m's span, and puts it into m. A message that is passed on outside any span stays in
// the trace that it came with.
func (s sender) start(ctx context.Context, m *message.Message) (context.Context, func(error)) {
	t := s.telemetry
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = t.propagator.Extract(ctx, carrier(m.Headers))
	}
	if m.ID == "" {
		m.ID = message.NewID()
	}
	ctx, end := t.start(ctx, t.send, s.kind, s.destination, *m)
	*m = t.Inject(ctx, *m)
	return ctx, end
}

type publisher struct {
	sender
	next message.Publisher
}

func (p publisher) Publish(ctx context.Context, m message.Message) error {
	ctx, end := p.start(ctx, &m)
	err := p.next.Publish(ctx, m)
	end(err)
	return err
}

func (p publisher) PublishAsync(ctx context.Context, m message.Message) (message.Receipt, error) {
	ctx, end := p.start(ctx, &m)
	next, err := p.next.PublishAsync(ctx, m)
	if err != nil {
		end(err)
		return nil, err
	}
	return receipt{next, end}, nil
}

type receipt struct {
	next message.Receipt
	end  func(error)
}

func (r receipt) Wait(ctx context.Context) error {
	err := r.next.Wait(ctx)
	r.end(err)
	return err
}

type caller struct {
	sender
	next message.Caller
}

func (c caller) Call(ctx context.Context, request message.Message) (message.Message, error) {
	pending, err := c.CallAsync(ctx, request)
	if err != nil {
		return message.Message{}, err
	}
	return pending.Wait(ctx)
}

func (c caller) CallAsync(ctx context.Context, request message.Message) (message.PendingReply, error) {
	ctx, end := c.start(ctx, &request)
	next, err := c.next.CallAsync(ctx, request)
	if err != nil {
		end(err)
		return nil, err
	}
	return pendingReply{next, end}, nil
}

type pendingReply struct {
	next message.PendingReply
	end  func(error)
}

// Stored passes on what schedule.Client asks of a transport that can tell.
func (p pendingReply) Stored(ctx context.Context) error {
	if request, ok := p.next.(interface{ Stored(context.Context) error }); ok {
		return request.Stored(ctx)
	}
	return errors.ErrUnsupported
}

func (p pendingReply) Wait(ctx context.Context) (message.Message, error) {
	reply, err := p.next.Wait(ctx)
	outcome := err
	if reply.Type == (rpc.Error{}).MessageType() {
		remote, _ := message.Decode[rpc.Error](reply) // if it cannot be read, the call still failed
		outcome = &remote
	}
	p.end(outcome)
	return reply, err
}
