// Simple-receive takes orders from a work queue. Start several: each order goes to one of them.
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
	About: `Takes orders from a work queue, and prints {"id","type","attempt","body"} for each that it handles.
An order that fails is retried after each of RETRY_DELAYS, and then parked in QUEUE.parked.`,
}

type config struct {
	rabbit.Config
	Queue       string           `envconfig:"QUEUE" default:"orders" max:"200" desc:"the work queue"`
	QueueType   rabbit.QueueType `envconfig:"QUEUE_TYPE" default:"quorum" desc:"quorum or classic"`
	Workers     int              `envconfig:"WORKERS" default:"8" min:"1" max:"65535" desc:"orders handled at once; 1 keeps their order, retries aside"`
	Prefetch    int              `envconfig:"PREFETCH" default:"32" min:"1" max:"65535" desc:"unacknowledged orders held, running ones included; more is faster, fewer is fairer"`
	RetryDelays []time.Duration  `envconfig:"RETRY_DELAYS" default:"1s,10s,1m" min:"1ms" max:"87600h" desc:"the wait before each further attempt"`
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	client := rabbit.New(cfg.Config)
	defer client.Close()

	// A quorum queue is replicated and on disk. The sender declares the same one, so either may start first.
	queue := rabbit.Queue{Name: cfg.Queue, Type: cfg.QueueType}.WithRetries(cfg.RetryDelays)

	// Prefetch is how many unacknowledged orders the broker lends us; the rest go to other receivers.
	orders := client.Subscribe(queue, rabbit.Prefetch(cfg.Prefetch))
	app.ReadyWhen(client.Ready)

	return message.Serve(ctx, orders, handlers(jsonl.NewOutput(os.Stdout)), cfg.Workers)
}

// handlers does the work. Returning nil acknowledges an order, an error retries it, and
// message.Permanent parks it. An order can come twice, with the same m.ID.
func handlers(out *jsonl.Output) *message.Mux {
	var mux message.Mux

	message.Handle(&mux, func(ctx context.Context, m message.Message, order sample.OrderPlaced) error {
		if order.Quantity < 1 {
			return message.Permanent(fmt.Errorf("order %s: the quantity %d is below 1", order.Order, order.Quantity))
		}
		if err := order.Work(ctx, m); err != nil {
			return err
		}
		return out.Handled(m, order)
	})

	message.Handle(&mux, func(ctx context.Context, m message.Message, order sample.OrderCancelled) error {
		if err := order.Work(ctx, m); err != nil {
			return err
		}
		return out.Handled(m, order)
	})

	return &mux
}
