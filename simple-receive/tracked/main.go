// Tracked is simple-receive with a registry: however often an order comes, it leaves one row.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"example.com/warren/shared/extras/gate"
	"example.com/warren/shared/extras/poll"
	"example.com/warren/shared/extras/registry"
	"example.com/warren/shared/extras/registry/sqlstore"
	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
	"example.com/warren/shared/service"
)

var help = service.Help{
	Args: "[status ID]",
	About: `Takes orders from a work queue, writes each to the table tracked_orders exactly once, and prints
{"id","type","attempt","body"}. While the database is down it leaves the queue to other receivers.
"status ID" prints {"id","state"} for a message: completed, error or unable-to-dispatch.`,
}

type config struct {
	rabbit.Config
	poll.Settings
	RegistryURL string           `envconfig:"REGISTRY_URL" default:"registry.db" desc:"a SQLite file, or postgres://user:password@host/database"`
	KeepBody    bool             `envconfig:"KEEP_BODY" default:"false" desc:"whether the registry keeps each message's body"`
	Queue       string           `envconfig:"QUEUE" default:"orders" max:"200" desc:"the work queue"`
	QueueType   rabbit.QueueType `envconfig:"QUEUE_TYPE" default:"quorum" desc:"quorum or classic"`
	Workers     int              `envconfig:"WORKERS" default:"8" min:"1" max:"65535" desc:"orders held and handled at once; 1 keeps their order, retries aside"`
	RetryDelays []time.Duration  `envconfig:"RETRY_DELAYS" default:"1s,10s,1m" min:"1ms" max:"87600h" desc:"the wait before each further attempt"`
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	out := jsonl.NewOutput(os.Stdout)
	if len(app.Args) > 0 {
		return status(ctx, cfg, app.Args, out)
	}
	store, err := open(ctx, cfg.RegistryURL)
	if err != nil {
		return err
	}
	defer store.Close()

	client := rabbit.New(cfg.Config)
	defer client.Close()
	queue := rabbit.Queue{Name: cfg.Queue, Type: cfg.QueueType}.WithRetries(cfg.RetryDelays)

	consumer := &gate.Consumer{
		Subscribe: func(prefetch int) message.Subscription {
			if cfg.Interval > 0 {
				return poll.Slices(client.Poll(queue), cfg.Settings)
			}
			return client.Subscribe(queue, rabbit.Prefetch(prefetch))
		},
		// Track records each outcome, and acknowledges a completed id without handling it again.
		Handler: registry.Track(store, cfg.Queue, handlers(out), registry.Options{KeepBody: cfg.KeepBody}),
		Workers: cfg.Workers,
		// While this fails we leave the queue, so that orders do not use up their attempts here.
		Check: store.Check,
	}
	app.ReadyWhen(client.Ready)
	app.ReadyWhen(consumer.Ready)
	return consumer.Run(ctx)
}

// handlers does the work, as in simple-receive.
func handlers(out *jsonl.Output) *message.Mux {
	var mux message.Mux

	message.Handle(&mux, func(ctx context.Context, m message.Message, order sample.OrderPlaced) error {
		if order.Quantity < 1 {
			return message.Permanent(fmt.Errorf("order %s: the quantity %d is below 1", order.Order, order.Quantity))
		}
		if err := save(ctx, m, order.Order, order.Experiment); err != nil {
			return err
		}
		return out.Handled(m, order)
	})

	message.Handle(&mux, func(ctx context.Context, m message.Message, order sample.OrderCancelled) error {
		if err := save(ctx, m, order.Order, order.Experiment); err != nil {
			return err
		}
		return out.Handled(m, order)
	})

	return &mux
}

// save writes a row in the transaction that marks m as completed, so both happen or neither does.
// A printed line is no part of that: a crash can repeat it.
func save(ctx context.Context, m message.Message, order sample.Reference, job sample.Experiment) error {
	if err := job.Work(ctx, m); err != nil { // slow work first: on SQLite, Tx holds up the other workers
		return err
	}
	tx, err := sqlstore.Tx(ctx)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO tracked_orders (message_id, type, reference) VALUES ($1, $2, $3)`, m.ID, m.Type, order)
	return err
}
