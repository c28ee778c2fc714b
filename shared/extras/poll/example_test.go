package poll_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"example.com/warren/shared/extras/poll"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

// withOrders stands in for a rabbit.Client, whose Poll takes a rabbit.Queue.
func withOrders(n int) *memory.Broker {
	broker := new(memory.Broker)
	broker.Declare("orders")
	for i := range n {
		m, err := message.New(sample.OrderPlaced{Item: "tea", Quantity: i + 1})
		if err == nil {
			err = broker.Publisher("orders").Publish(context.Background(), m)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	return broker
}

func ExampleSlices() {
	broker := withOrders(3)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	var mux message.Mux
	message.Handle(&mux, func(_ context.Context, _ message.Message, order sample.OrderPlaced) error {
		fmt.Println(order.Quantity, order.Item)
		if order.Quantity == 3 {
			stop()
		}
		return nil
	})

	orders := poll.Slices(broker.Poll("orders"), poll.Settings{Batch: 2, Interval: 50 * time.Millisecond})
	if err := message.Serve(ctx, orders, &mux, 1); err != nil {
		log.Print(err)
	}
	// Output:
	// 1 tea
	// 2 tea
	// 3 tea
}

func ExampleReceive() {
	ctx := context.Background()
	orders := withOrders(1).Poll("orders")
	defer orders.Close()

	for {
		order, delivery, err := poll.Receive[sample.OrderPlaced](ctx, orders, 100*time.Millisecond)
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(order.Quantity, order.Item)
		delivery.Ack()
	}
	// Output:
	// 1 tea
	// timed out after 100ms, waiting for a message of type order.placed
}
