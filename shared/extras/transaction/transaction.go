// Package transaction publishes several messages as one, in an AMQP transaction.
//
// Nothing is delivered before Commit, and nothing at all after a Rollback, a crash before Commit or a
// message that the broker rejects outright. The commit itself is not atomic: if one message has no
// queue, or its queue is full, the others are delivered all the same. Commit then reports ErrPartial.
//
// A handler that returns Commit's error has its input acknowledged only once every output is stored.
// The input can still come again, so make the outputs' ids from its id, and repeats can be told.
package transaction

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

var (
	// ErrPartial is wrapped with ErrUnroutable or ErrRefused when the commit happened, and so the
	// other messages were delivered.
	ErrPartial = errors.New("the commit delivered only what it could")
	// ErrDone is the error of any use after Commit or Rollback.
	ErrDone = errors.New("the transaction is over")
)

// Tx is a transaction, for one goroutine. Its messages wait in memory until Commit, so an open one
// holds nothing on the broker and outlives a reconnect.
type Tx struct {
	client  *rabbit.Client
	routes  []rabbit.Route
	outputs []output
	err     error // why it cannot be committed
}

type output struct {
	exchange, key string
	mandatory     bool
	publishing    amqp.Publishing
}

// Begin starts a transaction.
func Begin(client *rabbit.Client) *Tx { return &Tx{client: client} }

// Publish adds a message, whose body must not change afterwards. If it fails, so does Commit.
func (tx *Tx) Publish(route rabbit.Route, m message.Message) error {
	if tx.err != nil {
		return tx.err
	}
	m.Key = cmp.Or(route.Key, m.Key)
	publishing, err := tx.client.Encode(m)
	if err != nil {
		tx.err = fmt.Errorf("message %d of the transaction: %w", len(tx.outputs)+1, err)
		return tx.err
	}
	if !slices.ContainsFunc(tx.routes, func(r rabbit.Route) bool { return reflect.DeepEqual(r, route) }) {
		tx.routes = append(tx.routes, route)
	}
	tx.outputs = append(tx.outputs, output{route.Exchange.Name, m.Key, !route.Broadcast, publishing})
	return nil
}

// Rollback discards the messages. After Commit it does nothing, so it can be deferred.
func (tx *Tx) Rollback() { tx.routes, tx.outputs, tx.err = nil, nil, ErrDone }

// Commit declares the routes and sends the messages on a channel of their own. It returns nil once
// all are stored, returns by ctx's deadline in any case, and never sends twice. Messages may have
// been delivered only after ErrPartial or message.ErrOutcomeUnknown.
func (tx *Tx) Commit(ctx context.Context) error {
	defer tx.Rollback()
	if tx.err != nil || len(tx.outputs) == 0 {
		return tx.err
	}
	for _, route := range tx.routes {
		if err := tx.client.Declare(ctx, route); err != nil {
			return fmt.Errorf("the transaction was %w: %w", message.ErrNotSent, err)
		}
	}

	// Whoever sets decided first has the say: send, to commit, or this call, to give up.
	var decided atomic.Bool
	outputs := tx.outputs
	err := tx.client.Channel(ctx, func(ch *amqp.Channel) error { return send(ctx, ch, outputs, &decided) })
	if err == nil || errors.Is(err, ErrPartial) {
		return err
	}
	if kind := rejection(err); kind != nil {
		return fmt.Errorf("%w: %w", kind, err)
	}
	if decided.CompareAndSwap(false, true) {
		return fmt.Errorf("the transaction was %w: %w", message.ErrNotSent, err)
	}
	return fmt.Errorf("%w: the commit was not answered: %w", message.ErrOutcomeUnknown, err)
}

func send(ctx context.Context, ch *amqp.Channel, outputs []output, decided *atomic.Bool) error {
	closed := ch.NotifyClose(make(chan *amqp.Error, 1))
	returns := ch.NotifyReturn(make(chan amqp.Return, len(outputs)))

	err := ch.Tx()
	for i := 0; i < len(outputs) && err == nil; i++ {
		const immediate = false
		o := outputs[i]
		err = ch.PublishWithContext(ctx, o.exchange, o.key, o.mandatory, immediate, o.publishing)
	}
	if err == nil && (ctx.Err() != nil || !decided.CompareAndSwap(false, true)) {
		return ctx.Err() // closing the channel rolls back
	}
	if err == nil {
		err = ch.TxCommit()
	}
	if err != nil && ch.IsClosed() {
		if cause := <-closed; cause != nil {
			return cause
		}
	}

	// Returns come before the answer to the commit, so by now they are all here.
	if n := len(returns); err == nil && n > 0 {
		first := <-returns
		return fmt.Errorf("%w: %d of %d messages were %w, first %s to exchange %q with key %q",
			ErrPartial, n, len(outputs), message.ErrUnroutable, first.MessageId, first.Exchange, first.RoutingKey)
	}
	return err
}

// rejection says what it means that the broker closed the channel with err, if it did.
func rejection(err error) error {
	cause, ok := errors.AsType[*amqp.Error](err)
	switch {
	case !ok || !cause.Server || !cause.Recover:
		return nil
	case strings.Contains(cause.Reason, "partial tx completion"):
		return fmt.Errorf("%w: a queue is full or unavailable, so a message was %w", ErrPartial, message.ErrRefused)
	case strings.Contains(cause.Reason, "message size"):
		return message.ErrTooLarge
	case cause.Code == amqp.NotFound:
		return message.ErrUnroutable
	}
	return message.ErrRefused
}
