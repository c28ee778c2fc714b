package rabbit

import (
	"context"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// ackLinger is the longest that a finished message waits for others to be acknowledged with.
const ackLinger = 5 * time.Millisecond

// acks acknowledges the deliveries of one channel. An unbroken run of finished ones takes a single
// frame; those beyond an unfinished one go singly, so a slow message holds back no other. At most a
// quarter of the prefetch waits here, so the broker is never kept from sending more.
type acks struct {
	channel  amqp.Acknowledger
	batch    int
	progress chan struct{} // signalled when through has grown

	mu       sync.Mutex
	timer    *time.Timer
	finished []uint64            // not acknowledged yet
	through  uint64              // every tag up to this one is acknowledged
	beyond   map[uint64]struct{} // and so are these
	stopped  bool
}

func newAcks(channel amqp.Acknowledger, prefetch int) *acks {
	a := &acks{channel: channel, batch: prefetch / 4, progress: make(chan struct{}, 1), beyond: map[uint64]struct{}{}}
	a.timer = time.AfterFunc(time.Hour, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.flush()
	})
	return a
}

// add acknowledges a tag soon. Each tag is added at most once.
func (a *acks) add(tag uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped {
		return
	}
	if a.finished = append(a.finished, tag); len(a.finished) == 1 {
		a.timer.Reset(ackLinger)
	}
	if len(a.finished) >= a.batch {
		a.sendRun() // the few beyond it are likely to join the next
	}
	if len(a.finished) >= a.batch {
		a.flush()
	}
}

// flush acknowledges all that is finished. It ignores errors, as sendRun does: an ack fails only on a
// closed channel, whose messages come again.
func (a *acks) flush() {
	a.sendRun()
	for _, tag := range a.finished {
		a.beyond[tag] = struct{}{}
		_ = a.channel.Ack(tag, false)
	}
	a.finished = a.finished[:0]
}

// sendRun acknowledges the finished tags that no unfinished one comes before.
func (a *acks) sendRun() {
	slices.Sort(a.finished)
	run := 0
	for ; run < len(a.finished) && a.finished[run] == a.through+1; run++ {
		a.through++
		for _, ok := a.beyond[a.through+1]; ok; _, ok = a.beyond[a.through+1] {
			a.through++
			delete(a.beyond, a.through)
		}
	}
	if run == 0 {
		return
	}
	// It must name a tag that is still open, or the broker closes the channel.
	_ = a.channel.Ack(a.finished[run-1], run > 1)
	a.finished = slices.Delete(a.finished, 0, run)
	select {
	case a.progress <- struct{}{}:
	default:
	}
}

// await waits until every tag up to this one is acknowledged. One goroutine at a time may call it.
func (a *acks) await(ctx context.Context, tag uint64) error {
	for {
		a.mu.Lock()
		through := a.through
		a.mu.Unlock()
		if through >= tag {
			return nil
		}
		select {
		case <-a.progress:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// stop sends what is finished, and nothing after that.
func (a *acks) stop() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.flush()
	a.stopped = true
	a.timer.Stop()
}
