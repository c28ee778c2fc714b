package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/scheduler/internal/metrics"
	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/memory"
	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

// These tests run the scheduler on the in-memory transport, where waiting takes no time.

const inbox = "inbox"

// fake is firing.Broker in memory. The exchange "stuck" takes messages and does not confirm them.
type fake struct {
	memory.Broker
	interruptions  atomic.Uint64
	stuck          atomic.Int64 // how many it took
	open, mostOpen atomic.Int64 // publishers
}

func (*fake) Ready() error            { return nil }
func (f *fake) Interruptions() uint64 { return f.interruptions.Load() }

func (f *fake) Open(exchange string) (message.Publisher, func()) {
	if exchange == "stuck" {
		return unconfirmed{took: &f.stuck}, func() {}
	}
	f.mostOpen.Store(max(f.mostOpen.Load(), f.open.Add(1)))
	return f.Replies(), func() { f.open.Add(-1) }
}

func (f *fake) Command(ctx context.Context, m message.Message) error {
	return f.Publisher("commands").Publish(ctx, m)
}

func (f *fake) Park(ctx context.Context, m message.Message) error {
	return f.Publisher("commands.parked").Publish(ctx, m)
}

type unconfirmed struct {
	message.Publisher
	took *atomic.Int64
}

func (u unconfirmed) PublishAsync(context.Context, message.Message) (message.Receipt, error) {
	u.took.Add(1)
	return u, nil
}

func (unconfirmed) Wait(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

type world struct {
	fake
	t    *testing.T
	path string
}

func inMemory(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, path: filepath.Join(t.TempDir(), "scheduler.db")}
		w.Declare(inbox)
		w.Bind("commands", "scheduler")
		test(w)
	})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// start starts a replica, and returns what stops it.
func (w *world) start() (stop func()) {
	db, err := store.Open(w.t.Context(), w.path, "tests")
	w.must(err)
	cfg := config{MaxBody: 1 << 20, ClaimTTL: 10 * time.Second}
	ctx, cancel := context.WithCancel(w.t.Context())
	done := make(chan error)
	go func() {
		subscribe := func() message.Subscription { return w.Subscribe("commands") }
		answers := func() (message.Publisher, func()) { return w.Open("") }
		done <- serve(ctx, cfg, db, metrics.New(db), transport{subscribe, answers, w}, subscribe())
	}()
	synctest.Wait()
	return func() {
		cancel()
		if err := errors.Join(<-done, db.Close()); err != nil && !errors.Is(err, message.ErrCutOff) {
			w.t.Error(err)
		}
	}
}

func (w *world) send(command schedule.Command) {
	m, _ := command.Encode()
	w.must(w.Broadcaster("scheduler").Publish(w.t.Context(), m))
}

func (w *world) add(id string, s schedule.Schedule) {
	s.Message = message.Message{ID: id, Key: inbox}
	w.send(s)
}

// expect lets time pass, and then checks all that has fired so far.
func (w *world) expect(after time.Duration, ids ...string) {
	w.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	var got []string
	for _, m := range w.Messages(inbox) {
		got = append(got, m.ID)
	}
	if !slices.Equal(got, ids) {
		w.t.Errorf("at %s got %v, want %v", time.Now().UTC().Format(time.RFC3339Nano), got, ids)
	}
}

func TestASoonerScheduleWakesTheSchedulerAndNoneIsEarly(t *testing.T) {
	inMemory(t, func(w *world) {
		defer w.start()()
		w.add("slow", schedule.Schedule{In: 10 * time.Second})
		w.expect(10 * time.Millisecond)
		w.add("quick", schedule.Schedule{In: time.Second})
		w.expect(time.Second - time.Microsecond)
		w.expect(time.Microsecond, "quick")
		w.expect(8990*time.Millisecond-time.Microsecond, "quick")
		w.expect(time.Microsecond, "quick", "slow")
	})
}

func TestRunsMissedInAnOutageFireOnce(t *testing.T) {
	inMemory(t, func(w *world) {
		stop := w.start()
		w.add("beat", schedule.Schedule{Cron: "@every 10s"})
		w.expect(11*time.Second, "beat@2000-01-01T00:00:10Z")
		stop()
		time.Sleep(time.Hour)
		defer w.start()()
		w.expect(10*time.Second, "beat@2000-01-01T00:00:10Z", "beat@2000-01-01T00:00:20Z", "beat@2000-01-01T01:00:20Z")
	})
}

func TestASchedulerCoversForADeadOneWithinASecond(t *testing.T) {
	inMemory(t, func(w *world) {
		defer w.start()()
		other, err := store.Open(w.t.Context(), w.path, "tests")
		w.must(err)
		defer other.Close()
		w.expect(time.Minute)
		add, err := store.Add(schedule.Schedule{ID: "a", Message: message.Message{ID: "a", Key: inbox}})
		w.must(err)
		_, err = other.Apply(w.t.Context(), []store.Command{add})
		w.must(err)
		w.expect(time.Second, "a")
	})
}

func TestADestinationThatStopsConfirmingHoldsUpNoOtherAndGetsNoRepeats(t *testing.T) {
	inMemory(t, func(w *world) {
		defer w.start()()
		for range 20 { // more than all the room that there is for claims
			w.send(schedule.Schedule{Exchange: "stuck", Message: message.Message{Body: make([]byte, 1<<20)}})
		}
		w.add("good", schedule.Schedule{In: time.Millisecond})
		w.expect(1100*time.Millisecond, "good")
		took := w.stuck.Load()
		w.expect(12*time.Second, "good") // longer than a claim
		if now := w.stuck.Load(); now != took {
			w.t.Errorf("the destination had %d messages, and now has %d", took, now)
		}
		w.interruptions.Add(1)
		w.expect(3*time.Second, "good")
		if w.stuck.Load() == took {
			w.t.Error("nothing was sent again after the connection was lost")
		}
	})
}

func TestCommandsWaitWhileTheStoreFails(t *testing.T) {
	inMemory(t, func(w *world) {
		defer w.start()()
		w.add("cancelled", schedule.Schedule{In: 5 * time.Second})
		w.add("kept", schedule.Schedule{In: 5 * time.Second})
		w.expect(time.Second)

		db, err := sql.Open("sqlite", w.path)
		w.must(err)
		defer db.Close()
		_, err = db.Exec(`ALTER TABLE scheduler_commands RENAME TO away`)
		w.must(err)
		w.send(schedule.Cancel("cancelled"))
		w.expect(10 * time.Second)
		_, err = db.Exec(`ALTER TABLE away RENAME TO scheduler_commands`)
		w.must(err)
		w.expect(time.Second, "kept")
	})
}

func TestMessagesForMoreExchangesThanThereAreLanesAllFire(t *testing.T) {
	inMemory(t, func(w *world) {
		defer w.start()()
		const exchanges = 1000
		for i := range exchanges {
			w.add(fmt.Sprint(i), schedule.Schedule{In: time.Second, Exchange: fmt.Sprint("tenant-", i)})
		}
		time.Sleep(2 * time.Second)
		if fired, most := len(w.Messages(inbox)), w.mostOpen.Load(); fired != exchanges || most > 300 {
			w.t.Errorf("%d fired, on up to %d channels", fired, most)
		}
	})
}
