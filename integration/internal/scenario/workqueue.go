package scenario

import (
	"context"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/program"
)

var workQueue = []Scenario{
	{Name: "work-queue/run bare, the sender sends samples of both types", play: bareSender},
	{Name: "work-queue/messages wait for a late receiver", play: lateReceiver},
	{Name: "work-queue/many senders and receivers take turns", play: takingTurns},
	{Name: "work-queue/lines are sent as they arrive", play: streaming},
	{Name: "work-queue/one worker keeps order", play: oneWorker},
	{Name: "work-queue/a slow message holds back no other", play: slowMessage},
	{Name: "work-queue/messages carry standard properties", play: wireFormat},
	{Name: "work-queue/a message with no id or content type is handled", play: bareMessage},
	{Name: "work-queue/SIGTERM drains and gives the rest back", play: drain},
	{Name: "work-queue/a killed receiver loses nothing", play: killedReceiver, Disruptive: true},
	{Name: "work-queue/cut connections lose nothing", play: cutWorkQueue, Disruptive: true},
}

func bareSender(ctx context.Context, e *Env) error {
	receiver := e.serve(ctx, program.SimpleReceive, nil)
	sent := e.finish(ctx, e.start(ctx, program.SimpleSend, nil), 0)
	e.require(hasType(sent, "order.placed") && hasType(sent, "order.cancelled"), "it sent %v, want both types", sent)
	tally := e.account(ctx, sent, receiver)
	e.require(tally.Confirmed == len(sent), "%d samples had only %d ids", len(sent), tally.Confirmed)
	return e.err
}

func lateReceiver(ctx context.Context, e *Env) error {
	inputs := orders("early", 30)
	sent := e.send(ctx, program.SimpleSend, nil, inputs...)
	receiver := e.serve(ctx, program.SimpleReceive, nil)
	e.account(ctx, sent, receiver)
	e.intact("the receiver got", e.stop(ctx, receiver), inputs)
	return e.err
}

func takingTurns(ctx context.Context, e *Env) error {
	var receivers, senders []*program.Process
	for range 3 {
		receivers = append(receivers, e.serve(ctx, program.SimpleReceive, nil))
		senders = append(senders, e.start(ctx, program.SimpleSend, nil, "-"))
	}
	for i, sender := range senders {
		e.write(sender, taking(2, orders("sender"+strconv.Itoa(i), 100)...)...)
	}
	var sent []program.Line
	for _, sender := range senders {
		sent = append(sent, e.finish(ctx, sender, 0)...)
	}
	tally := e.account(ctx, sent, receivers...)
	e.require(tally.Confirmed == 300 && tally.Duplicates == 0, "%v; want 300, each once", tally)
	for i, receiver := range receivers {
		e.require(len(e.stop(ctx, receiver)) > 0, "receiver %d never had a turn", i+1)
	}
	return e.err
}

func streaming(ctx context.Context, e *Env) error {
	receiver := e.serve(ctx, program.SimpleReceive, nil)
	sender := e.start(ctx, program.SimpleSend, nil, "-")
	for i, input := range orders("typed", 3) {
		e.write(sender, input)
		e.account(ctx, e.lines(ctx, sender, i+1), receiver)
	}
	e.finish(ctx, sender, 0)
	return e.err
}

func oneWorker(ctx context.Context, e *Env) error {
	inputs := slices.Concat(taking(20, orders("slow", 3)...), orders("quick", 300))
	receiver := e.serve(ctx, program.SimpleReceive, program.Settings{"WORKERS": "1"})
	e.account(ctx, e.send(ctx, program.SimpleSend, nil, inputs...), receiver)
	got := program.IDs(e.stop(ctx, receiver))
	e.require(slices.Equal(got, ids(inputs)), "they were handled in the order %v", got)
	return e.err
}

// slowMessage sends many times the prefetch, so the quick ones get through only if they are acknowledged past the slow one.
func slowMessage(ctx context.Context, e *Env) error {
	receiver := e.serve(ctx, program.SimpleReceive, program.Settings{"WORKERS": "2", "PREFETCH": "8"})
	e.send(ctx, program.SimpleSend, nil, taking(forever, program.Order("slow"))...)
	e.account(ctx, e.send(ctx, program.SimpleSend, nil, orders("quick", 100)...), receiver)
	return e.err
}

