package faults

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
)

func (r *rig) deleteQueue(name string) {
	r.t.Helper()
	r.must(r.Dial(r.t).Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(name, false, false, false)
		return err
	}))
}

func TestAnAckFromBeforeAReconnectSettlesNothing(t *testing.T) {
	r := parallelRig(t)
	sub := r.subscribe(r.client, orders, 1)
	r.publish("1")
	stale := r.next(sub, "1")
	r.must(r.CloseConnections(r.ctx))
	r.next(sub, "1") // with the same delivery tag, on a new channel
	stale.Ack()
	r.must(sub.Close())
	r.next(r.client.Subscribe(orders, 1), "1")
}

func TestASlowMessageHoldsBackNoOtherAck(t *testing.T) {
	r := parallelRig(t)
	sub := r.subscribe(r.client, orders, 8)
	ids := numbered(50)
	r.publish(ids...)
	r.next(sub, ids[0])
	for _, id := range ids[1:] { // far more than the prefetch, so these come only if acks go out
		r.next(sub, id).Ack()
	}
	r.must(sub.Close())
	r.must(r.Dial(t).AwaitDepth(r.ctx, "orders", 1))
	if got := r.drain("orders"); !slices.Equal(got, ids[:1]) {
		t.Errorf("the queue holds %v", got)
	}
}

func TestAConsumerWhoseQueueIsDeletedDeclaresItAndGoesOn(t *testing.T) {
	r := parallelRig(t)
	receiver := r.Serve(t, program.SimpleReceive, nil)
	r.deleteQueue("orders")
	r.must(receiver.Await(r.ctx, "it to consume again", func() bool { return receiver.Readies() > 1 }))
	r.Send(t, program.SimpleSend, nil, program.Order("after"))
	lines, err := receiver.AwaitLines(r.ctx, 1)
	if err != nil || lines[0].ID != "after" {
		t.Errorf("got %v, %v", lines, err)
	}
}

func TestAFailureIsParkedThoughTheParkedQueueWasDeleted(t *testing.T) {
	r := parallelRig(t)
	sub := r.subscribe(r.client, orders, 1)
	r.deleteQueue("orders.parked")
	r.publish("1")
	r.must(r.next(sub, "1").Fail(r.ctx, errors.New("no")))
	if got := r.drain("orders.parked"); !slices.Equal(got, []string{"1"}) {
		t.Errorf("parked %v", got)
	}
}

func TestAFailureWhoseCopyIsRefusedStaysInItsQueue(t *testing.T) {
	r := parallelRig(t)
	r.must(r.client.Declare(r.ctx, rabbit.Route{Queues: []rabbit.Queue{orders, {
		Name: "orders.parked", Type: rabbit.Classic, Args: message.Headers{"x-max-length": 0, "x-overflow": "reject-publish"},
	}}}))
	client := rabbit.New(rabbit.Config{URL: r.URL, Declare: rabbit.DeclareNothing})
	defer client.Close()
	sub := r.subscribe(client, orders, 1)
	r.publish("1")
	wantError(t, r.next(sub, "1").Fail(r.briefly(), errors.New("no")), context.DeadlineExceeded)
	r.must(sub.Close())
	r.next(client.Subscribe(orders, 1), "1")
}

func TestABodyThatIsNotJSONIsParkedOnceWithItsBytes(t *testing.T) {
	r := parallelRig(t)
	receiver, conn := r.Serve(t, program.SimpleReceive, nil), r.Dial(t)
	body := []byte("\xff\x00 not JSON")
	r.must(conn.Publish(r.ctx, "", "orders", amqp.Publishing{Type: "order.placed", Body: body}))
	r.must(conn.AwaitDepth(r.ctx, "orders.parked", 1))
	r.must(receiver.Stop(r.ctx))
	parked, err := conn.Drain("orders.parked")
	r.must(err)
	if len(parked) != 1 || !slices.Equal(parked[0].Body, body) || parked[0].Headers["attempt"] != int32(1) || len(r.drain("orders")) > 0 {
		t.Errorf("parked %+v", parked)
	}
}

