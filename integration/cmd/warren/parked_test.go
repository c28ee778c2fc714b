package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

var quickRetry = program.Settings{"RETRY_DELAYS": "50ms"}

// withParked returns a vhost whose orders.parked holds n orders that can never succeed, and their ids in order.
func withParked(t *testing.T, n int, item string) (*testenv.Vhost, []string) {
	t.Helper()
	ctx, vhost := testenv.Context(t), testenv.NewVhost(t)
	testenv.Must(t, vhost.Serve(t, program.SimpleReceive, quickRetry).Stop(ctx))
	ids, messages := make([]string, n), make([]amqp.Publishing, n)
	body := fmt.Appendf(nil, `{"item":%q,"quantity":0}`, item)
	for i := range n {
		ids[i] = fmt.Sprintf("m%05d", i)
		headers := amqp.Table{"attempt": int32(2), "parked-reason": []string{"out of stock", "card declined"}[i%2]}
		messages[i] = amqp.Publishing{MessageId: ids[i], Type: "order.placed", Headers: headers, Body: body}
	}
	testenv.Must(t, vhost.Dial(t).Publish(ctx, "", "orders.parked", messages...))
	return vhost, ids
}

// prints runs `warren parked` and requires these ids, in this order.
func prints(t *testing.T, vhost *testenv.Vhost, want []string, args ...string) {
	t.Helper()
	p := vhost.Start(t, warren, nil, append([]string{"parked"}, args...)...)
	exits(t, p, 0)
	if got := program.IDs(p.Lines()); !slices.Equal(got, want) {
		t.Fatalf("%v printed %v, want %v", args, got, want)
	}
}

func TestListingNeverConsumesReordersOrWearsOut(t *testing.T) {
	t.Parallel()
	vhost, ids := withParked(t, 50, "tea")
	prints(t, vhost, ids[:3], "list", "orders", "--limit", "3")
	for range 8 { // 24 readings, where a quorum queue's default limit is 20
		prints(t, vhost, ids, "list", "orders")
		prints(t, vhost, ids[:7], "list", "orders.parked", "--limit", "7")
		prints(t, vhost, []string{ids[1], ids[3]}, "list", "orders", "--reason", "declined", "--limit", "2")
	}
	prints(t, vhost, ids, "list", "orders", "--type", "order.placed")
	prints(t, vhost, nil, "list", "orders", "--type", "order.cancelled")
}

func TestAnInterruptedListingKeepsTheOrder(t *testing.T) {
	t.Parallel()
	vhost, ids := withParked(t, 500, "tea")
	prints(t, vhost, ids, "list", "orders")
	p := vhost.Start(t, warren, nil, "parked", "list", "orders")
	_, err := p.AwaitLines(testenv.Context(t), 1)
	testenv.Must(t, err)
	testenv.Must(t, p.Signal(os.Interrupt))
	p.ExitStatus()
	prints(t, vhost, ids, "list", "orders")
}

func TestAParkedMessageIsListedWithItsReasonAndReplayedAfresh(t *testing.T) {
	t.Parallel()
	ctx, vhost := testenv.Context(t), testenv.NewVhost(t)
	conn, receiver := vhost.Dial(t), vhost.Serve(t, program.SimpleReceive, quickRetry)
	own := amqp.Table{"count": int64(1) << 40, "tags": []any{"a", int32(2)}, "route": amqp.Table{"via": "eu"}}
	sent := amqp.Publishing{
		MessageId: "flaky", Type: "order.placed", CorrelationId: "basket-7", AppId: "till", Timestamp: time.Now().Truncate(time.Second),
		Expiration: "3600000", Headers: own, Body: []byte(`{ "order":"x", "quantity":1, "fail_attempts":9 }`),
	}
	testenv.Must(t, conn.Publish(ctx, "", "orders", sent))
	testenv.Must(t, conn.AwaitDepth(ctx, "orders.parked", 1))
	testenv.Must(t, receiver.Stop(ctx))

	mentions(t, exits(t, vhost.Start(t, warren, nil, "parked", "list", "orders"), 0),
		`{"id":"flaky","type":"order.placed","attempt":2,"reason":"attempt 2 failed`, `"body":{"order":"x",`, "listed 1 of 1")
	prints(t, vhost, []string{"flaky"}, "replay", "orders")
	taken, err := conn.Take(ctx, "orders", 1)
	testenv.Must(t, err)
	got := taken[0]
	if string(got.Body) != string(sent.Body) || got.CorrelationId != sent.CorrelationId || got.AppId != sent.AppId ||
		!got.Timestamp.Equal(sent.Timestamp) || got.Expiration != "" || got.DeliveryMode != amqp.Persistent {
		t.Errorf("replayed as %+v", got)
	}
	for _, name := range []string{"count", "tags", "route", "attempt", "parked-reason", "original-expires-at", "x-death"} {
		if !reflect.DeepEqual(got.Headers[name], own[name]) {
			t.Errorf("header %s is %#v, want %#v", name, got.Headers[name], own[name])
		}
	}
	prints(t, vhost, nil, "list", "orders")
}

