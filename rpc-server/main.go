// Rpc-server answers requests for a quote. Start several: each request goes to one of them.
package main

import (
	"context"
	"fmt"
	"os"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/rpc"
	"example.com/warren/shared/sample"
	"example.com/warren/shared/service"
)

var help = service.Help{About: "Answers each quote.request with quote.offered, quote.declined or rpc.error."}

type config struct {
	rabbit.Config
	Queue     string           `envconfig:"QUEUE" default:"rpc_queue" max:"200" desc:"the queue of requests"`
	QueueType rabbit.QueueType `envconfig:"QUEUE_TYPE" default:"quorum" desc:"quorum or classic"`
	Workers   int              `envconfig:"WORKERS" default:"32" min:"1" max:"65535" desc:"requests answered at once"`
	Prefetch  int              `envconfig:"PREFETCH" default:"64" min:"1" max:"65535" desc:"unacknowledged requests held, running ones included"`
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	client := rabbit.New(cfg.Config)
	defer client.Close()

	// A failure is the caller's to deal with, and goes back to it. Nothing is retried or parked.
	queue := rabbit.Queue{Name: cfg.Queue, Type: cfg.QueueType, DropFailures: true}
	requests := client.Subscribe(queue, rabbit.Prefetch(cfg.Prefetch))
	app.ReadyWhen(client.Ready)

	// Each reply goes where its request's reply_to says, with the request's correlation id.
	server := rpc.NewServer(client.Publisher(rabbit.Replies()))
	rpc.Handle(server, quote)

	return message.Serve(ctx, requests, server, cfg.Workers)
}

var (
	centsEach = map[string]int64{"tea": 250, "coffee": 320}
	host, _   = os.Hostname()
	name      = fmt.Sprintf("%s:%d", host, os.Getpid())
)

// quote may answer with any type. Its context ends when the caller stops waiting, and its error or
// panic reaches the caller as an *rpc.Error.
func quote(ctx context.Context, m message.Message, request sample.QuoteRequest) (message.Body, error) {
	if request.Quantity < 1 || request.Quantity > 1e9 {
		return nil, fmt.Errorf("the quantity %d is not from 1 to a billion", request.Quantity)
	}
	if err := request.Work(ctx, m); err != nil {
		return nil, err
	}
	cents, sold := centsEach[request.Item]
	if !sold {
		return sample.QuoteDeclined{Reason: fmt.Sprintf("we do not sell %q", request.Item), Server: name}, nil
	}
	return sample.QuoteOffered{TotalCents: cents * int64(request.Quantity), Server: name}, nil
}
