package learning

import (
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

const (
	plainSend       = "simple-send/plain"
	plainReceive    = "simple-receive/plain"
	plainPublisher  = "pubsub-publisher/plain"
	plainSubscriber = "pubsub-subscriber/plain"
	plainClient     = "rpc-client/plain"
	plainServer     = "rpc-server/plain"
)

// startPlain starts a plain program, and waits until it has declared what it needs.
func startPlain(t *testing.T, vhost *testenv.Vhost, name string) *program.Process {
	t.Helper()
	p := vhost.Start(t, name, nil)
	testenv.Must(t, p.AwaitLog(testenv.Context(t), "ready"))
	return p
}

// typeInto gives a program its last input, and waits for it to exit with status.
func typeInto(t *testing.T, p *program.Process, input string, status int) *program.Process {
	t.Helper()
	testenv.Must(t, p.Write(input))
	p.CloseInput()
	testenv.Must(t, p.Wait(testenv.Context(t), status))
	return p
}

// wantOutput waits for as many lines as are wanted, and compares all that were printed.
func wantOutput(t *testing.T, p *program.Process, want ...string) {
	t.Helper()
	lines, err := p.AwaitLines(testenv.Context(t), len(want))
	testenv.Must(t, err)
	if !slices.EqualFunc(lines, want, func(line program.Line, text string) bool { return line.Text == text }) {
		t.Fatalf("printed %+v, want %q", lines, want)
	}
}

func TestPlainMessagesWaitForAReceiver(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	sender := typeInto(t, startPlain(t, vhost, plainSend), "tea\r\ncafé\nno newline", 0)
	wantOutput(t, sender, "sent tea", "sent café", "sent no newline")
	wantOutput(t, startPlain(t, vhost, plainReceive), "received tea", "received café", "received no newline")
}

func TestPlainMessageOutlivesItsReceiver(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	doomed := startPlain(t, vhost, plainReceive)
	typeInto(t, startPlain(t, vhost, plainSend), "slow tea\ncoffee\n", 0)
	testenv.Must(t, doomed.AwaitLog(testenv.Context(t), "working on slow tea"))
	doomed.Kill()

	left, err := vhost.Dial(t).Take(testenv.Context(t), "plain.orders", 2)
	testenv.Must(t, err)
	for _, order := range left {
		if held := string(order.Body) == "slow tea"; order.Redelivered != held || order.DeliveryMode != amqp.Persistent {
			t.Errorf("%q: redelivered %v, delivery mode %d", order.Body, order.Redelivered, order.DeliveryMode)
		}
	}
}

func TestPlainSenderReportsAMessageThatNoQueueTook(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	sender := startPlain(t, vhost, plainSend)
	testenv.Must(t, vhost.Dial(t).Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete("plain.orders", false, false, false)
		return err
	}))
	wantOutput(t, typeInto(t, sender, "tea\n", 1))
	testenv.Must(t, sender.AwaitLog(testenv.Context(t), `"tea" was not stored`))
}

func TestPlainEventReachesEverySubscriberThatIsListening(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	wantOutput(t, typeInto(t, startPlain(t, vhost, plainPublisher), "unheard\n", 0), "published unheard")
	first, second := startPlain(t, vhost, plainSubscriber), startPlain(t, vhost, plainSubscriber)
	typeInto(t, startPlain(t, vhost, plainPublisher), "open\nclosed\n", 0)
	wantOutput(t, first, "received open", "received closed")
	wantOutput(t, second, "received open", "received closed")
}

func TestPlainCallersEachGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	startPlain(t, vhost, plainServer)
	first, second := startPlain(t, vhost, plainClient), startPlain(t, vhost, plainClient)
	testenv.Must(t, first.Write("tea\n"))
	wantOutput(t, typeInto(t, second, "coffee\ncocoa\n", 0), "COFFEE", "COCOA")
	wantOutput(t, typeInto(t, first, "milk\n", 0), "TEA", "MILK")
}

func TestPlainCallerSkipsAReplyToAnotherCall(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	conn, ctx := vhost.Dial(t), testenv.Context(t)
	testenv.Must(t, conn.Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDeclare("plain.rpc", true, false, false, false, nil)
		return err
	}))
	client := startPlain(t, vhost, plainClient)
	testenv.Must(t, client.Write("tea\n"))
	requests, err := conn.Take(ctx, "plain.rpc", 1)
	testenv.Must(t, err)
	testenv.Must(t, conn.Publish(ctx, "", requests[0].ReplyTo,
		amqp.Publishing{CorrelationId: "earlier", Body: []byte("stale")},
		amqp.Publishing{CorrelationId: requests[0].CorrelationId, Body: []byte("fresh")}))
	wantOutput(t, client, "fresh")
}

func TestPlainCallerSaysWhenNoServerEverRan(t *testing.T) {
	t.Parallel()
	client := typeInto(t, startPlain(t, testenv.NewVhost(t), plainClient), "tea\n", 1)
	testenv.Must(t, client.AwaitLog(testenv.Context(t), "start the server first"))
}

func TestPlainConsumersFailWithTheirConnection(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	consumers := []*program.Process{
		startPlain(t, vhost, plainReceive), startPlain(t, vhost, plainSubscriber), startPlain(t, vhost, plainServer),
	}
	testenv.Must(t, vhost.CloseConnections(testenv.Context(t)))
	for _, p := range consumers {
		testenv.Must(t, p.Wait(testenv.Context(t), 1))
	}
}

func TestPlainProgramsDoNotPrintThePasswordOfABadURL(t *testing.T) {
	t.Parallel()
	for _, name := range []string{plainSend, plainReceive, plainPublisher, plainSubscriber, plainClient, plainServer} {
		command := program.Command{Name: name, Settings: program.Settings{"AMQP_URL": "amqp://guest:hunter?2#@127.0.0.1/"}}
		p, err := testenv.Programs().Run(testenv.Context(t), command, "")
		testenv.Must(t, err)
		if log := p.Log(); p.ExitStatus() != 1 || !strings.Contains(log, "AMQP_URL") || strings.Contains(log, "hunter") {
			t.Errorf("%s: exit status %d, log %q", name, p.ExitStatus(), log)
		}
	}
}
