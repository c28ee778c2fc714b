package firing

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/warren/shared/message"
)

const (
	keptLanes = 128 // each is a channel on the broker
	mostLanes = 256
	idleLane  = time.Minute
	awaitLane = 50 * time.Millisecond // how long a message is put off while all are in use
)

// destination is an exchange or, on the default exchange, a queue.
type destination struct{ exchange, queue string }

// lane is a publisher that serves one destination, so that a channel which the broker closes, or
// whose confirms stop, holds up no other.
type lane struct {
	to        destination
	publisher message.Publisher
	close     func()
	stalled   atomic.Int32  // flights that have waited too long for their confirms
	stalledAt atomic.Int64  // when the first of them did, in Unix nanoseconds
	last      chan struct{} // closed once the latest flight is sent; belongs to the claiming loop

	users int // guarded, like used, by the lock of lanes
	used  time.Time
}

// putOff is how long to leave what comes due for a stalled lane. It grows with the stall, so that a
// backlog is not claimed over and over.
func (l *lane) putOff() time.Duration {
	return min(max(time.Since(time.Unix(0, l.stalledAt.Load()))/8, stallAfter), time.Minute)
}

// queueUp keeps flights in the order of their claims. A flight waits for turn, and closes sent.
func (l *lane) queueUp() (turn, sent chan struct{}) {
	turn, l.last = l.last, make(chan struct{})
	return turn, l.last
}

type lanes struct {
	broker Broker

	mu    sync.Mutex
	open  map[destination]*lane
	swept time.Time
}

// enter returns the lane for one message. Once there are too many, further queues share one, and
// in the end further exchanges get nil.
func (ls *lanes) enter(to destination) *lane {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.sweep()
	if to.exchange != "" || ls.open[to] == nil && len(ls.open) >= keptLanes/2 {
		to.queue = ""
	}
	l := ls.open[to]
	if l == nil && len(ls.open) >= mostLanes && to.exchange != "" {
		return nil
	}
	if l == nil {
		l = &lane{to: to, last: make(chan struct{})}
		close(l.last)
		l.publisher, l.close = ls.broker.Open(to.exchange)
		ls.open[to] = l
	}
	l.users++
	return l
}

// leave undoes enter for so many messages.
func (ls *lanes) leave(l *lane, messages int) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.users, l.used = l.users-messages, time.Now()
	if l.users == 0 && len(ls.open) > keptLanes {
		l.close()
		delete(ls.open, l.to)
	}
}

func (ls *lanes) sweep() {
	if time.Since(ls.swept) < idleLane {
		return
	}
	ls.swept = time.Now()
	for to, l := range ls.open {
		if l.users == 0 && time.Since(l.used) > idleLane {
			l.close()
			delete(ls.open, to)
		}
	}
}
