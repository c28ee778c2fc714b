package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"example.com/warren/scheduler/internal/firing"
	"example.com/warren/scheduler/internal/intake"
	"example.com/warren/scheduler/internal/metrics"
	"example.com/warren/scheduler/internal/owner"
	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/service"
)

type serveCommand struct{}

func (serveCommand) Run(ctx context.Context, env *environment) error {
	db, marker, err := env.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	if db.Serves() != env.identity() {
		return fmt.Errorf("the store %s holds the schedules of %s, which would be delivered to the wrong place by %s: "+
			"give each its own STORE_URL, or stop the other and run `scheduler take-over` to move them here", db.ID(), db.Serves(), env.identity())
	}
	if err := marker.Claim(ctx); err != nil {
		return err
	}

	// Every replica subscribes, and the broker delivers to one at a time.
	t := transport{
		subscribe: func() message.Subscription {
			return env.client.Subscribe(marker.Commands(), rabbit.Prefetch(env.Prefetch))
		},
		answers: func() (message.Publisher, func()) { return closable(env.client.Publisher(rabbit.Replies())) },
		broker:  newBroker(env),
	}
	commands := t.subscribe()
	counts := metrics.New(db)
	env.app.HTTP.Handle("GET /metrics", counts.Handler)
	env.app.ReadyWhen(env.client.Ready)
	env.app.ReadyWhen(db.Ready)

	replica, ctx := errgroup.WithContext(ctx)
	replica.Go(func() error { return marker.Watch(ctx) })
	replica.Go(func() error { return serve(ctx, env.config, db, counts, t, commands) })
	return marker.Explain(replica.Wait())
}

// transport is the scheduler's side of the broker.
type transport struct {
	subscribe func() message.Subscription
	answers   func() (message.Publisher, func())
	broker    firing.Broker
}

// serve runs one replica. Intake and firing share nothing but the store and a nudge.
func serve(ctx context.Context, cfg config, db *store.Store, counts *metrics.Metrics, t transport, commands message.Subscription) error {
	firer := firing.New(firing.Config{Broker: t.broker, Store: db, Metrics: counts, Lease: cfg.ClaimTTL, RetryDelays: cfg.RetryDelays})
	in := intake.Intake{Subscribe: t.subscribe, OpenAnswers: t.answers, Store: db, Metrics: counts, MaxBody: cfg.MaxBody, Applied: firer.Wake}

	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error { return firer.Run(running) })
	parts.Go(func() error { db.KeepPruning(running); return nil })
	parts.Go(func() error {
		if err := in.Run(running, commands); !errors.Is(err, context.Canceled) || running.Err() == nil {
			return err
		}
		return nil
	})
	return parts.Wait()
}

type takeOverCommand struct{}

func (takeOverCommand) Run(ctx context.Context, env *environment) error {
	if env.Declare == rabbit.DeclareNothing {
		return service.Usagef("take-over replaces the marker, so it needs DECLARE=true and a user who may configure")
	}
	if err := env.Await(ctx, env.client.Connect); err != nil {
		return err
	}
	db, marker, err := env.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	if err := marker.TakeOver(ctx); err != nil {
		return err
	}
	if err := db.Reassign(ctx, env.identity()); err != nil {
		return err
	}
	slog.Info("this store is now the owner; start the scheduler on it", "store", db.ID())
	return nil
}

func (env *environment) open(ctx context.Context) (*store.Store, *owner.Marker, error) {
	db, err := store.Open(ctx, env.storeURL(), env.identity())
	if errors.Is(err, store.ErrBadURL) {
		err = service.Usagef("%w", err)
	}
	if err != nil {
		return nil, nil, cmp.Or(ctx.Err(), err)
	}
	return db, owner.New(env.client, env.Declare, env.Name, env.route().Queues[0], db.ID()), nil
}

// identity names the one scheduler that a store may serve.
func (env *environment) identity() string {
	return fmt.Sprintf("%q in vhost %q", env.Name, env.client.Vhost())
}
