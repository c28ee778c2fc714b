// Plain rpc-server answers each request with its text in capitals, in bare amqp091-go calls.
//
// It leaves out what ../main.go has: reconnecting, errors as answers, the caller's deadline, dispatch
// by type, several workers, and finishing its work on SIGTERM.
package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"
)

const queue = "plain.rpc"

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

	// Requests wait in a work queue, so several servers can share them.
	const durable, autoDelete, exclusive, noWait = true, false, false, false
	if _, err := ch.QueueDeclare(queue, durable, autoDelete, exclusive, noWait, amqp.Table{"x-queue-type": "quorum"}); err != nil {
		return fmt.Errorf("declaring queue %s: %w", queue, err)
	}
	const prefetch, anySize, global = 1, 0, false
	if err := ch.Qos(prefetch, anySize, global); err != nil {
		return fmt.Errorf("setting the prefetch: %w", err)
	}
	if err := ch.Confirm(noWait); err != nil {
		return fmt.Errorf("turning confirms on: %w", err)
	}
	const anyTag, autoAck, noLocal, multiple = "", false, false, false
	requests, err := ch.Consume(queue, anyTag, autoAck, exclusive, noLocal, noWait, nil)
	if err != nil {
		return fmt.Errorf("consuming from queue %s: %w", queue, err)
	}

	log.Print("ready")
	for request := range requests {
		// ReplyTo says where the reply goes, and the correlation id which call it answers.
		// It is not mandatory, since the caller may have left.
		const mandatory, immediate = false, false
		reply := amqp.Publishing{CorrelationId: request.CorrelationId, ContentType: "text/plain", Body: bytes.ToUpper(request.Body)}
		confirm, err := ch.PublishWithDeferredConfirm("", request.ReplyTo, mandatory, immediate, reply)
		if err != nil {
			return fmt.Errorf("answering %q: %w", request.Body, err)
		}
		if !confirm.Wait() {
			return fmt.Errorf("the broker did not confirm the answer to %q", request.Body)
		}
		// The ack comes last. If we die before it, another server gets the request.
		if err := request.Ack(multiple); err != nil {
			return fmt.Errorf("acknowledging %q: %w", request.Body, err)
		}
		fmt.Printf("answered %s\n", request.Body)
	}
	return errors.New("the connection was lost, or the queue deleted")
}
