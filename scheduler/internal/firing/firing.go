// Package firing publishes what is due. Every replica does: it commits a claim, publishes, awaits the
// confirms and records them.
package firing

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/warren/scheduler/internal/metrics"
	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/message"
)

const (
	// lookEvery is the longest sleep. It is how a replica learns of what another has taken in.
	lookEvery = 500 * time.Millisecond
	// claimEvery lets a steady trickle share its commits. A backlog is claimed without a pause.
	claimEvery = 5 * time.Millisecond

	claimMessages  = 1024
	claimBytes     = 4 << 20
	claimsInFlight = 4
)

// Broker is what firing needs of a transport.
type Broker interface {
	// Ready returns nil while commands are being consumed and messages can be published.
	Ready() error
	// Interruptions changes whenever a connection or the subscription is lost.
	Interruptions() uint64
	// Open returns a publisher to an exchange, which routes by each message's key, and what closes it.
	Open(exchange string) (message.Publisher, func())
	// Command puts a message at the back of the queue of commands.
	Command(ctx context.Context, m message.Message) error
	// Park stores a message in the parked queue.
	Park(ctx context.Context, m message.Message) error
}

// Config is what a Firer works with.
type Config struct {
	Broker      Broker
	Store       *store.Store
	Metrics     *metrics.Metrics
	Lease       time.Duration   // how long a claim holds if it is not renewed
	RetryDelays []time.Duration // for a message that its destination refuses; then it is parked
}

// Firer is one replica's firing.
type Firer struct {
	Config
	wake    chan struct{}
	room    *semaphore.Weighted // bounds what is claimed and not yet recorded, in bytes
	lanes   *lanes
	records chan record
	flying  sync.WaitGroup

	lastBarrier time.Time // belongs to Run
}

// New returns a Firer that has not started.
func New(cfg Config) *Firer {
	return &Firer{
		Config: cfg, wake: make(chan struct{}, 1), room: semaphore.NewWeighted(claimsInFlight * claimBytes),
		lanes: &lanes{broker: cfg.Broker, open: map[destination]*lane{}}, records: make(chan record),
	}
}

// Wake has the Firer look at the store now, where there may be a sooner schedule than it sleeps for.
func (f *Firer) Wake() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// Run fires until ctx ends, through any outage, and then gives what it has claimed the grace period.
func (f *Firer) Run(ctx context.Context) error {
	work, stop := message.Graceful(ctx)
	defer stop()
	var recording sync.WaitGroup
	recording.Go(func() { f.keepRecording(work) })

	for ctx.Err() == nil {
		if since, passed := f.passBarrier(ctx); passed {
			f.fire(ctx, work, since)
		}
		f.sleep(ctx, 50*time.Millisecond)
	}
	f.flying.Wait()
	close(f.records)
	recording.Wait()
	return context.Cause(work)
}

// fire returns when ctx ends, or after any break in which a cancel may have been left waiting.
func (f *Firer) fire(ctx, work context.Context, since epoch) {
	for looked := time.Now(); ctx.Err() == nil; {
		now, next, err := f.Store.Look(ctx)
		if err != nil || !f.unbroken(since) || time.Since(looked) > longestGap {
			return
		}
		looked = time.Now()
		switch {
		case next.IsZero():
			f.sleep(ctx, lookEvery)
		case next.After(now):
			f.sleep(ctx, min(next.Sub(now), lookEvery))
		case f.room.Acquire(ctx, claimBytes) == nil:
			if full := f.claim(work, clock{now, looked}, since); !full {
				time.Sleep(claimEvery - time.Since(looked))
			}
		}
	}
}

// claim sends off one batch, for which the caller has taken room, and reports whether more may be due.
func (f *Firer) claim(ctx context.Context, at clock, since epoch) (full bool) {
	// The store logs a failure, and counts it, which ends the epoch.
	claimed, _ := f.Store.Claim(ctx, at.store, store.Limits{Messages: claimMessages, Bytes: claimBytes, Lease: f.Lease})

	left := int64(claimBytes)
	flights := map[*lane]*flight{}
	var laneless []*store.Occurrence
	for i := range claimed {
		o := &claimed[i]
		lane := f.lanes.enter(destination{o.Exchange, o.Message.Key})
		if lane == nil {
			laneless = append(laneless, o)
			continue
		}
		if flights[lane] == nil {
			flights[lane] = &flight{Firer: f, lane: lane, claimed: at, since: since}
		}
		weight := min(int64(max(o.Size, claimBytes/claimMessages)), left)
		left -= weight
		flights[lane].occurrences = append(flights[lane].occurrences, o)
		flights[lane].weight += weight
	}
	f.room.Release(left)
	for lane, flight := range flights {
		flight.turn, flight.sent = lane.queueUp()
		f.flying.Go(func() { flight.run(ctx) })
	}
	if len(laneless) > 0 {
		f.record(holdAll(laneless, awaitLane))
	}
	return left == 0
}

func (f *Firer) sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-f.wake:
	case <-ctx.Done():
	}
}

// clock is a reading of the store's clock, and when it was taken by this process's.
type clock struct{ store, local time.Time }

func (c clock) now() time.Time { return c.store.Add(time.Since(c.local)) }