func TestReplayingSomeLeavesTheRestInOrder(t *testing.T) {
	t.Parallel()
	vhost, ids := withParked(t, 8, "tea")
	prints(t, vhost, []string{ids[2], ids[6]}, "replay", "orders", "--id", ids[6], "--id", ids[2])
	prints(t, vhost, []string{ids[1], ids[3]}, "replay", "orders", "--reason", "declined", "--limit", "2")
	for _, wrong := range [][]string{{"--type", ""}, {"--reason", ""}, {"--limit", "0"}} {
		mentions(t, exits(t, vhost.Start(t, warren, nil, append([]string{"parked", "replay", "orders"}, wrong...)...), exitUsage), wrong[0])
	}
	mentions(t, exits(t, vhost.Start(t, warren, nil, "parked", "replay", "orders", "--id", "absent"), exitFailed), "absent")
	prints(t, vhost, []string{ids[0], ids[4], ids[5], ids[7]}, "list", "orders")
	testenv.Must(t, vhost.Dial(t).AwaitDepth(testenv.Context(t), "orders", 4))
}

func TestReplayingAllEndsThoughMessagesAreParkedAgain(t *testing.T) {
	t.Parallel()
	vhost, ids := withParked(t, 200, "tea")
	receiver := vhost.Serve(t, program.SimpleReceive, quickRetry)
	prints(t, vhost, ids, "replay", "orders")
	testenv.Must(t, receiver.AwaitLog(testenv.Context(t), ids[len(ids)-1]))
	testenv.Must(t, vhost.Dial(t).AwaitDepth(testenv.Context(t), "orders.parked", len(ids)))
}

func TestAnInterruptedReplayLosesNothing(t *testing.T) {
	t.Parallel()
	ctx := testenv.Context(t)
	vhost, ids := withParked(t, 1000, "tea")
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL} {
		p := vhost.Start(t, warren, nil, "parked", "replay", "orders", "--limit", "200")
		_, err := p.AwaitLines(ctx, 20)
		testenv.Must(t, err)
		testenv.Must(t, p.Signal(signal))
		p.ExitStatus()
	}
	conn, book := vhost.Dial(t), ledger.New()
	for _, id := range ids {
		book.Confirm(id)
	}
	err := wait.For(ctx, "every message to be in one queue or the other", func() (bool, error) {
		replayed, err := conn.Drain("orders")
		parked, failure := conn.Drain("orders.parked")
		for _, m := range append(replayed, parked...) {
			book.Handle(m.MessageId)
		}
		return book.Tally().Lost == 0, errors.Join(err, failure)
	})
	if err != nil {
		t.Errorf("%v: %v", err, book.Tally())
	}
}

func TestAReplayThatTheQueueRefusesLeavesTheMessagesParked(t *testing.T) {
	t.Parallel()
	vhost, ids := withParked(t, 30, "tea")
	testenv.Must(t, vhost.Dial(t).Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete("orders", false, false, false)
		testenv.Must(t, err)
		mentions(t, exits(t, vhost.Start(t, warren, nil, "parked", "replay", "orders"), exitFailed), `queue "orders"`)
		_, err = ch.QueueDeclare("orders", true, false, false, false, amqp.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		return err
	}))
	mentions(t, exits(t, vhost.Start(t, warren, nil, "parked", "replay", "orders"), exitFailed), "refused", "stays parked")
	prints(t, vhost, ids, "list", "orders")
}

func TestListingRefusesAQueueThatItCouldWearOut(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	mentions(t, exits(t, vhost.Start(t, warren, nil, "parked", "list", "orders"), exitFailed), "orders.parked")
	vhost.Send(t, program.SimpleSend, program.Settings{"QUEUE": "orders.parked"}, program.Order("fragile"))
	mentions(t, exits(t, vhost.Start(t, warren, nil, "parked", "list", "orders"), exitFailed), "x-delivery-limit")
	mentions(t, exits(t, vhost.Start(t, warren, program.Settings{"DECLARE": "false"}, "parked", "list", "orders"), 0), "fragile")
	mentions(t, exits(t, vhost.Start(t, warren, program.Settings{"AMQP_PORT": "many"}, "parked", "list", "orders"), exitUsage), "AMQP_PORT")
}

func TestListingRefusesAQueueWhoseOtherArgumentsHideItsLimit(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	testenv.Must(t, vhost.Dial(t).Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare("quorum.parked", true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-max-length": 100})
		if err == nil {
			_, err = ch.QueueDeclare("classic.parked", true, false, false, false, amqp.Table{"x-queue-type": "classic"})
		}
		return err
	}))
	mentions(t, exits(t, vhost.Start(t, warren, nil, "parked", "list", "quorum"), exitFailed), "x-delivery-limit")
	prints(t, vhost, nil, "list", "classic")
}
