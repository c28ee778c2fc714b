// Plain pubsub-subscriber prints what is published while it runs, in bare amqp091-go calls. Start
// several: each message goes to all of them.
//
// It leaves out what ../main.go has: reconnecting, groups that miss nothing while they are away,
// routing by key, dispatch by type, several workers, and finishing its work on SIGTERM.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

const exchange = "plain.events"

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

	// The publisher declares the same exchange, so either may start first.
	const durable, autoDelete, internal, noWait = true, false, false, false
	if err := ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, durable, autoDelete, internal, noWait, nil); err != nil {
		return fmt.Errorf("declaring exchange %s: %w", exchange, err)
	}

	// Each subscriber has a queue of its own. The broker names it, and deletes it when our connection ends.
	const anyName, durableQueue, exclusive, anyKey = "", false, true, ""
	queue, err := ch.QueueDeclare(anyName, durableQueue, autoDelete, exclusive, noWait, nil)
	if err != nil {
		return fmt.Errorf("declaring a private queue: %w", err)
	}
	if err := ch.QueueBind(queue.Name, anyKey, exchange, noWait, nil); err != nil {
		return fmt.Errorf("binding to exchange %s: %w", exchange, err)
	}

	// With a prefetch and acks, a backlog waits in the broker and not in our memory.
	const prefetch, anySize, global = 32, 0, false
	if err := ch.Qos(prefetch, anySize, global); err != nil {
		return fmt.Errorf("setting the prefetch: %w", err)
	}
	const anyTag, autoAck, noLocal, multiple = "", false, false, false
	events, err := ch.Consume(queue.Name, anyTag, autoAck, exclusive, noLocal, noWait, nil)
	if err != nil {
		return fmt.Errorf("consuming from queue %s: %w", queue.Name, err)
	}

	log.Print("ready")
	for event := range events {
		fmt.Printf("received %s\n", event.Body)
		if err := event.Ack(multiple); err != nil {
			return fmt.Errorf("acknowledging %q: %w", event.Body, err)
		}
	}
	return errors.New("the connection was lost, or the queue deleted")
}
