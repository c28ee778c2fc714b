package measure

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
)

// idWidth is the length of the ids that Warren makes.
const idWidth = 26

// IDs returns the ids of n messages.
func IDs(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = fmt.Sprintf("%0*d", idWidth, i)
	}
	return ids
}

// WarmUp is how many messages go through untimed before n that are timed.
func WarmUp(n int) int { return n/20 + 1 }

// Arrivals checks off the messages that one receiver gets. It takes no lock and keeps no map, so that it costs a fast
// contestant nothing that can be seen.
type Arrivals struct {
	seen     []atomic.Bool
	distinct atomic.Int64
	awaited  atomic.Int64
	reached  chan struct{}
}

// NewArrivals expects the messages of IDs(n).
func NewArrivals(n int) *Arrivals {
	return &Arrivals{seen: make([]atomic.Bool, n), reached: make(chan struct{}, 1)}
}

// Mark checks off a message. A repeat is allowed, since delivery is at least once, and counts for nothing.
func (a *Arrivals) Mark(id string) error {
	i, err := strconv.Atoi(id)
	if err != nil || len(id) != idWidth || i < 0 || i >= len(a.seen) {
		return fmt.Errorf("a message arrived with the id %q, which was never sent", id)
	}
	if !a.seen[i].Swap(true) && a.distinct.Add(1) == a.awaited.Load() {
		select {
		case a.reached <- struct{}{}:
		default:
		}
	}
	return nil
}

// Await waits until n different messages have arrived. One goroutine at a time may call it.
func (a *Arrivals) Await(ctx context.Context, n int) error {
	a.awaited.Store(int64(n))
	for a.distinct.Load() < int64(n) {
		select {
		case <-a.reached:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", a.shortOf(n), context.Cause(ctx))
		}
	}
	return nil
}

// Complete fails unless every expected message has arrived.
func (a *Arrivals) Complete() error {
	if a.distinct.Load() < int64(len(a.seen)) {
		return a.shortOf(len(a.seen))
	}
	return nil
}

func (a *Arrivals) shortOf(n int) error {
	first := 0
	for first < len(a.seen) && a.seen[first].Load() {
		first++
	}
	return fmt.Errorf("%d of %d messages arrived, and the first that did not is number %d", a.distinct.Load(), n, first)
}
