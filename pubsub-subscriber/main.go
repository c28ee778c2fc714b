// Pubsub-subscriber listens to events. Start several: each event goes to all of them.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
	"example.com/warren/shared/service"
)

var help = service.Help{
	About: `Listens to events, and prints {"id","type","attempt","body"} for each that it handles.
It misses what is published while it is away, unless it is in a GROUP.`,
}

type config struct {
	rabbit.Config
	Exchange    string              `envconfig:"EXCHANGE" default:"events" max:"100" desc:"the exchange to listen to"`
	Kind        rabbit.ExchangeKind `envconfig:"EXCHANGE_KIND" default:"fanout" desc:"fanout, direct or topic"`
	Keys        []string            `envconfig:"ROUTING_KEY" default:"order.placed,order.cancelled" max:"255" desc:"the keys or patterns to bind with, on a direct or topic exchange"`
	Group       string              `envconfig:"GROUP" max:"100" desc:"share the durable queue EXCHANGE.GROUP with the group's other members"`
	QueueType   rabbit.QueueType    `envconfig:"QUEUE_TYPE" default:"quorum" desc:"quorum or classic, for a group"`
	RetryDelays []time.Duration     `envconfig:"RETRY_DELAYS" default:"1s,10s,1m" min:"1ms" max:"87600h" desc:"the wait before each further attempt, in a group"`
	Workers     int                 `envconfig:"WORKERS" default:"8" min:"1" max:"65535" desc:"events handled at once; 1 keeps their order, retries aside"`
	Prefetch    int                 `envconfig:"PREFETCH" default:"32" min:"1" max:"65535" desc:"unacknowledged events held, running ones included"`
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	client := rabbit.New(cfg.Config)
	defer client.Close()

	// The exchange copies each event to every queue bound to it. A private queue is ours alone, and
	// goes when we do. A group's queue stays, and its members take turns as on a work queue.
	queue := rabbit.Queue{Type: rabbit.Private}
	if cfg.Group != "" {
		queue = rabbit.Queue{Name: cfg.Exchange + "." + cfg.Group, Type: cfg.QueueType}.WithRetries(cfg.RetryDelays)
	}
	exchange := rabbit.Exchange{Name: cfg.Exchange, Kind: cfg.Kind}
	events := client.Subscribe(queue.BoundTo(exchange, cfg.Keys...), rabbit.Prefetch(cfg.Prefetch))
	app.ReadyWhen(client.Ready)

	return message.Serve(ctx, events, handlers(jsonl.NewOutput(os.Stdout)), cfg.Workers)
}

// handlers subscribes to two types. message.Handle and mux.Remove also work while it runs.
func handlers(out *jsonl.Output) *message.Mux {
	var mux message.Mux

	// An event of another type is meant for some other subscriber.
	mux.Default(message.Skip)

	message.Handle(&mux, func(ctx context.Context, m message.Message, event sample.OrderPlaced) error {
		if event.Quantity < 1 {
			return message.Permanent(fmt.Errorf("order %s: the quantity %d is below 1", event.Order, event.Quantity))
		}
		if err := event.Work(ctx, m); err != nil {
			return err
		}
		return out.Handled(m, event)
	})

	message.Handle(&mux, func(ctx context.Context, m message.Message, event sample.OrderCancelled) error {
		if err := event.Work(ctx, m); err != nil {
			return err
		}
		return out.Handled(m, event)
	})

	return &mux
}
