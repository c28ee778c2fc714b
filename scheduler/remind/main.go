// Remind is a client of the scheduler: it has an order delivered to simple-receive a moment from now.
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
	"example.com/warren/shared/schedule"
	"example.com/warren/shared/service"
)

var help = service.Help{About: `Schedules a sample order, and prints the scheduler's answer: {"id","status"}.`}

type config struct {
	rabbit.Config
	Name    schedule.Name `envconfig:"SCHEDULER_NAME" default:"scheduler" max:"150" desc:"the scheduler to use"`
	Queue   string        `envconfig:"QUEUE" default:"orders" max:"200" desc:"the queue to deliver to, which must exist by then"`
	Delay   time.Duration `envconfig:"DELAY" default:"2s" min:"0s" desc:"how long until the order is due"`
	Timeout time.Duration `envconfig:"TIMEOUT" default:"30s" min:"1ms" desc:"how long to wait for the scheduler's answer"`
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg config) error {
	client := rabbit.New(cfg.Config)
	defer client.Close()
	app.ReadyWhen(client.Ready)

	// The client declares the queue of commands too, so that one sent while no scheduler runs waits there.
	exchange := rabbit.Exchange{Name: string(cfg.Name), Kind: rabbit.Fanout}
	commands := rabbit.Queue{Name: cfg.Name.Queue(), Args: schedule.QueueArgs()}.BoundTo(exchange)
	scheduler := schedule.NewClient(client.Caller(rabbit.Route{Exchange: exchange, Queues: []rabbit.Queue{commands}}))

	return remind(ctx, cfg, scheduler, jsonl.NewOutput(os.Stdout))
}

func remind(ctx context.Context, cfg config, scheduler *schedule.Client, out *jsonl.Output) error {
	order, err := message.New(sample.OrderPlaced{Order: "R-1", Item: "tea", Quantity: 2})
	if err != nil {
		return err
	}
	order.Key = cfg.Queue

	// At or Cron can stand in place of In. To call it off, send schedule.Cancel(answer.ID).
	ctx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	answer, err := scheduler.Send(ctx, schedule.Schedule{In: cfg.Delay, Message: order})
	if err != nil {
		return fmt.Errorf("scheduling an order: %w", err)
	}
	if err := out.Print(answer); err != nil {
		return err
	}
	if answer.Status != schedule.Scheduled {
		return fmt.Errorf("the order is %s: %s", answer.Status, answer.Reason)
	}
	return nil
}
