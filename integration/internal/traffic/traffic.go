// Package traffic keeps all four patterns running as real processes, and accounts for every message by its id.
// The demo, the soak and the upgrade rehearsal differ only in what they do to the broker meanwhile.
package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
)

// Pattern names one of the four, as reports do.
type Pattern string

// The patterns. In each, a lost message is a broken promise.
const (
	// WorkQueue is one sender and two receivers.
	WorkQueue Pattern = "work-queue"
	// Fanout is one publisher and two durable groups. Its ledger counts each message once for each group.
	Fanout Pattern = "pubsub"
	// RPC is one client and two servers. A call that reports a timeout or an unknown outcome has failed;
	// one with a wrong answer or none is lost.
	RPC Pattern = "rpc"
	// Scheduled is `scheduler add`, two replicas and a receiver. Most messages are due in a second, and some in
	// ten seconds, a minute or a day. One that is not yet due at the end is handled if it can still be cancelled.
	Scheduled Pattern = "scheduler"
)

// Patterns lists the patterns in the order in which to show them.
var Patterns = []Pattern{WorkQueue, Fanout, RPC, Scheduled}

// QueueAge is how long to let new traffic run before killing a broker: RabbitMQ wrecks a quorum queue that is killed
// within moments of its first declaration.
const QueueAge = 4 * time.Second

// Config says what traffic to run.
type Config struct {
	// URL is AMQP_URL for the programs: every node, with a vhost that nothing else uses.
	URL      string
	Programs *program.Catalog
	// Rates is the messages a second to offer for each pattern; a pattern with none does not run.
	// Fewer are sent while a sender is held up or the receivers are far behind.
	Rates map[Pattern]int
	// Patience is how long Settle goes without a new message before it calls the rest lost. The default is a minute.
	Patience time.Duration
}

// Each returns the same rate for all four patterns.
func Each(rate int) map[Pattern]int {
	return map[Pattern]int{WorkQueue: rate, Fanout: rate, RPC: rate, Scheduled: rate}
}

// Traffic is running traffic. Restart and Settle must not overlap; the other methods may be called at any time.
type Traffic struct {
	cfg       Config
	dir       string // holds the scheduler's store
	removeDir func() error
	life      context.Context // every process ends with it
	end       context.CancelFunc
	stop      context.CancelFunc // stops the feeders alone
	feeders   sync.WaitGroup
	flows     []*flow

	mu       sync.Mutex
	problems []error
}

// Start starts the programs and returns once every pattern has delivered a message. ctx bounds only that wait:
// the traffic runs until Settle or Close.
func Start(ctx context.Context, cfg Config) (*Traffic, error) {
	dir, removeDir, err := brokertest.TempDir()
	if err != nil {
		return nil, fmt.Errorf("making a folder for the scheduler's store: %w", err)
	}
	if cfg.Patience == 0 {
		cfg.Patience = time.Minute
	}
	t := &Traffic{cfg: cfg, dir: dir, removeDir: removeDir}
	t.life, t.end = context.WithCancel(context.WithoutCancel(ctx))
	for _, f := range []*flow{t.workQueue(), t.fanout(), t.rpc(), t.scheduled()} {
		if cfg.Rates[f.pattern] > 0 {
			t.flows = append(t.flows, f)
		}
	}
	if err := t.start(ctx); err != nil {
		t.Close()
		return nil, fmt.Errorf("starting the traffic: %w", err)
	}
	return t, nil
}

func (t *Traffic) start(ctx context.Context) error {
	for _, r := range t.roles() {
		if err := t.launch(r); err != nil {
			return err
		}
	}
	// A group's queue must be bound before the first broadcast, or the group is not owed it.
	for _, f := range t.flows {
		for _, r := range f.receivers {
			if err := r.process.Load().AwaitReady(ctx); err != nil {
				return err
			}
		}
	}
	var feeding context.Context
	feeding, t.stop = context.WithCancel(t.life)
	for _, f := range t.flows {
		t.feeders.Go(func() { f.feed(feeding, t.cfg.Rates[f.pattern]) })
	}
	return t.AwaitFlow(ctx)
}

// role is a place in the traffic that one process after another fills.
type role struct {
	name    string
	command program.Command
	process atomic.Pointer[program.Process]
	mu      sync.Mutex // held during a restart, when a dead process is no surprise
}

// crash returns an error if the process has ended of its own accord.
func (r *role) crash() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p := r.process.Load(); p.Exited() {
		return p.Explain(fmt.Errorf("as %s, it exited unasked with status %d", r.name, p.ExitStatus()))
	}
	return nil
}

