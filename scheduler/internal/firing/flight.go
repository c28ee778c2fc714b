package firing

import (
	"context"
	"regexp"
	"sync"
	"time"

	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/message"
)

// stallAfter is how long confirms may take before their destination counts as stalled.
const stallAfter = time.Second

// flight is the part of one claim that goes to one destination.
type flight struct {
	*Firer
	lane        *lane
	turn, sent  chan struct{}
	occurrences []*store.Occurrence
	weight      int64 // of the room that it has taken
	claimed     clock
	since       epoch
}

// run sees a flight through to its record. One that stalls gives its room to other destinations,
// and what comes due for its own is put off, so that memory stays bounded.
func (f *flight) run(ctx context.Context) {
	defer f.lanes.leave(f.lane, len(f.occurrences))
	makeRoom := sync.OnceFunc(func() { f.room.Release(f.weight) })
	defer makeRoom()
	if f.lane.stalled.Load() > 0 {
		close(f.sent)
		f.record(holdAll(f.occurrences, f.lane.putOff()))
		return
	}

	sending, giveUp := context.WithCancel(ctx)
	defer giveUp()
	outcomes := make(chan []store.Outcome, 1)
	go func() { outcomes <- f.conclude(sending, f.publish(sending)) }()

	tick := time.NewTicker(min(stallAfter, f.Lease/3))
	defer tick.Stop()
	for ticks := 0; ; ticks++ {
		select {
		case all := <-outcomes:
			if ticks > 0 {
				f.lane.stalled.Add(-1)
			}
			f.record(all)
			return
		case <-tick.C:
		}
		if ticks == 0 {
			if f.lane.stalled.Load() == 0 {
				f.lane.stalledAt.Store(time.Now().UnixNano())
			}
			f.lane.stalled.Add(1)
			makeRoom()
		}
		// A slow broker has the messages, and a second replica would only repeat them. But without
		// a connection we are the wrong replica for the job.
		if f.Broker.Interruptions() != f.since.interruptions {
			giveUp()
		}
		f.record(holdAll(f.occurrences, f.Lease))
	}
}

func holdAll(occurrences []*store.Occurrence, d time.Duration) []store.Outcome {
	outcomes := make([]store.Outcome, len(occurrences))
	for i, o := range occurrences {
		outcomes[i] = o.Hold(d)
	}
	return outcomes
}

// wholeExchange matches the broker's refusals that hold for any message to an exchange.
var wholeExchange = regexp.MustCompile(`no exchange '|access to exchange '|internal exchange '`)

// publish returns, for each occurrence, nil if the broker confirmed it.
func (f *flight) publish(parent context.Context) []error {
	ctx, abandon := context.WithCancel(parent)
	defer abandon()
	errs := make([]error, len(f.occurrences))
	receipts := make([]message.Receipt, len(f.occurrences))
	select {
	case <-f.turn:
	case <-ctx.Done():
	}
	for i, o := range f.occurrences {
		if errs[i] = o.Damage; errs[i] == nil {
			receipts[i], errs[i] = f.lane.publisher.PublishAsync(ctx, delivered(o))
		}
	}
	close(f.sent)

	var refusal error
	for i, o := range f.occurrences {
		if errs[i] == nil {
			errs[i] = receipts[i].Wait(ctx)
		}
		switch {
		case errs[i] == nil:
			f.Metrics.Fired.Inc()
			f.Metrics.Lateness.Observe(f.claimed.now().Sub(o.At).Seconds())
		case refusal != nil:
			errs[i] = refusal
		case f.lane.to.exchange != "" && wholeExchange.MatchString(errs[i].Error()):
			refusal = errs[i]
			abandon() // each of the others would cost a channel to learn the same
		}
	}
	return errs
}

// delivered is the message that an occurrence sends.
func delivered(o *store.Occurrence) message.Message {
	m := o.Message
	m.Received = o.At // it is being passed on, so it keeps its own app id and timestamp
	if o.Cron != "" {
		m.ID = o.ID + "@" + o.At.Format(time.RFC3339Nano)
	}
	return m
}
