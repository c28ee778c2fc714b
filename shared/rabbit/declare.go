package rabbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
)

// Declare creates a route's exchange and queues now, instead of on its first use. With
// DeclareNothing it checks that they exist. It tries until ctx ends or no retry can help.
func (c *Client) Declare(ctx context.Context, route Route) error {
	for pause := (backoff{}); ; pause.sleep(ctx) {
		err := c.onChannel(ctx, func(ch *channel) error { return c.declareRoute(ch, route) })
		if err == nil || isFinal(err) || ctx.Err() != nil {
			return err
		}
		slog.Warn("declaring again", "cause", err)
	}
}

func (c *Client) declareRoute(ch *channel, route Route) error {
	if err := c.declareExchange(ch, route.Exchange); err != nil {
		return err
	}
	for _, q := range route.Queues {
		if _, err := c.declareQueue(ch, q); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) declareExchange(ch *channel, e Exchange) error {
	if e.Kind == "" || e.Name == "" {
		return nil
	}
	what := fmt.Sprintf("exchange %q", e.Name)
	args, err := arguments(what, e.Args, e.Name)
	if err != nil {
		return err
	}
	const durable, autoDelete, internal, noWait = true, false, false, false
	if c.declare == DeclareNothing {
		return ch.lookFor(what, func(ch *amqp.Channel) error {
			return ch.ExchangeDeclarePassive(e.Name, string(e.Kind), durable, autoDelete, internal, noWait, nil)
		})
	}
	return refusal("declaring "+what, ch.ExchangeDeclare(e.Name, string(e.Kind), durable, autoDelete, internal, noWait, args))
}

// declareQueue declares q and its bindings, and returns the name that it has on the broker.
func (c *Client) declareQueue(ch *channel, q Queue) (string, error) {
	private := q.Type == Private
	if private != (q.Name == "") {
		return "", fmt.Errorf("%w: a queue has either a name or the type Private", message.ErrMisconfigured)
	}
	kind := q.queueType()
	if private {
		kind = Classic
	}
	args, err := arguments(q.String(), q.Args.With(message.Headers{"x-queue-type": string(kind)}), q.Name)
	if err != nil {
		return "", err
	}
	durable, autoDelete, exclusive, noWait := !private, private, private, false

	// Nobody else can make a private queue for us, so that one is declared in any case.
	if c.declare == DeclareNothing && !private {
		return q.Name, ch.lookFor(q.String(), func(ch *amqp.Channel) error {
			_, err := ch.QueueDeclarePassive(q.Name, durable, autoDelete, exclusive, noWait, nil)
			return err
		})
	}
	declared, err := ch.QueueDeclare(q.Name, durable, autoDelete, exclusive, noWait, args)
	if err != nil {
		return "", refusal("declaring "+q.String(), err)
	}
	for _, b := range q.Bindings {
		what := fmt.Sprintf("%s to exchange %q", q, b.Exchange.Name)
		if _, err := arguments(what, nil, b.Exchange.Name, b.Key); err != nil {
			return "", err
		}
		if err := c.declareExchange(ch, b.Exchange); err != nil {
			return "", err
		}
		if err := ch.QueueBind(declared.Name, b.Key, b.Exchange.Name, noWait, nil); err != nil {
			return "", refusal("binding "+what, err)
		}
	}
	return declared.Name, nil
}

// lookFor runs a passive declaration. Some brokers refuse even that to a user who may not configure,
// which says nothing of the object, so it has a channel of its own to lose.
func (ch *channel) lookFor(what string, passive func(*amqp.Channel) error) error {
	scratch, err := ch.conn.Channel()
	if err != nil {
		return err
	}
	defer scratch.Close()
	if err := passive(scratch); !hasCode(err, amqp.AccessRefused) {
		return refusal("looking for "+what, err)
	}
	return nil
}

func hasCode(err error, code int) bool {
	e, ok := errors.AsType[*amqp.Error](err)
	return ok && e.Server && e.Code == code
}

// arguments converts a declaration's arguments, and checks its names before they reach the wire.
func arguments(what string, args message.Headers, names ...string) (amqp.Table, error) {
	table, _, err := encodeTable(args, 0)
	for _, name := range names {
		err = cmp.Or(err, checkShort("name or key", name))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", message.ErrMisconfigured, what, err)
	}
	return table, nil
}

// refusal adds the remedy to a broker's refusal, as an ErrMisconfigured, when asking again cannot
// help. Nothing is ever deleted to make a declaration fit.
func refusal(doing string, err error) error {
	if err == nil {
		return nil
	}
	var remedy string
	switch {
	case hasCode(err, amqp.PreconditionFailed) && strings.Contains(reason(err), "inequivalent"):
		remedy = "it exists with other arguments and was left alone: match them (QUEUE_TYPE, EXCHANGE_KIND), " +
			"choose another name, or set DECLARE=false to use it as it is"
	case hasCode(err, amqp.PreconditionFailed):
		remedy = "change its name or arguments"
	case hasCode(err, amqp.AccessRefused):
		remedy = "grant the permission; a user who may not configure needs DECLARE=false, and a GROUP to subscribe"
	// Other 404s say that a queue's node is down, which passes.
	case hasCode(err, amqp.NotFound) && strings.HasPrefix(reason(err), "NOT_FOUND - no "):
		remedy = "have it created, as a run with DECLARE=true by a user who may configure does"
	default:
		return fmt.Errorf("%s: %w", doing, err)
	}
	return fmt.Errorf("%w: %s: %s; %s", message.ErrMisconfigured, doing, reason(err), remedy)
}