func (t *Traffic) roles() (all []*role) {
	for _, f := range t.flows {
		all = append(append(all, f.sender), f.receivers...)
	}
	return all
}

func (t *Traffic) launch(r *role) error {
	p, err := t.cfg.Programs.Start(t.life, t.connected(r.command))
	if err == nil {
		r.process.Store(p)
	}
	return err
}

func (t *Traffic) connected(command program.Command) program.Command {
	command.Settings = command.Settings.With(program.Settings{"AMQP_URL": t.cfg.URL})
	command.Dir = t.dir
	return command
}

// Processes returns the names that Restart takes, always in the same order.
func (t *Traffic) Processes() (names []string) {
	for _, r := range t.roles() {
		names = append(names, r.name)
	}
	return names
}

// Restart kills the named process as kill -9 does, and starts another in its place.
func (t *Traffic) Restart(name string) error {
	i := slices.Index(t.Processes(), name)
	if i < 0 {
		return fmt.Errorf("restarting %s: the traffic has no such process", name)
	}
	r := t.roles()[i]
	t.report(r.crash())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.process.Load().Kill()
	return t.launch(r)
}

// AwaitFlow waits until every pattern has had further messages both confirmed and handled. It fails at once if a
// program has exited.
func (t *Traffic) AwaitFlow(ctx context.Context) error {
	before := t.Tallies()
	for _, f := range t.flows {
		err := wait.For(ctx, fmt.Sprintf("%s messages to flow", f.pattern), func() (bool, error) {
			now, then := f.ledger.Tally(), before[f.pattern]
			return now.Confirmed > then.Confirmed && now.Handled > then.Handled, t.crashes()
		})
		if err != nil {
			return errors.Join(err, f.logs())
		}
	}
	return nil
}

func (t *Traffic) crashes() (err error) {
	for _, r := range t.roles() {
		err = errors.Join(err, r.crash())
	}
	return err
}

// Tallies returns each pattern's counts so far. Until Settle returns, Lost includes what is still on its way.
func (t *Traffic) Tallies() map[Pattern]ledger.Tally {
	tallies := map[Pattern]ledger.Tally{}
	for _, f := range t.flows {
		tallies[f.pattern] = f.ledger.Tally()
	}
	return tallies
}

// Timelines returns each pattern's throughput so far.
func (t *Traffic) Timelines() map[Pattern]ledger.Timeline {
	timelines := map[Pattern]ledger.Timeline{}
	for _, f := range t.flows {
		timelines[f.pattern] = f.ledger.Timeline()
	}
	return timelines
}

// Messages returns how many messages have been confirmed in all, counting a broadcast once.
func (t *Traffic) Messages() (n int) {
	for _, f := range t.flows {
		n += f.ledger.Tally().Confirmed / len(f.entries(""))
	}
	return n
}

// Settle stops sending, waits for what is owed, and stops the programs; the broker must be up. The tallies are then
// final. The error joins a *ledger.LossError for each pattern that lost messages with whatever else went wrong:
// a program that exited unasked, a wrong answer or body, a scheduled message that came early.
func (t *Traffic) Settle(ctx context.Context) error {
	defer context.AfterFunc(ctx, t.end)() // frees a feeder whose sender will never read again
	for _, f := range t.flows {
		f.ledger.EndLoad()
	}
	t.stop()
	t.feeders.Wait()
	crashes := t.crashes()

	outcomes := make([]error, len(t.flows))
	var settling sync.WaitGroup
	for i, f := range t.flows {
		settling.Go(func() {
			if err := f.settle(ctx, t.cfg); err != nil {
				outcomes[i] = fmt.Errorf("%s: %w", f.pattern, err)
			}
		})
	}
	settling.Wait()

	t.mu.Lock()
	defer t.mu.Unlock()
	return errors.Join(errors.Join(outcomes...), crashes, errors.Join(t.problems...))
}

// report notes something that went wrong, unless err is nil. The first few tell the story.
func (t *Traffic) report(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil && len(t.problems) < 10 {
		t.problems = append(t.problems, err)
	}
}

// Close kills whatever still runs and removes the scheduler's store. The tallies stay readable.
func (t *Traffic) Close() {
	t.end()
	for _, r := range t.roles() {
		if p := r.process.Load(); p != nil {
			p.Kill()
		}
	}
	t.feeders.Wait()
	_ = t.removeDir()
}
