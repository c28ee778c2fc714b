package brokertest_test

import (
	"context"
	"fmt"
	"log"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/brokertest"
)

func Example() {
	if err := crashOnce(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: connection lost: true
}

func crashOnce(ctx context.Context) error {
	broker, err := brokertest.Start(ctx, brokertest.Options{})
	if err != nil {
		return err
	}
	defer broker.Close()

	vhost, err := broker.NewVhost(ctx)
	if err != nil {
		return err
	}
	conn, err := amqp.Dial(broker.URL(vhost))
	if err != nil {
		return err
	}
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))

	if err := broker.Node(0).Kill(ctx); err != nil {
		return err
	}
	fmt.Println("connection lost:", <-closed != nil)
	return nil
}
