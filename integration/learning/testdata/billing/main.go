// Billing uses Warren's shared module inside a main of its own: it sends one invoice and handles it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

type InvoiceDue struct {
	Number int `json:"number"`
}

func (InvoiceDue) MessageType() string { return "invoice.due" }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := bill(ctx, os.Getenv("AMQP_URL"), func(invoice InvoiceDue) {
		fmt.Println("invoice", invoice.Number, "is due")
		stop() // a real service would run on
	})
	if err != nil {
		log.Fatal(err)
	}
}

func bill(ctx context.Context, url string, due func(InvoiceDue)) error {
	client := rabbit.New(rabbit.Config{URL: url})
	defer client.Close()
	queue := rabbit.Queue{Name: "invoices", Retries: []time.Duration{time.Second, time.Minute}}

	m, err := message.New(InvoiceDue{Number: 1001})
	if err != nil {
		return err
	}
	// Publish waits through an outage, for as long as its context allows.
	sending, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := client.Publisher(rabbit.ToQueue(queue)).Publish(sending, m); err != nil {
		return err
	}

	var mux message.Mux
	message.Handle(&mux, func(_ context.Context, _ message.Message, invoice InvoiceDue) error {
		due(invoice)
		return nil
	})
	const workers = 8
	return message.Serve(ctx, client.Subscribe(queue, rabbit.Prefetch(32)), &mux, workers)
}
