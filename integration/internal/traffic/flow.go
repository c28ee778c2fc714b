package traffic

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
)

const (
	// tick is how often a sender is given lines.
	tick = 20 * time.Millisecond
	// maxBacklog is how far the receivers may fall behind before sending pauses, so that a rate that the machine
	// cannot keep up neither fills its disk nor takes minutes to settle.
	maxBacklog = 20_000
)

// flow is the traffic of one pattern.
type flow struct {
	pattern   Pattern
	ledger    *ledger.Ledger
	sender    *role
	receivers []*role
	// input makes the n-th message.
	input func(id string, n int) program.Input
	// entries gives the ledger's ids for a message: one for each party that is owed it.
	entries func(id string) []string
	// parked maps each parked queue to the prefix of its messages' ids in the ledger.
	parked map[string]string
	// finish, if set, runs when the sender has exited.
	finish func(context.Context) error

	mu         sync.Mutex
	unanswered map[string]program.Input // given to the sender, which has printed nothing about them
}

func newFlow(pattern Pattern) *flow {
	return &flow{
		pattern:    pattern,
		ledger:     ledger.New(),
		input:      func(id string, _ int) program.Input { return program.Order(id) },
		entries:    func(id string) []string { return []string{id} },
		unanswered: map[string]program.Input{},
	}
}

// feed gives the sender lines at the given rate until ctx ends. Time lost in a stall is not made up.
func (f *flow) feed(ctx context.Context, rate int) {
	var (
		sender = f.sender.process.Load()
		sent   int
		due    float64
	)
	for last := time.Now(); ; {
		stopped := wait.Sleep(ctx, tick) != nil
		if current := f.sender.process.Load(); current != sender {
			f.abandon(f.ledger.Fail) // a sender that was killed promised nothing about these
			sender = current
		}
		if stopped {
			return
		}
		due += float64(rate) * min(time.Since(last), 10*tick).Seconds()
		last = time.Now()
		count := int(due)
		due -= float64(count)
		if f.ledger.Tally().Lost < maxBacklog && !sender.Exited() {
			_ = sender.Send(f.batch(sent, count)...) // fails only if the sender has gone, which its role reports
			sent += count
		}
	}
}

func (f *flow) batch(first, count int) []program.Input {
	f.mu.Lock()
	defer f.mu.Unlock()
	batch := make([]program.Input, count)
	for i := range batch {
		batch[i] = f.input(fmt.Sprintf("%s-%d", f.pattern, first+i), first+i)
		f.unanswered[batch[i].ID] = batch[i]
	}
	return batch
}

// answered notes that the sender printed a line about id, and returns what was sent if it is the first such line.
func (f *flow) answered(id string) (program.Input, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	input, ok := f.unanswered[id]
	delete(f.unanswered, id)
	return input, ok
}

// abandon enters every unanswered message in the ledger, and forgets it.
func (f *flow) abandon(enter func(id string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for id := range f.unanswered {
		for _, entry := range f.entries(id) {
			enter(entry)
		}
	}
	clear(f.unanswered)
}

// confirmed takes a sender's line.
func (f *flow) confirmed(line program.Line) {
	f.answered(line.ID)
	for _, entry := range f.entries(line.ID) {
		f.ledger.Confirm(entry)
	}
}

func (f *flow) settle(ctx context.Context, cfg Config) error {
	sender := f.sender.process.Load()
	sender.CloseInput()
	if err := sender.Await(ctx, "it to finish", sender.Exited); err != nil {
		return err
	}
	var problems []error
	if f.finish != nil {
		problems = append(problems, f.finish(ctx))
	}
	switch sender.ExitStatus() {
	case 0: // it claims to have sent everything
		f.abandon(f.ledger.Confirm)
	case 1:
		f.abandon(f.judgeSilence(sender.Log()))
	default:
		problems = append(problems, sender.Wait(ctx, 0))
	}

	if f.ledger.Settle(ctx, cfg.Patience) != nil {
		problems = append(problems, f.countParked(cfg.URL), f.ledger.Settle(ctx, 0))
	}
	for _, r := range f.receivers {
		if p := r.process.Load(); !p.Exited() {
			problems = append(problems, stopReceiver(ctx, p))
		}
	}
	return errors.Join(problems...)
}

var (
	gaveUp    = regexp.MustCompile(`and all after it|gave up at`)
	messageID = regexp.MustCompile(`[a-z-]+-\d+`)
)

// judgeSilence enters a message that a failing sender printed no line for. It failed only if the log says so.
func (f *flow) judgeSilence(log string) func(entry string) {
	named := map[string]bool{}
	for _, id := range messageID.FindAllString(log, -1) {
		for _, entry := range f.entries(id) {
			named[entry] = true
		}
	}
	all := gaveUp.MatchString(log)
	return func(entry string) {
		if all || named[entry] {
			f.ledger.Fail(entry)
		} else {
			f.ledger.Confirm(entry)
		}
	}
}

// stopReceiver waits for a receiver that was only just restarted to be ready, since until then SIGTERM may kill it.
func stopReceiver(ctx context.Context, p *program.Process) error {
	if err := p.AwaitReady(ctx); err != nil {
		return err
	}
	return p.Stop(ctx)
}

func (f *flow) countParked(url string) error {
	conn, err := direct.Dial(url)
	if err != nil {
		return fmt.Errorf("looking for parked messages: %w", err)
	}
	defer conn.Close()
	for _, queue := range slices.Sorted(maps.Keys(f.parked)) {
		parked, err := conn.Drain(queue)
		if err != nil {
			return err
		}
		for _, m := range parked {
			f.ledger.Park(f.parked[queue] + m.MessageId)
		}
	}
	return nil
}

// logs explains a stall with the end of each program's log.
func (f *flow) logs() (err error) {
	for _, r := range append([]*role{f.sender}, f.receivers...) {
		err = errors.Join(err, r.process.Load().Explain(errors.New("as "+r.name)))
	}
	return err
}
