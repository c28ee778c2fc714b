package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"example.com/warren/shared/extras/endpoint"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/sample"
)

func Example() {
	// What an operator would set, here to run with no broker.
	if err := os.Setenv("ENDPOINT_ORDERS_TRANSPORT", "memory"); err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client := rabbit.New(rabbit.Config{})
	defer client.Close()

	endpoints := endpoint.New(client, map[string]endpoint.Settings{
		"orders": {Queue: "orders", ContentType: message.XML, Headers: message.Headers{"shop": "north"}},
	})
	sender, err1 := endpoints.Sender("orders")
	receiver, err2 := endpoints.Receiver("orders")
	if err := errors.Join(err1, err2); err != nil {
		log.Print(err)
		return
	}

	var mux message.Mux
	message.Handle(&mux, func(_ context.Context, m message.Message, order sample.OrderPlaced) error {
		fmt.Println(order.Item, m.ContentType, m.Headers["shop"])
		stop()
		return nil
	})
	if err := sender.Send(ctx, sample.OrderPlaced{Item: "tea"}); err != nil {
		log.Print(err)
		return
	}
	fmt.Println(receiver.Serve(ctx, &mux))

	_, err := endpoints.Sender("refunds")
	fmt.Println(err)
	// Output:
	// tea application/xml north
	// <nil>
	// unknown endpoint "refunds": set ENDPOINT_REFUNDS_QUEUE or ENDPOINT_REFUNDS_EXCHANGE, or use one of ["orders"]
}
