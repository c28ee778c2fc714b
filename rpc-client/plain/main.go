// Plain rpc-client sends each line that you type to a server and prints the answer, in bare
// amqp091-go calls.
//
// It leaves out what ../main.go has: reconnecting, many calls at once, direct reply-to, errors as
// answers, and a deadline that also stops the server's work.
package main

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const queue, timeout = "plain.rpc", 10 * time.Second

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

	// Replies come to a queue of our own. The broker names it, and deletes it when our connection ends.
	const anyName, durable, autoDelete, exclusive, noWait = "", false, false, true, false
	inbox, err := ch.QueueDeclare(anyName, durable, autoDelete, exclusive, noWait, nil)
	if err != nil {
		return fmt.Errorf("declaring a queue for replies: %w", err)
	}
	const anyTag, autoAck, noLocal = "", false, false
	replies, err := ch.Consume(inbox.Name, anyTag, autoAck, exclusive, noLocal, noWait, nil)
	if err != nil {
		return fmt.Errorf("listening for replies: %w", err)
	}
	if err := ch.Confirm(noWait); err != nil {
		return fmt.Errorf("turning confirms on: %w", err)
	}
	const mandatory, immediate = true, false
	returned := ch.NotifyReturn(make(chan amqp.Return, 1))

	log.Print("ready: type a request on each line, and Ctrl-D to end")
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		// The request expires when we stop waiting, so that no server starts on it afterwards.
		request := amqp.Publishing{
			ReplyTo: inbox.Name, CorrelationId: rand.Text(), Expiration: strconv.FormatInt(timeout.Milliseconds(), 10),
			ContentType: "text/plain", Body: lines.Bytes(),
		}
		confirm, err := ch.PublishWithDeferredConfirm("", queue, mandatory, immediate, request)
		if err != nil {
			return fmt.Errorf("sending %q: %w", request.Body, err)
		}
		if !confirm.Wait() || len(returned) > 0 {
			return fmt.Errorf("queue %s did not take %q: start the server first", queue, request.Body)
		}
		answer, err := await(replies, request.CorrelationId)
		if err != nil {
			return fmt.Errorf("asking %q: %w", request.Body, err)
		}
		fmt.Printf("%s\n", answer)
	}
	return lines.Err()
}

// await skips replies to other calls: a request whose server died may be answered twice.
func await(replies <-chan amqp.Delivery, correlationID string) ([]byte, error) {
	for deadline := time.After(timeout); ; {
		select {
		case reply, open := <-replies:
			if !open {
				return nil, errors.New("the connection was lost")
			}
			const multiple = false
			if err := reply.Ack(multiple); err != nil || reply.CorrelationId == correlationID {
				return reply.Body, err
			}
		case <-deadline:
			return nil, fmt.Errorf("no answer within %s: is a server running?", timeout)
		}
	}
}
