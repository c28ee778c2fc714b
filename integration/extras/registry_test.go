package extras_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/warren/integration/internal/testenv"
	"example.com/warren/shared/extras/registry"
	"example.com/warren/shared/message"
	"example.com/warren/shared/sample"
)

// stores make an empty registry of each kind.
var stores = map[string]func(testing.TB) registry.Store{
	"memory":     func(testing.TB) registry.Store { return new(registry.Memory) },
	"SQLite":     func(tb testing.TB) registry.Store { return openSQL(tb, databases["SQLite"](tb)) },
	"PostgreSQL": func(tb testing.TB) registry.Store { return openSQL(tb, databases["PostgreSQL"](tb)) },
}

// withEach runs test in parallel, with what each of the makers makes.
func withEach[T any](t *testing.T, makers map[string]func(testing.TB) T, test func(*testing.T, T)) {
	t.Parallel()
	for name, maker := range makers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, maker(t))
		})
	}
}

func find(t *testing.T, store registry.Store, q registry.Query) []registry.Record {
	t.Helper()
	found, err := store.Find(t.Context(), q)
	must(t, err)
	return found
}

func expectFound(t *testing.T, store registry.Store, q registry.Query, ids ...string) {
	t.Helper()
	var got []string
	for _, r := range find(t, store, q) {
		got = append(got, r.ID)
	}
	if !slices.Equal(got, ids) {
		t.Errorf("%+v found %q, want %q", q, got, ids)
	}
}

func TestTheRegistryRecordsEachFate(t *testing.T) {
	withEach(t, stores, func(t *testing.T, store registry.Store) {
		s := newShop(t)
		var mux message.Mux
		message.Handle(&mux, func(_ context.Context, m message.Message, _ sample.OrderPlaced) error {
			if m.ID == "panics" {
				panic("no cups")
			}
			if m.ID == "fails" || m.ID == "recovers" && m.Attempt == 1 {
				return errors.New("no tea")
			}
			return nil
		})
		began := time.Now().Truncate(time.Second)
		garbled := message.Message{ID: "garbled", Type: "order.placed", Body: []byte("{\x00\xff")}
		s.publish(order("good"), order("recovers"), order("fails"), order("panics"), message.Message{ID: "unknown", Type: "order.lost"}, garbled)
		s.serve(s.client.Subscribe(orders.WithRetries([]time.Duration{time.Millisecond}), 8),
			registry.Track(store, "orders", &mux, registry.Options{KeepBody: true}), 4)
		must(t, s.bare.AwaitDepth(s.ctx, "orders.parked", 4))
		s.await("two completions", func() bool { return len(find(t, store, registry.Query{State: registry.Completed})) == 2 })

		for id, want := range map[string]registry.Record{
			"good":     {State: registry.Completed, Attempts: 1},
			"recovers": {State: registry.Completed, Attempts: 2},
			"fails":    {State: registry.Error, Attempts: 2, Error: "no tea"},
			"panics":   {State: registry.Error, Attempts: 2, Error: "no cups"},
			"unknown":  {State: registry.UnableToDispatch, Attempts: 2, Error: "order.lost"},
			"garbled":  {State: registry.UnableToDispatch, Attempts: 1, Error: "cannot read"},
		} {
			got := find(t, store, registry.Query{ID: id, Queue: "orders"})[0]
			if got.State != want.State || got.Attempts != want.Attempts || !strings.Contains(got.Error, want.Error) || (got.Error == "") != (want.Error == "") {
				t.Errorf("%s: got %+v, want %+v", id, got, want)
			}
			if !slices.IsSortedFunc([]time.Time{began, got.Sent, got.Received, got.Finished, time.Now()}, time.Time.Compare) {
				t.Errorf("%s: sent %s, received %s, finished %s", id, got.Sent, got.Received, got.Finished)
			}
		}
		if got := find(t, store, registry.Query{ID: "garbled"})[0]; !reflect.DeepEqual(got.Body, garbled.Body) || got.Type != garbled.Type {
			t.Errorf("got %+v", got)
		}
	})
}

func TestOnlyACompletedIDInTheSameQueueIsSkipped(t *testing.T) {
	withEach(t, stores, func(t *testing.T, store registry.Store) {
		handled := newInbox()
		awkward := []string{"a\x00b", `"a\x00b"`, "\xff", "'; DROP TABLE warren_registry; --", "A", "a"}
		for _, queue := range []string{"billing", "billing", "shipping"} {
			handler := registry.Track(store, queue, handled, registry.Options{})
			var workers sync.WaitGroup
			for _, id := range slices.Concat(awkward, awkward, awkward, []string{"", ""}) {
				workers.Go(func() {
					if err := handler.Handle(t.Context(), order(id)); err != nil {
						t.Error(err)
					}
				})
			}
			workers.Wait()
		}
		if want := 2*len(awkward) + 3*2; len(handled) != want {
			t.Errorf("the handler ran %d times, want %d", len(handled), want)
		}
		for _, id := range awkward {
			expectFound(t, store, registry.Query{ID: id}, id, id)
		}

		must(t, store.Note(t.Context(), registry.Record{ID: "a", Queue: "billing", State: registry.Error}))
		if got := find(t, store, registry.Query{ID: "a", Queue: "billing"})[0]; got.State != registry.Completed || got.Attempts != 1 || got.Body != nil {
			t.Errorf("after a late failure: got %+v", got)
		}
	})
}

func TestRecordsCanBeQueriedAndPruned(t *testing.T) {
	withEach(t, stores, func(t *testing.T, store registry.Store) {
		handled := newInbox()
		handler := registry.Track(store, "orders", handled, registry.Options{})
		must(t, handler.Handle(t.Context(), order("old")))
		must(t, store.Note(t.Context(), registry.Record{ID: "failed", Queue: "other", State: registry.Error, Error: "a\x00\xff"}))
		must(t, handler.Handle(t.Context(), order("new")))
		latest := find(t, store, registry.Query{ID: "new"})[0].Finished

		expectFound(t, store, registry.Query{}, "new", "failed", "old")
		expectFound(t, store, registry.Query{Queue: "orders"}, "new", "old")
		expectFound(t, store, registry.Query{State: registry.Error}, "failed")
		expectFound(t, store, registry.Query{Before: latest, Limit: 1}, "failed")
		expectFound(t, store, registry.Query{ID: "new", Queue: "other"})

		if n, err := store.Prune(t.Context(), latest); n != 2 || err != nil {
			t.Errorf("pruned %d, with %v", n, err)
		}
		expectFound(t, store, registry.Query{}, "new")
	})
}

// BenchmarkRegistry tracks a handler that does nothing, on eight workers.
func BenchmarkRegistry(b *testing.B) {
	for name, newStore := range stores {
		for kind, distinct := range map[string]int64{"new": 1 << 62, "repeat": 64} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				handler := registry.Track(newStore(b), "orders", message.HandlerFunc(message.Skip), registry.Options{})
				ctx := testenv.Context(b)
				var sent atomic.Int64
				var workers sync.WaitGroup
				b.ResetTimer()
				for range 8 {
					workers.Go(func() {
						for n := sent.Add(1); n <= int64(b.N); n = sent.Add(1) {
							if err := handler.Handle(ctx, message.Message{ID: fmt.Sprint(n % distinct)}); err != nil {
								b.Error(err)
							}
						}
					})
				}
				workers.Wait()
				b.StopTimer()
			})
		}
	}
}
