// Plain simple-receive prints the messages of a work queue, in bare amqp091-go calls. Start several:
// each message goes to one of them. One that begins with "slow" takes five seconds.
//
// It leaves out what ../main.go has: reconnecting, retrying and parking what fails, dispatch by type,
// several workers, and finishing its work on SIGTERM.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const queue = "plain.orders"

func main() {
	if err := run(cmp.Or(os.Getenv("AMQP_URL"), "amqp://guest:guest@localhost:5672/")); err != nil {
		log.Fatal(err)
	}
}

func run(url string) error {
	if _, err := amqp.ParseURI(url); err != nil { // its error would quote the password
		return errors.New("AMQP_URL is not of the form amqp://user:password@host:port/vhost")
	}
	conn, err := amqp.Dial(url)
	if err != nil {
		return fmt.Errorf("connecting to the broker: %w", err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return fmt.Errorf("opening a channel: %w", err)
	}

	// A quorum queue is replicated and on disk. The sender declares the same one, so either may start first.
	const durable, autoDelete, exclusive, noWait = true, false, false, false
	if _, err := ch.QueueDeclare(queue, durable, autoDelete, exclusive, noWait, amqp.Table{"x-queue-type": "quorum"}); err != nil {
		return fmt.Errorf("declaring queue %s: %w", queue, err)
	}

	// The broker lends us one message at a time, so that the next goes to a receiver that is free.
	const prefetch, anySize, global = 1, 0, false
	if err := ch.Qos(prefetch, anySize, global); err != nil {
		return fmt.Errorf("setting the prefetch: %w", err)
	}
	const anyTag, autoAck, noLocal, multiple = "", false, false, false
	orders, err := ch.Consume(queue, anyTag, autoAck, exclusive, noLocal, noWait, nil)
	if err != nil {
		return fmt.Errorf("consuming from queue %s: %w", queue, err)
	}

	log.Print("ready")
	for order := range orders {
		if bytes.HasPrefix(order.Body, []byte("slow")) {
			log.Printf("working on %s", order.Body)
			time.Sleep(5 * time.Second)
		}
		fmt.Printf("received %s\n", order.Body)

		// The ack comes last. If we die before it, the broker gives the message to another receiver.
		if err := order.Ack(multiple); err != nil {
			return fmt.Errorf("acknowledging %q: %w", order.Body, err)
		}
	}
	return errors.New("the connection was lost, or the queue deleted")
}