func wireFormat(ctx context.Context, e *Env) error {
	settings := program.Settings{"APP_NAME": "till", "HEADERS": "tenant:acme,region:eu", "LIFETIME": "1h"}
	e.send(ctx, program.SimpleSend, settings, program.Order("wire"))
	m := e.takeOne(ctx, e.orders())
	e.require(m.MessageId == "wire" && m.Type == "order.placed" && m.AppId == "till" && m.ContentType == "application/json",
		"message_id %q, type %q, app_id %q, content_type %q", m.MessageId, m.Type, m.AppId, m.ContentType)
	e.require(m.DeliveryMode == amqp.Persistent, "the message is not persistent")
	e.require(time.Since(m.Timestamp).Abs() < limit, "timestamp %v is not now", m.Timestamp)
	e.require(m.Expiration == "3600000", "expiration %q, want an hour in milliseconds", m.Expiration)
	e.require(m.Headers["tenant"] == "acme" && m.Headers["region"] == "eu", "headers %v", m.Headers)
	e.require(string(m.Body) == `{"order":"wire","item":"tea","quantity":1}`, "body %s is not the line's", m.Body)
	return e.err
}

func bareMessage(ctx context.Context, e *Env) error {
	receiver := e.serve(ctx, program.SimpleReceive, nil)
	e.publish(ctx, "", e.orders(), amqp.Publishing{Type: "order.placed", Body: []byte(`{"order":"bare","item":"tea","quantity":2}`)})
	for _, line := range e.lines(ctx, receiver, 1) {
		e.require(line.Body.Order == "bare" && line.Attempt == 1, "the receiver printed %s", line.Text)
	}
	return e.err
}

func drain(ctx context.Context, e *Env) error {
	inputs := taking(300, orders("work", 40)...)
	sent := e.send(ctx, program.SimpleSend, nil, inputs...)
	first := e.serve(ctx, program.SimpleReceive, program.Settings{"WORKERS": "2", "PREFETCH": "10"})
	e.lines(ctx, first, 1)
	done := e.stop(ctx, first)
	e.depth(ctx, e.orders(), len(inputs)-len(done))

	second := e.serve(ctx, program.SimpleReceive, program.Settings{"WORKERS": "40", "PREFETCH": "40"})
	e.account(ctx, sent, first, second)
	all := slices.Concat(done, e.stop(ctx, second))
	e.intact("the two receivers got", all, inputs)
	for _, line := range all {
		e.require(line.Attempt == 1, "going back to the queue cost %s an attempt", line.ID)
	}
	return e.err
}

func killedReceiver(ctx context.Context, e *Env) error {
	sent := e.send(ctx, program.SimpleSend, nil, taking(100, orders("work", 40)...)...)
	first := e.serve(ctx, program.SimpleReceive, program.Settings{"WORKERS": "2", "PREFETCH": "20"})
	e.lines(ctx, first, 1)
	e.kill(first)
	e.account(ctx, sent, first, e.serve(ctx, program.SimpleReceive, program.Settings{"WORKERS": "20", "PREFETCH": "20"}))
	return e.err
}

func cutWorkQueue(ctx context.Context, e *Env) error {
	return cutMidStream(ctx, e, program.SimpleSend, e.serve(ctx, program.SimpleReceive, nil))
}

// cutMidStream cuts the connections of a sender and a receiver that both have work in hand.
func cutMidStream(ctx context.Context, e *Env, name string, receiver *program.Process) error {
	before, after := taking(20, orders("before", 200)...), orders("after", 200)
	sender := e.start(ctx, name, nil, "-")
	e.write(sender, before...)
	e.lines(ctx, receiver, 1)
	e.cut(ctx, receiver)
	e.write(sender, after...)
	sent := e.finish(ctx, sender, 0)
	e.sameIDs("the sender confirmed", sent, slices.Concat(before, after))
	e.account(ctx, sent, receiver)
	return e.err
}
