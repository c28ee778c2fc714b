package pairs_test

import (
	"errors"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

// lostOf sends a last order through Warren's own pair. When a single worker has handled that, all that will ever come
// has come; lostOf then returns what the ledger says was lost.
func lostOf(t *testing.T, vhost *testenv.Vhost, book *ledger.Ledger) []string {
	t.Helper()
	ctx := testenv.Context(t)
	vhost.Send(t, program.SimpleSend, nil, program.Order("last"))
	receiver := vhost.Serve(t, program.SimpleReceive, program.Settings{"WORKERS": "1"})
	testenv.Must(t, receiver.Await(ctx, "the last order", func() bool { return slices.Contains(program.IDs(receiver.Lines()), "last") }))
	for _, line := range receiver.Lines() {
		book.Handle(line.ID)
	}
	err := book.Settle(ctx, 0)
	if loss, ok := errors.AsType[*ledger.LossError](err); ok {
		return loss.IDs
	}
	testenv.Must(t, err)
	return nil
}

func TestAReceiverThatAcknowledgesOnArrivalFailsTheLedger(t *testing.T) {
	t.Parallel()
	for autoAck, want := range map[bool][]string{true: {"a", "b"}, false: nil} {
		vhost, book := testenv.NewVhost(t), ledger.New()
		for _, line := range vhost.Send(t, program.SimpleSend, nil, program.Order("a"), program.Order("b"), program.Order("c")) {
			book.Confirm(line.ID)
		}
		// This receiver takes two orders and dies before it has handled either.
		conn := vhost.Dial(t)
		testenv.Must(t, conn.Do(func(ch *amqp.Channel) error {
			_, _, first := ch.Get("orders", autoAck)
			_, _, second := ch.Get("orders", autoAck)
			return errors.Join(first, second)
		}))
		testenv.Must(t, conn.AwaitDepth(testenv.Context(t), "orders", 3-len(want)))
		if got := lostOf(t, vhost, book); !slices.Equal(got, want) {
			t.Errorf("with auto-ack %v the ledger says that %v were lost, want %v", autoAck, got, want)
		}
	}
}

func TestASenderThatIgnoresRoutingFailsTheLedger(t *testing.T) {
	t.Parallel()
	vhost, book := testenv.NewVhost(t), ledger.New()
	// This sender neither declares its queue nor publishes as mandatory, so the broker confirms what it drops.
	conn := vhost.Dial(t)
	send := func(id string) {
		order := amqp.Publishing{MessageId: id, Type: "order.placed", Body: []byte(`{"quantity":1}`)}
		testenv.Must(t, conn.Publish(testenv.Context(t), "", "orders", order))
		book.Confirm(id)
	}
	send("before the queue")
	vhost.Send(t, program.SimpleSend, nil)
	send("after the queue")
	if got := lostOf(t, vhost, book); !slices.Equal(got, []string{"before the queue"}) {
		t.Errorf("the ledger says that %q were lost, want the one sent before the queue existed", got)
	}
}
