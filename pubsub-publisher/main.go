// Pubsub-publisher announces events. Every pubsub-subscriber that is listening gets each of them.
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
	About: `Publishes events to every subscriber: a few samples, or each line of FILE (- for standard input), such as
  {"id":"optional","type":"order.placed","body":{"order":"A-1","item":"tea","quantity":2}}
Prints {"id","type"} for each once the broker has confirmed it.`,
}

type config struct {
	rabbit.Config
	jsonl.Sending
	Exchange string              `envconfig:"EXCHANGE" default:"events" max:"100" desc:"the exchange to publish to"`
	Kind     rabbit.ExchangeKind `envconfig:"EXCHANGE_KIND" default:"fanout" desc:"fanout, direct or topic"`
	Key      string              `envconfig:"ROUTING_KEY" max:"255" desc:"for a direct or topic exchange; by default each event's type"`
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

	// An exchange stores nothing: it copies each event to the queues bound to it at that moment.
	// This is a broadcast, so it is no error when there are none.
	route := rabbit.Route{Exchange: rabbit.Exchange{Name: cfg.Exchange, Kind: cfg.Kind}, Key: cfg.Key, Broadcast: true}
	if err := cfg.Await(ctx, func(ctx context.Context) error { return client.Declare(ctx, route) }); err != nil {
		return err
	}

	events := client.Publisher(route)
	return cfg.Send(ctx, lines, events, jsonl.NewOutput(os.Stdout))
}
