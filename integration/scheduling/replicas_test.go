package scheduling

import (
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

const (
	loadSchedules = 20000
	loadCancels   = loadSchedules / 4
	roundSize     = 2000
)

// load is three replicas, a receiver, and the books on what was scheduled and cancelled.
type load struct {
	*site
	replicas  []*program.Process
	book      *ledger.Ledger
	scheduled int
	lead      time.Duration // how long a round's cancels have to get there
	cancelled map[string]bool
	arrived   sync.Map
	wrong     atomic.Pointer[string] // a line that came early, or under another id
}

func newLoad(s *site) *load {
	l := &load{site: s, book: ledger.New(), lead: 3 * time.Second, cancelled: map[string]bool{}}
	for range 3 {
		l.replicas = append(l.replicas, s.replica(nil))
	}
	receiver, err := testenv.Programs().Start(s.ctx, program.Command{
		Name: program.SimpleReceive, Settings: program.Settings{"AMQP_URL": s.URL, "PREFETCH": "1024", "WORKERS": "1"},
		OnLine: func(line program.Line) {
			if due, err := time.Parse(time.RFC3339, line.Body.Item); err != nil || time.Now().Before(due) || line.ID != line.Body.Order {
				l.wrong.Store(&line.Text)
			}
			l.arrived.Store(line.ID, true)
			l.book.Handle(line.ID)
		},
	})
	must(s.tb, err)
	s.tb.Cleanup(receiver.Kill)
	must(s.tb, receiver.AwaitReady(s.ctx))
	return l
}

// full is false until enough cancels were in time, so a slow machine runs more rounds.
func (l *load) full() bool { return l.scheduled >= loadSchedules && len(l.cancelled) >= loadCancels }

// round schedules messages over the next three seconds, and cancels a quarter of them meanwhile.
func (l *load) round() error {
	var inputs []program.Input
	var doomed []string
	begun := time.Now()
	for i := range roundSize {
		id, delay := fmt.Sprint("m", l.scheduled+i), time.Duration(i)*1500*time.Microsecond
		if i%4 == 0 {
			doomed, delay = append(doomed, id), l.lead
		}
		inputs = append(inputs, order(time.Now().Add(delay), id))
	}
	added, err := l.client(program.Text(inputs...), roundSize, "add", "-")
	if err != nil {
		return err
	}
	cancels, err := l.client("", len(doomed), append([]string{"cancel"}, doomed...)...)
	if err != nil {
		return err
	}
	l.scheduled += roundSize
	l.lead = min(max(3*time.Second, 2*time.Since(begun)), 20*time.Second)
	for id, status := range added {
		switch cancel := cancels[id]; {
		case status != "scheduled" && status != "queued", cancel == "unknown":
			return fmt.Errorf("%s: add was answered %q, and cancel %q", id, status, cancel)
		case cancel == "cancelled":
			l.cancelled[id] = true
		case cancel != "queued": // nobody knows whether a queued cancel was in time
			l.book.Confirm(id)
		}
	}
	return nil
}

func order(due time.Time, id string) program.Input {
	input := at(due, id)
	input.To = "orders"
	return input
}

// client runs a command that must print so many answers, and returns each id's status.
func (l *load) client(input string, answers int, args ...string) (map[string]string, error) {
	settings := program.Settings{"AMQP_URL": l.URL, "TIMEOUT": "3m"}
	p, err := testenv.Programs().Run(l.ctx, program.Command{Name: program.Scheduler, Args: args, Settings: settings}, input)
	if err != nil {
		return nil, err
	}
	statuses := map[string]string{}
	for _, line := range p.Lines() {
		statuses[line.ID] = line.Status
	}
	if len(statuses) != answers {
		return nil, p.Explain(fmt.Errorf("printed %d answers, want %d", len(statuses), answers))
	}
	return statuses, nil
}

// settle waits until the store is empty and the receiver has seen all that left it.
func (l *load) settle() ledger.Tally {
	l.tb.Helper()
	must(l.tb, l.book.Settle(l.ctx, time.Minute))
	must(l.tb, wait.For(l.ctx, "an empty store", func() (bool, error) { return len(l.run(0, "list").Lines()) == 0, nil }))
	l.add(order(time.Now(), "last"))
	l.book.Confirm("last")
	must(l.tb, l.book.Settle(l.ctx, time.Minute))

	if line := l.wrong.Load(); line != nil {
		l.tb.Errorf("%s: a message came early, or under another id: %s", l.name, *line)
	}
	for id := range l.cancelled {
		if _, came := l.arrived.Load(id); came {
			l.tb.Fatalf("%s: %s arrived although it was answered cancelled", l.name, id)
		}
	}
	l.tb.Logf("%s: %d scheduled, %d cancelled; %s", l.name, l.scheduled, len(l.cancelled), l.book.Tally())
	return l.book.Tally()
}

func TestThreeReplicasDeliverEachMessageExactlyOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		s.settings["CLAIM_TTL"] = "2m" // an overloaded machine must not pass for a paused replica
		l := newLoad(s)
		for !l.full() {
			must(t, l.round())
		}
		equal(t, "duplicates", l.settle().Duplicates, 0)
	})
}

