package ledger_test

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"example.com/warren/integration/internal/ledger"
)

func TestTheOrderOfEventsDoesNotChangeTheTally(t *testing.T) {
	for seed := range uint64(200) {
		l := ledger.New()
		events := []struct {
			enter func(string)
			id    string
		}{
			{l.Confirm, "once"}, {l.Handle, "once"},
			{l.Confirm, "thrice"}, {l.Confirm, "thrice"}, {l.Handle, "thrice"}, {l.Handle, "thrice"}, {l.Handle, "thrice"},
			{l.Confirm, "parked"}, {l.Park, "parked"},
			{l.Confirm, "lost"},
			{l.Fail, "refused"},
			{l.Fail, "unconfirmed"}, {l.Handle, "unconfirmed"},
		}
		for _, i := range rand.New(rand.NewPCG(seed, 0)).Perm(len(events)) {
			events[i].enter(events[i].id)
		}
		got := l.Tally()
		got.LongestGapMS = 0
		want := ledger.Tally{Confirmed: 4, Handled: 3, Parked: 1, Failed: 2, Lost: 1, Duplicates: 2}
		if got != want || !slices.Equal(l.Owed(), []string{"lost"}) {
			t.Fatalf("seed %d: got %v owing %v, want %v owing only the lost one", seed, got, l.Owed(), want)
		}
	}
}

func TestGapsAndTimelineCountOnlyNewMessagesUnderLoad(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledger.New()
		l.Handle("a")
		l.Handle("b")
		time.Sleep(time.Second)
		l.Handle("b")
		time.Sleep(time.Second)
		l.Handle("c")
		if got := l.Tally().LongestGap(); got != 2*time.Second {
			t.Errorf("gap across a repeat = %v, want 2s", got)
		}
		time.Sleep(3 * time.Second)
		l.EndLoad()
		time.Sleep(4 * time.Second)
		l.Handle("d")
		if got := l.Tally().LongestGap(); got != 3*time.Second {
			t.Errorf("gap cut short by the end of the load = %v, want 3s", got)
		}
		if got, want := l.Timeline().PerSecond, []int{2, 0, 1, 0, 0, 0, 0, 0, 0, 1}; !slices.Equal(got, want) {
			t.Errorf("timeline = %v, want %v", got, want)
		}
	})
}

func TestSettleOutwaitsASlowBacklogAndNamesWhatNeverCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := ledger.New()
		for i := range 10 {
			l.Confirm(strconv.Itoa(i))
		}
		go func() {
			for i := range 9 {
				time.Sleep(4 * time.Second)
				l.Handle(strconv.Itoa(i))
			}
		}()
		loss, ok := errors.AsType[*ledger.LossError](l.Settle(t.Context(), 5*time.Second))
		if !ok || !slices.Equal(loss.IDs, []string{"9"}) {
			t.Fatalf("got %v, want the loss of 9 alone", loss)
		}
		l.Park("9")
		if err := l.Settle(t.Context(), 5*time.Second); err != nil {
			t.Errorf("with nothing owed: %v", err)
		}
	})
}

func TestAnIDCostsUnderAHundredBytes(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const ids = 250_000
	l, before := ledger.New(), heap()
	for i := range ids {
		l.Confirm("work-queue-" + strconv.Itoa(i))
	}
	if each := (heap() - before) / ids; each >= 100 || l.Tally().Lost != ids {
		t.Errorf("%d bytes for each id; %v", each, l.Tally())
	}
}
