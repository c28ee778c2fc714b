package shell

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/stream"
	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

const warren = "integration/cmd/warren"

var orders = rabbit.Queue{Name: "orders"}

// Parked times `warren parked COMMAND` on a queue of parked orders.
func Parked(command string) measure.Work {
	return func(ctx context.Context, t *measure.Trial) error {
		if err := fill(ctx, t, orders.Parked(), amqp.Table{message.HeaderParkedReason: "out of stock"}); err != nil {
			return err
		}
		return timeListing(ctx, t, warren, "parked", command, orders.Name)
	}
}

// fill declares the orders' queues, and puts the trial's messages in one of them.
func fill(ctx context.Context, t *measure.Trial, queue rabbit.Queue, headers amqp.Table) error {
	client := rabbit.New(rabbit.Config{URL: t.URL})
	defer client.Close()
	if err := client.Declare(ctx, rabbit.Route{Queues: []rabbit.Queue{orders, orders.Parked()}}); err != nil {
		return err
	}
	conn, err := direct.Dial(t.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	messages, body := make([]amqp.Publishing, t.Count), stream.Order(256)
	for i, id := range measure.IDs(t.Count) {
		messages[i] = amqp.Publishing{MessageId: id, Type: stream.OrderType, Headers: headers, Body: body}
	}
	return conn.Publish(ctx, "", queue.Name, messages...)
}

// SchedulerAdd times `scheduler add` on a file, with the scheduler on its default store.
func SchedulerAdd(ctx context.Context, t *measure.Trial) error {
	file, err := schedules(ctx, t)
	if err != nil {
		return err
	}
	return timeListing(ctx, t, program.Scheduler, "add", file)
}

// SchedulerList times `scheduler list` on that many pending schedules.
func SchedulerList(ctx context.Context, t *measure.Trial) error {
	file, err := schedules(ctx, t)
	if err != nil {
		return err
	}
	if _, err := run(ctx, t, program.Scheduler, "add", file); err != nil {
		return err
	}
	return timeListing(ctx, t, program.Scheduler, "list")
}

// schedules starts a scheduler, and writes a file of orders for tomorrow.
func schedules(ctx context.Context, t *measure.Trial) (string, error) {
	if _, err := Serve(ctx, t, nil, program.Scheduler); err != nil {
		return "", err
	}
	return input(t, measure.IDs(t.Count), `"in":"24h","to":"orders",`+orderFields(256))
}

// StartUp times simple-receive from its start until it is ready, with the trial's messages waiting for it.
func StartUp(ctx context.Context, t *measure.Trial) error {
	if err := fill(ctx, t, orders, nil); err != nil {
		return err
	}
	if _, err := t.Programs.Path(program.SimpleReceive); err != nil { // builds it, which must not be timed
		return err
	}
	var receiver *Process
	err := t.Time(1, func() (err error) {
		receiver, err = Serve(ctx, t, nil, program.SimpleReceive)
		return err
	})
	if err == nil {
		err = receiver.awaitLines(ctx, t.Count)
	}
	if err != nil {
		return err
	}
	return errors.Join(receiver.Stop(ctx), receiver.printed(t.Count))
}

// Recovery stops the broker under a running pair, gives the sender the trial's messages, and starts the broker again.
// It times from when the broker accepts connections until the receiver has printed them all.
func Recovery(ctx context.Context, t *measure.Trial) error {
	ids, fields := measure.IDs(1+t.Count), orderFields(256)
	receiver, err := Serve(ctx, t, nil, program.SimpleReceive)
	if err != nil {
		return err
	}
	sender, err := start(ctx, t, program.Settings{"TIMEOUT": "3m"}, program.SimpleSend, "-")
	if err != nil {
		return err
	}
	if err := errors.Join(sender.Write(lines(ids[:1], fields)), receiver.awaitLines(ctx, 1)); err != nil {
		return err
	}

	node := t.Broker.Node(0)
	if err := node.Stop(ctx); err != nil {
		return err
	}
	t.Go(func() error { return sender.Write(lines(ids[1:], fields)) })
	started := make(chan error, 1)
	go func() { started <- node.Start(ctx) }()
	defer func() { t.Check(<-started) }()
	if err := awaitLogin(ctx, t.URL); err != nil {
		return err
	}
	if err := t.TimeNow(t.Count, func() error { return receiver.awaitLines(ctx, len(ids)) }); err != nil {
		return err
	}
	// If the stop cost the first order its ack, it was printed twice, and the last line is still to come.
	return receiver.poll(ctx, "every order", func() bool { return receiver.printed(len(ids)) == nil })
}

// awaitLogin returns as soon as the broker lets a client in, which is some time before Node.Start returns.
func awaitLogin(ctx context.Context, url string) error {
	for {
		if conn, err := direct.Dial(url); err == nil {
			conn.Close()
			return nil
		}
		if err := wait.Sleep(ctx, 20*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for the broker to come back: %w", err)
		}
	}
}
