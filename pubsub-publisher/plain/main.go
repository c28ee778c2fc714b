// Plain pubsub-publisher announces each line that you type to every subscriber, in bare amqp091-go calls.
//
// It leaves out what ../main.go has: reconnecting and resending, timeouts, many messages in flight,
// ids and types, and routing by key.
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

	// An exchange stores nothing. A fanout exchange copies each message to every queue bound to it.
	const durable, autoDelete, internal, noWait = true, false, false, false
	if err := ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, durable, autoDelete, internal, noWait, nil); err != nil {
		return fmt.Errorf("declaring exchange %s: %w", exchange, err)
	}

	// A confirm says that every queue that was bound at that moment has the message.
	if err := ch.Confirm(noWait); err != nil {
		return fmt.Errorf("turning confirms on: %w", err)
	}

	log.Print("ready: type a message on each line, and Ctrl-D to end")
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		// A fanout exchange ignores the key. The message is not mandatory: nobody has to be listening.
		const key, mandatory, immediate = "", false, false
		event := amqp.Publishing{DeliveryMode: amqp.Persistent, ContentType: "text/plain", Body: lines.Bytes()}
		confirm, err := ch.PublishWithDeferredConfirm(exchange, key, mandatory, immediate, event)
		if err != nil {
			return fmt.Errorf("publishing %q: %w", event.Body, err)
		}
		if !confirm.Wait() {
			return fmt.Errorf("the broker did not confirm %q", event.Body)
		}
		fmt.Printf("published %s\n", event.Body)
	}
	return lines.Err()
}