func TestAMessageThatAlwaysFailsGetsTheSameAttemptsOnEveryVersion(t *testing.T) {
	r := parallelRig(t)
	// More attempts than the broker's own delivery limit would allow.
	receiver := r.Serve(t, program.SimpleReceive, program.Settings{"RETRY_DELAYS": strings.Repeat("10ms,", 23) + "20ms"})
	order := program.Order("1")
	order.Body.FailAttempts = 1000
	r.Send(t, program.SimpleSend, nil, order)
	parked, err := r.Dial(t).Take(r.ctx, "orders.parked", 1)
	r.must(err)
	if retries := strings.Count(receiver.Log(), "retrying"); parked[0].Headers["attempt"] != int32(25) || retries != 24 {
		t.Errorf("parked at attempt %v after %d retries", parked[0].Headers["attempt"], retries)
	}
}

func TestHeadersSurviveRedeliveryRetryAndParking(t *testing.T) {
	r := parallelRig(t)
	queue := orders.WithRetries([]time.Duration{10 * time.Millisecond})
	first := r.subscribe(r.client, queue, 1)
	r.must(r.client.Declare(r.ctx, rabbit.ToQueue(rabbit.Queue{Name: "audit"})))
	headers := amqp.Table{
		"int": int64(1) << 40, "small": int16(-3), "array": []any{int32(1), "two", nil}, "table": amqp.Table{"deep": amqp.Table{"on": true}},
		"bytes": []byte{0, 1}, "time": time.Unix(1_800_000_000, 0), "decimal": amqp.Decimal{Scale: 2, Value: 150}, "float": float32(1.5),
	}
	sent := amqp.Table{"CC": []any{"audit"}}
	for name, value := range headers {
		sent[name] = value
	}
	conn := r.Dial(t)
	r.must(conn.Publish(r.ctx, "", "orders", amqp.Publishing{MessageId: "1", UserId: "guest", Expiration: "600000", Headers: sent}))
	r.next(first, "1")
	r.must(first.Close())

	// Another user, for whom the broker would refuse a copy that kept the user id.
	user, err := r.Broker.NewUser(r.ctx, r.Name, brokertest.FullAccess)
	r.must(err)
	second := r.connect(user.URL(r.Broker.Node(0).Addr(), r.Name)).Subscribe(queue, 1)
	for range 2 {
		r.must(r.next(second, "1").Fail(r.ctx, errors.New("no")))
	}
	parked, err := conn.Take(r.ctx, "orders.parked", 1)
	r.must(err)
	headers["original-user-id"], headers["original-cc"], headers["original-routing-key"] = "guest", []any{"audit"}, "orders"
	headers["original-expiration"], headers["x-death"] = "600000", nil
	for name, want := range headers {
		if got := parked[0].Headers[name]; !reflect.DeepEqual(got, want) {
			t.Errorf("header %s is %#v, want %#v", name, got, want)
		}
	}
	if audited := r.drain("audit"); len(audited) != 1 || parked[0].Expiration != "" {
		t.Errorf("the CC queue got %d copies, and the parked one expires after %q", len(audited), parked[0].Expiration)
	}
}

func TestAMessageWhoseHeadersFillTheFrameIsStillParked(t *testing.T) {
	r := parallelRig(t)
	sub := r.subscribe(r.client, orders, 1)
	r.must(r.Dial(t).Publish(r.ctx, "", "orders", amqp.Publishing{MessageId: "1", Headers: amqp.Table{"h": strings.Repeat("x", 130_500)}}))
	r.must(r.next(sub, "1").Fail(r.ctx, errors.New(strings.Repeat("why ", 500))))
	if got := r.drain("orders.parked"); !slices.Equal(got, []string{"1"}) {
		t.Errorf("parked %v", got)
	}
}

func TestAConsumerRecoversFromTheBrokersConsumerTimeout(t *testing.T) {
	r := parallelRig(t)
	// Before 4.3 the broker looks for late acks only once a minute.
	_, err := r.Broker.Node(0).Run(r.ctx, "rabbitmqctl", "eval", "application:set_env(rabbit, channel_tick_interval, 500).")
	r.must(err)
	queue := rabbit.Queue{Name: "impatient", Args: message.Headers{"x-consumer-timeout": 1000}}
	sub, publisher := r.subscribe(r.client, queue, 1), r.client.Publisher(rabbit.ToQueue(queue))
	r.must(publisher.Publish(r.ctx, message.Message{ID: "held"}))
	r.next(sub, "held")
	r.next(sub, "held").Ack()
	r.must(publisher.Publish(r.ctx, message.Message{ID: "later"}))
	for id := "held"; id != "later"; { // on a busy machine, the ack above can be late too
		d, err := sub.Next(r.ctx)
		r.must(err)
		d.Ack()
		id = d.Message().ID
	}
}
