package firing

import (
	"context"
	"log/slog"
	"time"

	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

const (
	// A replica that has not seen the store for longestGap was paused, or the store was.
	longestGap = 3 * time.Second
	// resendBarrier covers for a barrier that was purged with its queue.
	resendBarrier = 10 * time.Second
	// barrierEvery keeps a store that fails by turns from filling the queue with barriers.
	barrierEvery = 500 * time.Millisecond
)

// epoch is a stretch of time in which neither the broker nor the store has failed.
type epoch struct{ interruptions, failures uint64 }

func (f *Firer) epoch() epoch { return epoch{f.Broker.Interruptions(), f.Store.Failures()} }

func (f *Firer) unbroken(since epoch) bool { return f.Broker.Ready() == nil && f.epoch() == since }

// passBarrier sends a barrier through the queue of commands, and waits until the store shows it.
// Every cancel that was waiting has then been applied, by whichever replica is taking commands, so
// it is safe to fire what came due meanwhile.
func (f *Firer) passBarrier(ctx context.Context) (since epoch, passed bool) {
	if f.Store.Recover(ctx) != nil {
		return since, false
	}
	since = f.epoch()
	token := message.NewID()
	var sent time.Time
	for pause := 2 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 100*time.Millisecond) {
		// Asking first keeps barriers from piling up in the queue while the store is down.
		asked := time.Now()
		passed, err := f.Store.Passed(ctx, token)
		if err != nil || !f.unbroken(since) || time.Since(asked) > longestGap {
			break
		}
		if passed {
			slog.Info("firing", "store", f.Store.ID())
			return since, true
		}
		if time.Since(sent) > resendBarrier && time.Since(f.lastBarrier) > barrierEvery {
			if sent, f.lastBarrier = time.Now(), time.Now(); !f.sendBarrier(ctx, token) {
				break
			}
		}
		f.sleep(ctx, pause)
	}
	return since, false
}

func (f *Firer) sendBarrier(parent context.Context, token string) bool {
	ctx, cancel := context.WithTimeout(parent, resendBarrier)
	defer cancel()
	err := f.Broker.Command(ctx, message.Message{Headers: message.Headers{schedule.HeaderBarrier: token}})
	if err != nil && parent.Err() == nil {
		slog.Warn("cannot fire until a barrier has gone through the queue of commands", "cause", err)
		f.sleep(parent, time.Second)
	}
	return err == nil
}
