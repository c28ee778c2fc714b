package conformance

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/warren/integration/internal/testenv"
	"example.com/warren/shared/message"
)

func TestTheEnvelopeArrivesAsItWasSent(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		sub := tr.subscribe("q")
		sent := message.Message{
			ID: "1", Type: "t", Key: "q", CorrelationID: "c", ReplyTo: "r", AppID: "app", ContentType: "a/b", ContentEncoding: "gzip",
			Priority: 3, Time: time.Unix(1_800_000_000, 0), Lifetime: time.Hour, Body: []byte{0, 0xFF},
			Headers: message.Headers{"n": int64(1) << 40, "list": []any{"a", true}, "table": message.Headers{"x": 1.5}},
		}
		testenv.Must(t, tr.publisher("q").Publish(ctx, sent))
		got := take(ctx, t, sub)
		if got.Received.IsZero() {
			t.Error("it has no time of arrival")
		}
		sent.Received, sent.Attempt = got.Received, 1
		delete(got.Headers, "x-delivery-count")
		delete(got.Headers, "x-acquired-count")
		if !reflect.DeepEqual(got, sent) {
			t.Errorf("got  %+v\nwant %+v", got, sent)
		}
	})
}

func TestAStreamWaitsInOrderForALateReceiver(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		tr.declare("q", "x")
		publisher := tr.publisher("q")
		var ids []string
		var receipts []message.Receipt
		for i := range 300 {
			ids = append(ids, strconv.Itoa(i))
			receipt, err := publisher.PublishAsync(ctx, message.Message{ID: ids[i]})
			testenv.Must(t, err)
			receipts = append(receipts, receipt)
		}
		for _, receipt := range receipts {
			testenv.Must(t, receipt.Wait(ctx))
		}
		expect(ctx, t, tr.subscribe("q"), ids...)
	})
}

func TestAMessageForNoQueueIsUnroutable(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		if err := tr.publisher("nowhere").Publish(ctx, message.Message{}); !errors.Is(err, message.ErrUnroutable) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAMessageWhoseContextHasEndedIsNotSent(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		sub, publisher := tr.subscribe("q"), tr.publisher("q")
		ended, cancel := context.WithCancel(ctx)
		cancel()
		if err := publisher.Publish(ended, message.Message{}); !errors.Is(err, message.ErrNotSent) || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		send(ctx, t, publisher, "next")
		expect(ctx, t, sub, "next")
	})
}

func TestClosingGivesBackOnlyWhatIsUnsettled(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		first := tr.subscribe("q")
		send(ctx, t, tr.publisher("q"), "slow", "done", "waiting")
		slow, err := first.Next(ctx)
		testenv.Must(t, err)
		expect(ctx, t, first, "done")
		testenv.Must(t, first.Close())
		slow.Ack() // too late

		if _, err := first.Next(ctx); !errors.Is(err, message.ErrClosed) {
			t.Errorf("Next after Close: %v", err)
		}
		second := tr.subscribe("q")
		if again := take(ctx, t, second); again.ID != "slow" || again.Attempt != 1 {
			t.Errorf("got %s at attempt %d", again.ID, again.Attempt)
		}
		expect(ctx, t, second, "waiting")
	})
}

func TestFailuresAreRetriedOrParkedByTheirKind(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		var mux message.Mux
		var mu sync.Mutex
		var mended []int
		message.Handle(&mux, func(_ context.Context, m message.Message, n note) error {
			switch n.Text {
			case "panic":
				panic("boom")
			case "permanent":
				return message.Permanent(errors.New("never"))
			case "mends":
				mu.Lock()
				defer mu.Unlock()
				if mended = append(mended, m.Attempt); m.Attempt == 2 {
					return nil
				}
			}
			return errors.New("not now")
		})
		serve(ctx, t, tr.subscribe("q", 10*time.Millisecond, 200*time.Millisecond), &mux, 1)
		publisher := tr.publisher("q")
		send(ctx, t, publisher, "mends", "panic", "permanent", "always")
		testenv.Must(t, publisher.Publish(ctx, message.Message{ID: "unknown", Type: "newer"}))
		testenv.Must(t, publisher.Publish(ctx, message.Message{ID: "unreadable", Type: "note", Body: []byte("{")}))

		want := map[string]struct {
			attempt int
			reason  string
		}{
			"panic": {3, "boom"}, "permanent": {1, "never"}, "always": {3, "not now"},
			"unknown": {3, "no handler"}, "unreadable": {1, "cannot read"},
		}
		parked := tr.parked("q")
		for range len(want) {
			m := take(ctx, t, parked)
			reason, _ := m.Headers.Text(message.HeaderParkedReason)
			if w, ok := want[m.ID]; !ok || m.Attempt != w.attempt || !strings.Contains(reason, w.reason) || m.Key != "q" {
				t.Errorf("parked %s (key %q) at attempt %d because %q, want %+v", m.ID, m.Key, m.Attempt, reason, w)
			}
			delete(want, m.ID)
		}
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(mended, []int{1, 2}) {
			t.Errorf("the message that mends had attempts %v", mended)
		}
	})
}

func TestALifetimeStillCountsDuringARetry(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		serve(ctx, t, tr.subscribe("q", 2*time.Second), message.HandlerFunc(func(_ context.Context, m message.Message) error {
			if m.Attempt > 1 {
				t.Error("handled after its lifetime")
			}
			return errors.New("not now")
		}), 1)
		testenv.Must(t, tr.publisher("q").Publish(ctx, message.Message{Lifetime: 1900 * time.Millisecond}))
		m := take(ctx, t, tr.parked("q"))
		if reason, _ := m.Headers.Text(message.HeaderParkedReason); !strings.Contains(reason, "lifetime") || m.Lifetime != 0 {
			t.Errorf("parked with lifetime %s because %q", m.Lifetime, reason)
		}
	})
}

func TestADrainFinishesWhatRunsAndGivesBackTheRest(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		sub := tr.subscribe("q")
		send(ctx, t, tr.publisher("q"), "running", "waiting")
		serving, stop := context.WithCancel(ctx)
		defer stop()
		testenv.Must(t, message.Serve(serving, sub, message.HandlerFunc(func(work context.Context, _ message.Message) error {
			stop()
			return work.Err()
		}), 1))
		expect(ctx, t, tr.subscribe("q"), "waiting")
	})
}

func TestABroadcastReachesEachCurrentListenerAndEachGroup(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		events := tr.broadcaster("events")
		send(ctx, t, events, "to nobody")
		tr.declare("group", "events")
		early := tr.listen("events")
		send(ctx, t, events, "first")
		late := tr.listen("events")
		send(ctx, t, events, "second")

		expect(ctx, t, early, "first", "second")
		expect(ctx, t, late, "second")
		expect(ctx, t, tr.subscribe("group"), "first", "second")
	})
}

func TestAListenerSubscribesAndUnsubscribesByTypeWhileItRuns(t *testing.T) {
	onBoth(t, func(ctx context.Context, t *testing.T, tr transport) {
		var mux message.Mux
		seen := make(chan string, 1)
		mux.Default(func(_ context.Context, m message.Message) error { seen <- "skipped " + m.ID; return nil })
		serve(ctx, t, tr.listen("events"), &mux, 1)
		events := tr.broadcaster("events")
		check := func(id, want string) {
			send(ctx, t, events, id)
			if got := <-seen; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		check("1", "skipped 1")
		message.Handle(&mux, func(_ context.Context, _ message.Message, n note) error { seen <- "handled " + n.Text; return nil })
		check("2", "handled 2")
		mux.Remove("note")
		check("3", "skipped 3")
	})
}
