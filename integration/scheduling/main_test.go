// Package scheduling tests the scheduler from outside, on a real broker and on both of its stores.
package scheduling

import (
	"context"
	"encoding/json"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

const (
	commands = "scheduler.commands"
	parked   = "scheduler.commands.parked"
	inbox    = "inbox" // where the tests' messages go
	answers  = "answers"
)

func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }

var must = testenv.Must

// availableEngines is for a test that runs the stores side by side.
func availableEngines() []engine {
	if testenv.WithoutPostgres() {
		return engines[:1]
	}
	return engines
}

// engine makes an empty store, and returns its STORE_URL.
type engine struct {
	name     string
	newStore func(testing.TB) string
}

var engines = []engine{
	{"sqlite", func(tb testing.TB) string { return filepath.Join(tb.TempDir(), "scheduler.db") }},
	{"postgres", testenv.NewDatabase},
}

// site is a vhost and a store.
type site struct {
	*testenv.Vhost
	engine
	tb       testing.TB
	ctx      context.Context
	settings program.Settings // of each replica
	conn     *direct.Conn
}

func newSite(tb testing.TB, e engine) *site {
	s := &site{engine: e, tb: tb, settings: program.Settings{"STORE_URL": e.newStore(tb), "CLAIM_TTL": "3s"}}
	s.Vhost, s.ctx = testenv.NewVhost(tb), testenv.Context(tb)
	s.conn = s.Dial(tb)
	s.declare(inbox, nil)
	s.declare(answers, nil)
	return s
}

// onBothStores runs a test on each store, beside other tests.
func onBothStores(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, e))
		})
	}
}

// replica starts a scheduler, and waits until it may fire.
func (s *site) replica(more program.Settings) *program.Process {
	s.tb.Helper()
	p := s.Start(s.tb, program.Scheduler, s.settings.With(more))
	must(s.tb, p.AwaitLog(s.ctx, "msg=firing"))
	return p
}

// run runs a command of the scheduler, which must end with this status.
func (s *site) run(status int, args ...string) *program.Process {
	s.tb.Helper()
	p := s.Start(s.tb, program.Scheduler, s.settings, args...)
	must(s.tb, p.Wait(s.ctx, status))
	return p
}

// add schedules inputs through `scheduler add -`.
func (s *site) add(inputs ...program.Input) {
	s.tb.Helper()
	p := s.Start(s.tb, program.Scheduler, program.Settings{"TIMEOUT": "2m"}, "add", "-")
	must(s.tb, p.Send(inputs...))
	p.CloseInput()
	must(s.tb, p.Wait(s.ctx, 0))
}

// in returns an order for the inbox after a delay.
func in(delay, id string) program.Input {
	input := program.Order(id)
	input.In, input.To = delay, inbox
	return input
}

// at returns an order for the inbox whose item is its due time.
func at(due time.Time, id string) program.Input {
	input := program.Order(id)
	input.At, input.To = due.UTC().Format(time.RFC3339Nano), inbox
	input.Body.Item = input.At
	return input
}

func (s *site) declare(queue string, args amqp.Table) {
	s.tb.Helper()
	must(s.tb, s.conn.Do(func(ch *amqp.Channel) error {
		const durable, autoDelete, exclusive, noWait = true, false, false, false
		_, err := ch.QueueDeclare(queue, durable, autoDelete, exclusive, noWait, args)
		return err
	}))
}

type answer struct{ ID, Status, Reason string }

// ask sends commands in bare AMQP, and returns their answers.
func (s *site) ask(key string, sent ...amqp.Publishing) []answer {
	s.tb.Helper()
	for i := range sent {
		sent[i].ReplyTo = answers
	}
	must(s.tb, s.conn.Publish(s.ctx, "scheduler", key, sent...))
	got := make([]answer, len(sent))
	for i, reply := range s.take(answers, len(sent)) {
		must(s.tb, json.Unmarshal(reply.Body, &got[i]))
	}
	return got
}

// take waits for n messages, and fails if more have come.
func (s *site) take(queue string, n int) []amqp.Delivery {
	s.tb.Helper()
	taken, err := s.conn.Take(s.ctx, queue, n)
	must(s.tb, err)
	if len(taken) != n {
		s.tb.Fatalf("queue %s has %d messages, want %d: %v", queue, len(taken), n, ids(taken))
	}
	return taken
}

func ids(deliveries []amqp.Delivery) (all []string) {
	for _, d := range deliveries {
		all = append(all, d.MessageId)
	}
	return all
}

func command(id string, headers amqp.Table) amqp.Publishing {
	return amqp.Publishing{MessageId: id, Headers: headers, Body: []byte("{}")}
}

func equal[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}
