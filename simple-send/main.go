// Simple-send puts orders on a work queue, where they wait for any simple-receive to take them.
package main

import (
	"context"
	"os"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
	"example.com/warren/shared/service"
)

var help = service.Help{
	Args: "[FILE | -]",
	About: `Sends orders to a work queue: a few samples, or each line of FILE (- for standard input), such as
  {"id":"optional","type":"order.placed","body":{"order":"A-1","item":"tea","quantity":2}}
Prints {"id","type"} for each once the broker has stored it.`,
}

type config struct {
	rabbit.Config
	jsonl.Sending
	Queue     string           `envconfig:"QUEUE" default:"orders" max:"200" desc:"the work queue"`
	QueueType rabbit.QueueType `envconfig:"QUEUE_TYPE" default:"quorum" desc:"quorum or classic"`
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	lines, err := jsonl.Open(app.Args, sample.Orders()...)
	if err != nil {
		return err
	}

	client := rabbit.New(cfg.Config)
	defer client.Close()
	app.ReadyWhen(client.Ready)

	// A quorum queue is replicated and on disk. The receiver declares the same one, so either may start first.
	route := rabbit.ToQueue(rabbit.Queue{Name: cfg.Queue, Type: cfg.QueueType})
	if err := cfg.Await(ctx, func(ctx context.Context) error { return client.Declare(ctx, route) }); err != nil {
		return err
	}

	// Send keeps many orders in flight, and prints each when the broker confirms it. For one order of
	// your own, make it with message.New and call orders.Publish: nil means that it is stored.
	orders := client.Publisher(route)
	return cfg.Send(ctx, lines, orders, jsonl.NewOutput(os.Stdout))
}
