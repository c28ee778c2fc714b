// Plain simple-send puts each line that you type on a work queue, in bare amqp091-go calls.
//
// It leaves out what ../main.go has: reconnecting and resending, timeouts, many messages in flight,
// and ids and types.
package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"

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

	// A quorum queue is replicated and on disk. The receiver declares the same one, so either may start first.
	const durable, autoDelete, exclusive, noWait = true, false, false, false
	if _, err := ch.QueueDeclare(queue, durable, autoDelete, exclusive, noWait, amqp.Table{"x-queue-type": "quorum"}); err != nil {
		return fmt.Errorf("declaring queue %s: %w", queue, err)
	}

	// Without confirms, a publish that succeeds has only reached the socket.
	if err := ch.Confirm(noWait); err != nil {
		return fmt.Errorf("turning confirms on: %w", err)
	}
	// The broker also confirms a message that no queue took. If that was mandatory, it returns it first.
	const mandatory, immediate = true, false
	returned := ch.NotifyReturn(make(chan amqp.Return, 1))

	log.Print("ready: type a message on each line, and Ctrl-D to end")
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		// The exchange with no name delivers to the queue that the routing key names.
		order := amqp.Publishing{DeliveryMode: amqp.Persistent, ContentType: "text/plain", Body: lines.Bytes()}
		confirm, err := ch.PublishWithDeferredConfirm("", queue, mandatory, immediate, order)
		if err != nil {
			return fmt.Errorf("sending %q: %w", order.Body, err)
		}
		if !confirm.Wait() {
			return fmt.Errorf("the broker did not confirm %q", order.Body)
		}
		if len(returned) > 0 {
			return fmt.Errorf("%q was not stored: queue %s is gone", order.Body, queue)
		}
		fmt.Printf("sent %s\n", order.Body)
	}
	return lines.Err()
}
