// Package ledger counts, by message id, what senders were promised and what receivers got.
//
// A message is owed from the moment it is confirmed until it is handled or parked. Events may be entered in any
// order, since a receiver often reports a message before its sender does. An id costs under 100 bytes.
package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/warren/integration/internal/wait"
)

// Tally is the state of a ledger. Every count but Duplicates is of distinct ids.
type Tally struct {
	// Confirmed messages are those that a sender was told are safe.
	Confirmed int `json:"confirmed"`
	// Handled can exceed Confirmed: a message may arrive although its sender never saw the confirm.
	Handled int `json:"handled"`
	Parked  int `json:"parked"`
	// Failed messages are those whose sender was told that they may not arrive. They are not owed.
	Failed int `json:"failed"`
	// Lost messages are confirmed, and neither handled nor parked. Until the ledger is settled they may be on their way.
	Lost int `json:"lost"`
	// Duplicates counts each handling of a message after its first.
	Duplicates int `json:"duplicates"`
	// LongestGapMS is the longest that the receivers went without a new message, once they had had one.
	LongestGapMS int64 `json:"longest_gap_ms"`
}

// String gives the counts on one line.
func (t Tally) String() string {
	return fmt.Sprintf("confirmed %d, handled %d, parked %d, failed %d, lost %d, repeated %d, longest gap %v",
		t.Confirmed, t.Handled, t.Parked, t.Failed, t.Lost, t.Duplicates, t.LongestGap())
}

// LongestGap is LongestGapMS as a duration.
func (t Tally) LongestGap() time.Duration { return time.Duration(t.LongestGapMS) * time.Millisecond }

// Timeline is throughput over time.
type Timeline struct {
	Start time.Time `json:"start"`
	// PerSecond[i] is how many messages were first handled in the i-th second after Start.
	PerSecond []int `json:"per_second"`
}

// marks is the set of things that have happened to one message.
type marks uint8

const (
	confirmed marks = 1 << iota
	handled
	parked
	failed
)

func (m marks) owed() bool { return m&(confirmed|handled|parked) == confirmed }

// Ledger is safe for concurrent use.
type Ledger struct {
	mu       sync.Mutex
	ids      map[string]marks
	tally    Tally
	timeline Timeline
	lastNew  time.Time // when a message was last handled for the first time
	ended    bool      // the load has stopped, so silence is no longer a stall
}

// New returns an empty ledger whose timeline starts now.
func New() *Ledger {
	return &Ledger{ids: map[string]marks{}, timeline: Timeline{Start: time.Now()}}
}

// Confirm enters that the sender was told that the message is safe.
func (l *Ledger) Confirm(id string) { l.enter(id, confirmed, &l.tally.Confirmed) }

// Handle enters that a receiver handled the message.
func (l *Ledger) Handle(id string) { l.enter(id, handled, &l.tally.Handled) }

// Park enters that the message was found in a parked queue.
func (l *Ledger) Park(id string) { l.enter(id, parked, &l.tally.Parked) }

// Fail enters that the sender was told of a failure or an unknown outcome.
func (l *Ledger) Fail(id string) { l.enter(id, failed, &l.tally.Failed) }

func (l *Ledger) enter(id string, mark marks, count *int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.ids[id]
	if before&mark != 0 {
		if mark == handled {
			l.tally.Duplicates++
		}
		return
	}
	after := before | mark
	l.ids[id] = after
	*count++
	switch {
	case after.owed() && !before.owed():
		l.tally.Lost++
	case before.owed() && !after.owed():
		l.tally.Lost--
	}
	if mark == handled {
		l.arrive(time.Now())
	}
}

func (l *Ledger) arrive(now time.Time) {
	l.measureGap(now)
	l.lastNew = now
	second := int(now.Sub(l.timeline.Start) / time.Second)
	for len(l.timeline.PerSecond) <= second {
		l.timeline.PerSecond = append(l.timeline.PerSecond, 0)
	}
	l.timeline.PerSecond[second]++
}

func (l *Ledger) measureGap(now time.Time) {
	if !l.ended && !l.lastNew.IsZero() {
		l.tally.LongestGapMS = max(l.tally.LongestGapMS, now.Sub(l.lastNew).Milliseconds())
	}
}

// EndLoad enters that nothing more will be sent. A gap in progress counts until now, and later ones do not count.
func (l *Ledger) EndLoad() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.measureGap(time.Now())
	l.ended = true
}

// Tally returns the counts so far, in constant time.
func (l *Ledger) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

// Timeline returns the throughput so far.
func (l *Ledger) Timeline() Timeline {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Timeline{Start: l.timeline.Start, PerSecond: slices.Clone(l.timeline.PerSecond)}
}

// Owed returns, sorted, the ids that are confirmed and neither handled nor parked.
func (l *Ledger) Owed() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var owed []string
	for id, m := range l.ids {
		if m.owed() {
			owed = append(owed, id)
		}
	}
	slices.Sort(owed)
	return owed
}

// Settle waits, once the senders have stopped, until nothing is owed. It returns a *LossError if something is still
// owed when no new message has arrived for as long as patience, so a long backlog is not mistaken for a loss.
func (l *Ledger) Settle(ctx context.Context, patience time.Duration) error {
	owed, since := l.Tally().Lost, time.Now()
	err := wait.For(ctx, "every confirmed message", func() (bool, error) {
		if now := l.Tally().Lost; now != owed {
			owed, since = now, time.Now()
		}
		return owed == 0 || time.Since(since) >= patience, nil
	})
	if err != nil {
		return fmt.Errorf("%w (%v)", err, l.Tally())
	}
	if ids := l.Owed(); len(ids) > 0 {
		return &LossError{IDs: ids}
	}
	return nil
}

// LossError says that confirmed messages never arrived.
type LossError struct{ IDs []string }

func (e *LossError) Error() string {
	const shown = 5
	some := strings.Join(e.IDs[:min(shown, len(e.IDs))], ", ")
	if len(e.IDs) > shown {
		some += ", ..."
	}
	return fmt.Sprintf("lost %d confirmed messages: %s", len(e.IDs), some)
}
