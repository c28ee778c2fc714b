package scenario

import (
	"context"
	"errors"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
)

var fanout = []Scenario{
	{Name: "pubsub/run bare, the publisher sends samples", play: barePublisher},
	{Name: "pubsub/each current subscriber gets each message", play: everySubscriber},
	{Name: "pubsub/what is sent to nobody is no error, and is gone", play: noSubscribers},
	{Name: "pubsub/a subscriber's queue goes when it does", play: queueGoes},
	{Name: "pubsub/other types are skipped", play: otherTypes},
	{Name: "pubsub/a topic exchange selects by routing key", play: topics},
	{Name: "pubsub/a group keeps what is sent while it is away", play: groupAway},
	{Name: "pubsub/members of a group take turns", play: groupShares},
	{Name: "pubsub/a retry reaches its own group alone", play: groupRetries},
	{Name: "pubsub/a subscriber subscribes again after a cut", play: cutSubscriber, Disruptive: true},
	{Name: "pubsub/cut connections lose a group nothing", play: cutGroup, Disruptive: true},
}

var billing = program.Settings{"GROUP": "billing"}

func barePublisher(ctx context.Context, e *Env) error {
	subscriber := e.serve(ctx, program.Subscriber, nil)
	sent := e.finish(ctx, e.start(ctx, program.Publisher, nil), 0)
	e.require(hasType(sent, "order.placed") && hasType(sent, "order.cancelled"), "it sent %v, want both types", sent)
	e.account(ctx, sent, subscriber)
	return e.err
}

// getsOnly requires that a subscriber handles these inputs, each once, and nothing else; it then stops the subscriber.
func getsOnly(ctx context.Context, e *Env, subscriber *program.Process, inputs []program.Input) {
	e.lines(ctx, subscriber, len(inputs))
	e.intact("a subscriber got", e.stop(ctx, subscriber), inputs)
}

func everySubscriber(ctx context.Context, e *Env) error {
	subscribers := []*program.Process{
		e.serve(ctx, program.Subscriber, nil), e.serve(ctx, program.Subscriber, nil), e.serve(ctx, program.Subscriber, billing),
	}
	inputs := orders("event", 100)
	e.send(ctx, program.Publisher, nil, inputs...)
	for _, subscriber := range subscribers {
		getsOnly(ctx, e, subscriber, inputs)
	}
	return e.err
}

func noSubscribers(ctx context.Context, e *Env) error {
	e.send(ctx, program.Publisher, nil, orders("unheard", 5)...)
	subscriber := e.serve(ctx, program.Subscriber, nil)
	heard := orders("heard", 5)
	e.send(ctx, program.Publisher, nil, heard...)
	getsOnly(ctx, e, subscriber, heard)
	return e.err
}

// queueGoes learns whether any queue is bound by asking the broker to delete the exchange only if it is unused.
func queueGoes(ctx context.Context, e *Env) error {
	unused := func() (bool, error) {
		err := e.conn.Do(func(ch *amqp.Channel) error { return ch.ExchangeDelete(e.events(), true, false) })
		if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Code == amqp.PreconditionFailed {
			return false, nil
		}
		return err == nil, err
	}
	subscriber := e.serve(ctx, program.Subscriber, nil)
	e.step(func() error {
		gone, err := unused()
		if gone {
			return errors.New("a running subscriber has no queue bound")
		}
		return err
	})
	e.stop(ctx, subscriber)
	e.step(func() error { return wait.For(ctx, "the subscriber's queue to go", unused) })
	return e.err
}

func otherTypes(ctx context.Context, e *Env) error {
	inOrder := program.Settings{"WORKERS": "1"}
	alone, member := e.serve(ctx, program.Subscriber, inOrder), e.serve(ctx, program.Subscriber, inOrder.With(billing))
	e.publish(ctx, e.events(), "", amqp.Publishing{MessageId: "other", Type: "stock.counted", Body: []byte(`{}`)})
	// The other type would be parked by the time that this one has been through the same retries.
	wanted := failing("wanted", 2)
	e.send(ctx, program.Publisher, nil, wanted, program.Order("last"))
	getsOnly(ctx, e, alone, []program.Input{program.Order("last")})
	getsOnly(ctx, e, member, []program.Input{wanted, program.Order("last")})
	e.depth(ctx, e.events()+".billing.parked", 0)
	e.depth(ctx, e.events()+".billing", 0)
	return e.err
}

func topics(ctx context.Context, e *Env) error {
	key := func(key string) program.Settings {
		return program.Settings{"EXCHANGE_KIND": "topic", "ROUTING_KEY": key}
	}
	european, all := e.serve(ctx, program.Subscriber, key("eu.*")), e.serve(ctx, program.Subscriber, key("#"))
	american, french := orders("us", 3), orders("fr", 3)
	e.send(ctx, program.Publisher, key("us.ny"), american...)
	e.send(ctx, program.Publisher, key("eu.fr"), french...)
	getsOnly(ctx, e, european, french)
	getsOnly(ctx, e, all, slices.Concat(american, french))
	return e.err
}

func groupAway(ctx context.Context, e *Env) error {
	e.stop(ctx, e.serve(ctx, program.Subscriber, billing))
	inputs := orders("missed", 20)
	e.send(ctx, program.Publisher, nil, inputs...)
	getsOnly(ctx, e, e.serve(ctx, program.Subscriber, billing), inputs)
	return e.err
}

func groupShares(ctx context.Context, e *Env) error {
	first, second := e.serve(ctx, program.Subscriber, billing), e.serve(ctx, program.Subscriber, billing)
	inputs := taking(2, orders("event", 200)...)
	e.account(ctx, e.send(ctx, program.Publisher, nil, inputs...), first, second)
	some, others := e.stop(ctx, first), e.stop(ctx, second)
	e.require(len(some) > 0 && len(others) > 0, "the members handled %d and %d", len(some), len(others))
	e.intact("the group got", slices.Concat(some, others), inputs)
	return e.err
}

// groupRetries counts the queue of a group that is away: a retry that went through the exchange would be there twice.
func groupRetries(ctx context.Context, e *Env) error {
	e.stop(ctx, e.serve(ctx, program.Subscriber, program.Settings{"GROUP": "shipping"}))
	member := e.serve(ctx, program.Subscriber, billing)
	e.send(ctx, program.Publisher, nil, failing("flaky", 1))
	attempt := find(e.lines(ctx, member, 1), "flaky").Attempt
	e.require(attempt == 2, "it was handled at attempt %d, want 2", attempt)
	e.takeOne(ctx, e.events()+".shipping")
	return e.err
}

func cutSubscriber(ctx context.Context, e *Env) error {
	subscriber := e.serve(ctx, program.Subscriber, nil)
	e.cut(ctx, subscriber)
	inputs := orders("after", 10)
	e.send(ctx, program.Publisher, nil, inputs...)
	getsOnly(ctx, e, subscriber, inputs)
	return e.err
}

func cutGroup(ctx context.Context, e *Env) error {
	return cutMidStream(ctx, e, program.Publisher, e.serve(ctx, program.Subscriber, billing))
}
