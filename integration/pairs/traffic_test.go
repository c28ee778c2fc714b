package pairs_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/wait"
)

// These tests show that the traffic of the demo, the soak and the upgrade rehearsal can fail.

func startTraffic(t *testing.T, vhost *testenv.Vhost, pattern traffic.Pattern) *traffic.Traffic {
	t.Helper()
	load, err := traffic.Start(testenv.Context(t), traffic.Config{
		URL: vhost.URL, Programs: testenv.Programs(), Rates: map[traffic.Pattern]int{pattern: 200}, Patience: 3 * time.Second,
	})
	testenv.Must(t, err)
	t.Cleanup(load.Close)
	return load
}

// intercept joins a queue's consumers, and passes one message to spoil before acknowledging it.
func intercept(t *testing.T, vhost *testenv.Vhost, queue string, spoil func(amqp.Delivery) error) {
	t.Helper()
	testenv.Must(t, vhost.Dial(t).Do(func(ch *amqp.Channel) error {
		testenv.Must(t, ch.Qos(1, 0, false))
		deliveries, err := ch.ConsumeWithContext(testenv.Context(t), queue, "", false, false, false, false, nil)
		testenv.Must(t, err)
		delivery := <-deliveries
		return errors.Join(spoil(delivery), delivery.Ack(false))
	}))
}

func TestTrafficReportsAMessageThatWentMissing(t *testing.T) {
	t.Parallel()
	for pattern, in := range map[traffic.Pattern]struct{ queue, prefix string }{
		traffic.WorkQueue: {"orders", ""},
		traffic.Fanout:    {"events.shipping", "shipping/"},
		traffic.Scheduled: {"reminders", ""},
	} {
		t.Run(string(pattern), func(t *testing.T) {
			t.Parallel()
			vhost := testenv.NewVhost(t)
			load := startTraffic(t, vhost, pattern)
			var stolen string
			intercept(t, vhost, in.queue, func(d amqp.Delivery) error {
				stolen = in.prefix + d.MessageId
				return nil
			})
			err := load.Settle(testenv.Context(t))
			if loss, ok := errors.AsType[*ledger.LossError](err); !ok || !slices.Contains(loss.IDs, stolen) || load.Tallies()[pattern].Lost == 0 {
				t.Errorf("got %v and %v, want the loss of %s", err, load.Tallies(), stolen)
			}
		})
	}
}

func TestTrafficCountsAWrongAnswerAsLostButNotACallThatWasCutOff(t *testing.T) {
	t.Parallel()
	ctx, vhost := testenv.Context(t), testenv.NewVhost(t)
	load := startTraffic(t, vhost, traffic.RPC)
	intercept(t, vhost, "rpc_queue", func(d amqp.Delivery) error {
		wrong := amqp.Publishing{CorrelationId: d.CorrelationId, Type: "quote.offered", Body: []byte(`{"total_cents":1}`)}
		return vhost.Dial(t).Publish(ctx, "", d.ReplyTo, wrong)
	})
	testenv.Must(t, wait.For(ctx, "the wrong answer", func() (bool, error) { return load.Tallies()[traffic.RPC].Lost > 0, nil }))
	testenv.Must(t, load.AwaitFlow(ctx))
	intercept(t, vhost, "rpc_queue", func(amqp.Delivery) error { return nil })
	testenv.Must(t, vhost.CloseConnections(ctx))

	err := load.Settle(ctx)
	if tally := load.Tallies()[traffic.RPC]; err == nil || !strings.Contains(err.Error(), "wrong") || tally.Lost != 1 || tally.Failed == 0 {
		t.Errorf("got %v and %v, want one call lost to a wrong answer, and some failed", err, tally)
	}
}
