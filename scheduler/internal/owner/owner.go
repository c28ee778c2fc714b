// Package owner keeps a second scheduler, with another store, from running beside the first.
//
// The broker holds a marker: an exchange whose alternate-exchange argument names the owner's store.
// Declaring it with any other name is refused, atomically and across a cluster.
package owner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/schedule"
)

const checkEvery = time.Second

// ErrNotOwner is the error of a scheduler whose store is not the one that the marker names.
var ErrNotOwner = errors.New("another store owns this scheduler")

// Marker is one store's side of the marker.
type Marker struct {
	client   *rabbit.Client
	name     schedule.Name
	storeID  string
	exchange rabbit.Exchange
	commands rabbit.Queue
	probes   *rabbit.Publisher // only for a client that may not declare
}

// New returns the marker for a store, given the scheduler's queue of commands.
func New(client *rabbit.Client, declare rabbit.Declare, name schedule.Name, commands rabbit.Queue, storeID string) *Marker {
	m := &Marker{client: client, name: name, storeID: storeID}
	m.exchange = rabbit.Exchange{
		Name: string(name) + ".owner", Kind: rabbit.Direct,
		Args: message.Headers{"alternate-exchange": m.prefix() + storeID},
	}
	m.commands = commands.BoundTo(m.exchange, storeID)
	if declare == rabbit.DeclareNothing {
		m.probes = client.Publisher(rabbit.Route{Exchange: m.exchange, Key: storeID})
	}
	return m
}

// prefix keeps the argument under the scheduler's name, since declaring needs permission to write to it.
func (m *Marker) prefix() string { return string(m.name) + ".store." }

// Commands returns the queue of commands, bound to the marker by the store's id. A subscription to
// it declares the marker too, so a replica that was deposed while cut off takes no command.
func (m *Marker) Commands() rabbit.Queue { return m.commands }

// Claim makes the marker if there is none, and fails with ErrNotOwner if it names another store.
func (m *Marker) Claim(ctx context.Context) error {
	if err := m.client.Declare(ctx, rabbit.Route{Exchange: m.exchange, Queues: []rabbit.Queue{m.commands}}); err != nil {
		return m.Explain(err)
	}
	return m.check(ctx)
}

// Watch returns when ctx ends, or with ErrNotOwner once another store has taken over.
func (m *Marker) Watch(ctx context.Context) error {
	for {
		select {
		case <-time.After(checkEvery):
		case <-ctx.Done():
			return nil
		}
		if err := m.check(ctx); errors.Is(err, ErrNotOwner) {
			return err
		} else if err != nil && ctx.Err() == nil {
			slog.Warn("cannot check the marker", "cause", err)
		}
	}
}

// check asks the broker who the owner is. A user who may not declare cannot compare arguments, and
// sends an empty barrier through the marker instead, which only the owner's key routes.
func (m *Marker) check(ctx context.Context) error {
	if m.probes == nil {
		return m.Explain(m.client.Declare(ctx, rabbit.Route{Exchange: m.exchange}))
	}
	err := m.probes.Publish(ctx, message.Message{Headers: message.Headers{schedule.HeaderBarrier: ""}})
	if errors.Is(err, message.ErrUnroutable) {
		return m.refusal(m.unnamed())
	}
	return err
}

// Explain turns the broker's refusal of the marker into an ErrNotOwner, and leaves any other error as it is.
func (m *Marker) Explain(err error) error {
	if err == nil || !strings.Contains(err.Error(), "inequivalent arg 'alternate-exchange' for exchange '"+m.exchange.Name+"'") {
		return err
	}
	return m.refusal(m.owner())
}

var current = regexp.MustCompile(`current is the value '(.*?)('|\.\.\.;)`)

// owner reads the marker from the broker's refusal of one with no argument. A refusal is cut off at
// 255 bytes, so one that quotes our own argument may not get as far as the owner's.
func (m *Marker) owner() string {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err := m.client.Declare(ctx, rabbit.Route{Exchange: rabbit.Exchange{Name: m.exchange.Name, Kind: m.exchange.Kind}})
	if found := current.FindStringSubmatch(fmt.Sprint(err)); found != nil {
		if id, ok := strings.CutPrefix(found[1], m.prefix()); ok && id != "" {
			return id
		}
	}
	return m.unnamed()
}

func (m *Marker) unnamed() string {
	return fmt.Sprintf("named in the arguments of exchange %q", m.exchange.Name)
}

func (m *Marker) refusal(owner string) error {
	return fmt.Errorf("%w: the owner of %q is the store %s, and this store is %s. Replicas must share one store, so point STORE_URL at the owner's. "+
		"To replace it on purpose, run `scheduler take-over` with this STORE_URL; what is pending in the other will not fire",
		ErrNotOwner, m.name, owner, m.storeID)
}

// TakeOver makes the marker name this store, and gives the old owner's replicas time to stop.
func (m *Marker) TakeOver(ctx context.Context) error {
	deposed := false
	// The old owner declares the marker every second, and may get in between the delete and our claim.
	for {
		err := m.Claim(ctx)
		if err == nil && deposed {
			time.Sleep(2 * checkEvery)
		}
		if !errors.Is(err, ErrNotOwner) {
			return err
		}
		const ifUnused, noWait = false, false
		err = m.client.Channel(ctx, func(ch *amqp.Channel) error { return ch.ExchangeDelete(m.exchange.Name, ifUnused, noWait) })
		if err != nil {
			return fmt.Errorf("deleting exchange %q: %w", m.exchange.Name, err)
		}
		deposed = true
	}
}
