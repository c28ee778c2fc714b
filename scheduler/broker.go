package main

import (
	"context"
	"errors"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

// broker is firing.Broker on RabbitMQ.
type broker struct {
	*rabbit.Client
	commands, parked declared
}

func newBroker(env *environment) broker {
	commands := env.route()
	parked := rabbit.ToQueue(commands.Queues[0].Parked())
	return broker{
		env.client,
		declared{env.client, commands, env.client.Publisher(commands)},
		declared{env.client, parked, env.client.Publisher(parked)},
	}
}

// Open leaves out the exchange's kind, so it is never declared: destinations belong to others.
func (b broker) Open(exchange string) (message.Publisher, func()) {
	return closable(b.Publisher(rabbit.Route{Exchange: rabbit.Exchange{Name: exchange}}))
}

func closable(publisher *rabbit.Publisher) (message.Publisher, func()) {
	return publisher, func() { _ = publisher.Close() }
}

func (b broker) Command(ctx context.Context, m message.Message) error {
	return b.commands.publish(ctx, m)
}

func (b broker) Park(ctx context.Context, m message.Message) error { return b.parked.publish(ctx, m) }

// declared publishes to one of the scheduler's own queues, which it puts back if someone has deleted it.
type declared struct {
	client    *rabbit.Client
	route     rabbit.Route
	publisher *rabbit.Publisher
}

func (d declared) publish(ctx context.Context, m message.Message) error {
	err := d.publisher.Publish(ctx, m)
	if errors.Is(err, message.ErrUnroutable) {
		if err = d.client.Declare(ctx, d.route); err == nil {
			err = d.publisher.Publish(ctx, m)
		}
	}
	return err
}
