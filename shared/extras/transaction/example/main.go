// Example turns each order into two messages, one for billing and one for shipping, in a transaction.
package main

import (
	"context"
	"time"

	"example.com/warren/shared/extras/transaction"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
	"example.com/warren/shared/service"
)

var help = service.Help{
	About: `Takes each order.placed from the queue orders, and passes it on to the queues billing and shipping
in one transaction. It skips other types. Send it orders with simple-send.`,
}

func main() { service.Main(help, run) }

func run(ctx context.Context, app *service.App, cfg rabbit.Config) error {
	client := rabbit.New(cfg)
	defer client.Close()
	orders := client.Subscribe(rabbit.Queue{Name: "orders", Retries: []time.Duration{time.Second}}, 1)
	app.ReadyWhen(client.Ready)

	var mux message.Mux
	mux.Default(message.Skip)
	message.Handle(&mux, func(ctx context.Context, input message.Message, order sample.OrderPlaced) error {
		tx := transaction.Begin(client)
		defer tx.Rollback()
		for _, queue := range []string{"billing", "shipping"} {
			output, err := message.New(order)
			if err != nil {
				return err
			}
			if input.ID != "" {
				output.ID = input.ID + "." + queue // the same if the order comes again
			}
			if err := tx.Publish(rabbit.ToQueue(rabbit.Queue{Name: queue}), output); err != nil {
				return err
			}
		}
		if err := order.Work(ctx, input); err != nil {
			return err // neither queue gets anything
		}
		return tx.Commit(ctx) // nil acknowledges the order
	})
	return message.Serve(ctx, orders, &mux, 1)
}
