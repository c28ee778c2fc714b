package gate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"example.com/warren/shared/extras/gate"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
)

// The database goes down under a handler. Its message comes again, still at the first attempt.
func ExampleConsumer() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var broker memory.Broker
	broker.Declare("orders")
	if err := broker.Publisher("orders").Publish(ctx, message.Message{ID: "A-1"}); err != nil {
		log.Print(err)
		return
	}

	var calls atomic.Int32
	var down atomic.Bool
	pingDatabase := func(context.Context) error {
		if down.Swap(false) { // it is back for the next ping
			return errors.New("the database is down")
		}
		return nil
	}
	handler := message.HandlerFunc(func(_ context.Context, m message.Message) error {
		fmt.Println(m.ID, "attempt", m.Attempt)
		if calls.Add(1) == 1 {
			down.Store(true)
			return errors.New("cannot save the order")
		}
		stop()
		return nil
	})

	consumer := &gate.Consumer{
		Subscribe: func(int) message.Subscription { return broker.Subscribe("orders") },
		Handler:   handler,
		Check:     pingDatabase,
		Every:     500 * time.Millisecond,
	}
	if err := consumer.Run(ctx); err != nil {
		log.Print(err)
	}
	// Output:
	// A-1 attempt 1
	// A-1 attempt 1
}

func ExampleConsumer_Disable() {
	var consumer gate.Consumer
	consumer.Disable()
	fmt.Println(consumer.Ready())
	consumer.Enable()
	fmt.Println(consumer.Ready())
	// Output:
	// the consumer is disabled
	// <nil>
}
