// Rpc-client asks an rpc-server for quotes, many at a time, and prints each answer as it comes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"example.com/warren/shared/jsonl"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/rpc"
	"example.com/warren/shared/sample"
	"example.com/warren/shared/service"
)

var help = service.Help{
	Args: "[FILE | -]",
	About: `Asks for quotes: a few samples, or each line of FILE (- for standard input), such as
  {"id":"optional","type":"quote.request","body":{"item":"tea","quantity":2}}
Prints {"id","type","body"} or {"id","error":{"code","message"}} for each, with the request's id.`,
}

type config struct {
	rabbit.Config
	jsonl.Sending
	Queue string `envconfig:"QUEUE" default:"rpc_queue" max:"200" desc:"the queue of requests"`
	Calls int    `envconfig:"CALLS" default:"64" min:"1" max:"65535" desc:"calls in flight at once"`
}

type result struct {
	ID    string          `json:"id"`
	Type  string          `json:"type,omitempty"`
	Body  json.RawMessage `json:"body,omitempty"`
	Error *rpc.Error      `json:"error,omitempty"`
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	lines, err := jsonl.Open(app.Args, sample.Quotes()...)
	if err != nil {
		return err
	}

	client := rabbit.New(cfg.Config)
	defer client.Close()
	app.ReadyWhen(client.Ready)
	if err := cfg.Await(ctx, client.Connect); err != nil {
		return err
	}

	// The queue is the server's to declare, so a call to one that never ran fails at once as unroutable.
	server := client.Caller(rabbit.Route{Key: cfg.Queue})
	return ask(ctx, cfg, lines, server, jsonl.NewOutput(os.Stdout))
}

// ask makes each call from a goroutine of its own. They share a channel, and each reply finds its
// call by correlation id.
func ask(ctx context.Context, cfg config, lines *jsonl.Input, server message.Caller, out *jsonl.Output) error {
	work, stop := message.Graceful(ctx) // after SIGTERM, the calls in flight may still finish
	defer stop()
	calls, reading := errgroup.WithContext(ctx)
	calls.SetLimit(cfg.Calls)

	for line := range lines.Lines(reading) {
		calls.Go(func() error {
			// The deadline travels with the request, so no server works on one that we gave up on.
			call, cancel := context.WithTimeout(work, cfg.Timeout)
			defer cancel()

			reply, err := rpc.Call(call, server, cfg.Message(line))
			if errors.Is(err, message.ErrMisconfigured) {
				return err
			}
			if err != nil {
				lines.Fail(line.Number, err)
				return out.Print(result{ID: line.Message.ID, Error: rpc.Describe(err)})
			}
			return out.Print(result{ID: line.Message.ID, Type: reply.Type, Body: jsonl.Body(reply)})
		})
	}
	return errors.Join(calls.Wait(), lines.Err())
}
