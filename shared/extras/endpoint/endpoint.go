// Package endpoint lets code ask for a sender or a receiver by name. What the name stands for is set
// in code, and can be changed in the environment.
package endpoint

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"example.com/warren/shared/extras/poll"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/service"
)

// Directory makes senders and receivers. Ask for them all at start-up: an unknown name, a bad setting
// or a missing codec is then a service.UsageError, and no message is at stake.
type Directory struct {
	rabbit   transport
	memory   transport
	defaults map[string]Settings
}

// New returns a directory of the names in defaults, and of any that the environment gives a queue or
// an exchange. The client connects only if an endpoint uses it.
func New(client *rabbit.Client, defaults map[string]Settings) *Directory {
	return &Directory{onRabbit{client}, inMemory{new(memory.Broker)}, defaults}
}

func (d *Directory) find(name string) (Settings, transport, error) {
	s, err := d.defaults[name].load(prefix(name))
	switch {
	case err != nil:
		return s, nil, service.Usagef("endpoint %q: %w", name, err)
	case s.Queue == "" && s.Exchange == "":
		return s, nil, service.Usagef("unknown endpoint %q: set %s_QUEUE or %[2]s_EXCHANGE, or use one of %q",
			name, prefix(name), slices.Sorted(maps.Keys(d.defaults)))
	case s.Transport == Memory:
		return s, d.memory, nil
	}
	return s, d.rabbit, nil
}

// Sender is a message.Publisher that gives each message the endpoint's headers and lifetime, where
// it has none of its own.
type Sender struct {
	settings  Settings
	publisher message.Publisher
}

// Sender returns a sender, which is safe for concurrent use. Keep it: each has a channel of its own.
func (d *Directory) Sender(name string) (*Sender, error) {
	s, transport, err := d.find(name)
	if err != nil {
		return nil, err
	}
	return &Sender{s, transport.publisher(s)}, nil
}

// Send publishes body in the endpoint's content type.
func (s *Sender) Send(ctx context.Context, body message.Body) error {
	m, err := message.NewAs(s.settings.ContentType, body)
	if err != nil {
		return err
	}
	return s.Publish(ctx, m)
}

// Publish implements message.Publisher.
func (s *Sender) Publish(ctx context.Context, m message.Message) error {
	return s.publisher.Publish(ctx, s.address(m))
}

// PublishAsync implements message.Publisher.
func (s *Sender) PublishAsync(ctx context.Context, m message.Message) (message.Receipt, error) {
	return s.publisher.PublishAsync(ctx, s.address(m))
}

func (s *Sender) address(m message.Message) message.Message {
	m.Key, m.Lifetime = cmp.Or(m.Key, m.Type), cmp.Or(m.Lifetime, s.settings.Lifetime)
	m.Headers = s.settings.Headers.With(m.Headers)
	return m
}

// Receiver consumes from an endpoint, by subscription or by polling.
type Receiver struct {
	Settings  Settings // as they came out of the code and the environment
	transport transport
}

// Receiver returns a receiver that is not consuming yet.
func (d *Directory) Receiver(name string) (*Receiver, error) {
	s, transport, err := d.find(name)
	if err != nil {
		return nil, err
	}
	return &Receiver{s, transport}, nil
}

// Serve is message.Serve on the endpoint.
func (r *Receiver) Serve(ctx context.Context, handler message.Handler) error {
	return message.Serve(ctx, r.Subscribe(r.Settings.Prefetch), handler, r.Settings.Workers)
}

// Subscribe starts consuming. It fits gate.Consumer.
func (r *Receiver) Subscribe(prefetch int) message.Subscription {
	s := r.Settings
	if s.PollInterval > 0 {
		return poll.Slices(r.transport.poll(s), poll.Settings{Interval: s.PollInterval, Batch: s.PollBatch})
	}
	return r.transport.subscribe(s, prefetch)
}