// Both stores go through the faults together, since they share the broker.
func TestNoFaultLosesAMessageOrBreaksACancel(t *testing.T) {
	ctx, node := testenv.Context(t), testenv.Broker(t).Node(0)
	var loads []*load
	var restartDatabase func()
	for _, e := range availableEngines() {
		loads = append(loads, newLoad(newSite(t, e)))
		restartDatabase = func() {
			if e.name == "postgres" {
				must(t, testenv.Postgres(t).Restart(ctx))
			}
		}
	}
	kill := func(i int) func() {
		return func() {
			for _, l := range loads {
				l.replicas[i].Kill()
				l.replicas[i] = l.Serve(t, program.Scheduler, l.settings)
			}
		}
	}
	pause := func(i int) func() {
		return func() {
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
				for _, l := range loads {
					must(t, l.replicas[i].Signal(signal))
				}
				if signal == syscall.SIGSTOP {
					must(t, wait.Sleep(ctx, 4*time.Second)) // longer than a claim
				}
			}
		}
	}
	restartBroker := func() {
		must(t, node.Kill(ctx))
		must(t, node.Start(ctx))
	}
	// The oldest replica is the one that takes commands.
	faults := []func(){kill(0), pause(1), kill(1), restartDatabase, kill(2), pause(1), restartBroker, kill(0)}

	for n := 0; n < len(faults) || !loads[0].full() || !loads[len(loads)-1].full(); n++ {
		var rounds errgroup.Group
		for _, l := range loads {
			rounds.Go(l.round)
		}
		if n < len(faults) {
			must(t, wait.Sleep(ctx, 150*time.Millisecond)) // so that it strikes in the midst of the commands
			faults[n]()
		}
		must(t, rounds.Wait())
	}
	for _, l := range loads {
		l.settle()
	}
}

func TestThirtyFailoversInARowLoseNoCommand(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		// First the same commands go back to the queue thirty times, which is more than its default limit.
		s.run(1, "add", "--id", "worn", "--in", "1h", "--to", inbox, "--type", "note", "--body", "{}")
		for range 30 {
			must(t, s.conn.Do(func(ch *amqp.Channel) error {
				const autoAck, exclusive, noLocal, noWait = false, false, false, false
				deliveries, err := ch.ConsumeWithContext(s.ctx, commands, "", autoAck, exclusive, noLocal, noWait, nil)
				if err == nil {
					<-deliveries
				}
				return err
			}))
		}

		// Then each replica dies with commands in hand. One applied out of order would revive a schedule.
		want := []string{"worn"}
		active := s.Serve(t, program.Scheduler, s.settings)
		for failover := range 30 {
			standby := s.Serve(t, program.Scheduler, s.settings)
			var sent []amqp.Publishing
			for i := range 20 {
				kept, gone := fmt.Sprint("kept-", failover, "-", i), fmt.Sprint("gone-", failover, "-", i)
				want = append(want, kept)
				sent = append(sent,
					command(gone, amqp.Table{"x-delay": int32(7200000)}), command(kept, amqp.Table{"x-delay": int32(7200000)}),
					command("cancel-"+gone, amqp.Table{"schedule-cancel": gone}))
			}
			if failover%2 == 0 {
				must(t, active.Signal(syscall.SIGSTOP))
			}
			must(t, s.conn.Publish(s.ctx, "scheduler", inbox, sent...))
			active.Kill()
			active = standby
		}
		equal(t, "the schedules", program.IDs(s.run(0, "list").Lines()), want)
	})
}

func TestThreeReplicasFireEachOccurrenceOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		for range 3 {
			s.replica(program.Settings{"CLAIM_TTL": "2m"})
		}
		s.run(0, "add", "--id", "beat", "--cron", "@every 100ms", "--to", inbox, "--type", "heartbeat", "--body", "{}")
		beats, err := s.conn.Take(s.ctx, inbox, 15)
		must(t, err)
		s.run(0, "cancel", "beat")
		equal(t, "schedules left", len(s.run(0, "list").Lines()), 0)

		var last time.Time
		for _, id := range ids(beats) {
			due, err := time.Parse("beat@"+time.RFC3339Nano, id)
			if err != nil || !due.After(last) || !last.IsZero() && due.Sub(last)%(100*time.Millisecond) != 0 {
				t.Fatalf("the occurrences are not distinct and in step: %v", ids(beats))
			}
			last = due
		}
	})
}

// This is the mistake that the README explains, and its cure.
func TestTwoIndependentSchedulersDuplicateWhereTwoReplicasDoNot(t *testing.T) {
	t.Parallel()
	s := newSite(t, engines[0])
	s.replica(nil)
	s.replica(nil)
	s.add(in("0s", "reminder-1"))
	cured := ids(s.take(inbox, 1))
	t.Log("two replicas, one queue and one store, delivered:", cured)

	s.replica(program.Settings{"SCHEDULER_NAME": "billing", "STORE_URL": s.newStore(t)})
	must(t, s.conn.Do(func(ch *amqp.Channel) error { return ch.QueueBind("billing.commands", "", "scheduler", false, nil) }))
	s.add(in("0s", "reminder-2"))
	doubled := ids(s.take(inbox, 2))
	t.Log("two schedulers, a queue and a store each, delivered:", doubled)
	equal(t, "all that was delivered", append(cured, doubled...), []string{"reminder-1", "reminder-2", "reminder-2"})
}
