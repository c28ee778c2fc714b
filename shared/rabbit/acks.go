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
	progress chan struct{} // signalled when a run is acknowledged

	mu       sync.Mutex
	timer    *time.Timer
	latest   uint64   // the highest tag that has finished
	open     []uint64 // the tags up to latest that are not acknowledged, in order
	finished []uint64 // those of them that can be
	stopped  bool
}

func newAcks(channel amqp.Acknowledger, prefetch int) *acks {
	a := &acks{channel: channel, batch: prefetch / 4, progress: make(chan struct{}, 1)}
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
	for ; a.latest < tag; a.latest++ {
		a.open = append(a.open, a.latest+1)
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
		_ = a.channel.Ack(tag, false)
	}
	a.open = slices.DeleteFunc(a.open, func(tag uint64) bool {
		_, sent := slices.BinarySearch(a.finished, tag)
		return sent
	})
	a.finished = a.finished[:0]
}

// sendRun acknowledges the finished tags that no unfinished one comes before.
func (a *acks) sendRun() {
	slices.Sort(a.finished)
	run := 0
	for run < len(a.finished) && a.finished[run] == a.open[run] {
		run++
	}
	if run == 0 {
		return
	}
	// It must name a tag that is still open, or the broker closes the channel.
	_ = a.channel.Ack(a.finished[run-1], run > 1)
	a.finished, a.open = slices.Delete(a.finished, 0, run), slices.Delete(a.open, 0, run)
	select {
	case a.progress <- struct{}{}:
	default:
	}
}

// await waits until every tag up to this one is acknowledged. One goroutine at a time may call it.
func (a *acks) await(ctx context.Context, tag uint64) error {
	for {
		a.mu.Lock()
		done := a.latest >= tag && (len(a.open) == 0 || a.open[0] > tag)
		a.mu.Unlock()
		if done {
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
