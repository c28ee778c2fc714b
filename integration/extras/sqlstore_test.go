package extras_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/pressly/goose/v3"
	"golang.org/x/sync/errgroup"

	"example.com/warren/integration/internal/testenv"
	"example.com/warren/shared/extras/registry"
	"example.com/warren/shared/extras/registry/postgres"
	"example.com/warren/shared/extras/registry/sqlite"
	"example.com/warren/shared/extras/registry/sqlstore"
	"example.com/warren/shared/message"
)

func tryOpenSQL(ctx context.Context, address string) (*sqlstore.Store, error) {
	if strings.HasPrefix(address, "postgres://") {
		return postgres.Open(ctx, address)
	}
	return sqlite.Open(ctx, address)
}

func openSQL(tb testing.TB, address string) *sqlstore.Store {
	tb.Helper()
	store, err := tryOpenSQL(testenv.Context(tb), address)
	must(tb, err)
	tb.Cleanup(func() { store.Close() })
	return store
}

func count(t *testing.T, store *sqlstore.Store, what string) (n int) {
	t.Helper()
	must(t, store.DB.QueryRowContext(t.Context(), "SELECT "+what).Scan(&n))
	return n
}

var effects = fstest.MapFS{"0007_effects.sql": {Data: []byte("-- +goose Up\nCREATE TABLE effects (id TEXT);")}}

// writeEffect fails, after writing, a message whose body says so.
func writeEffect(ctx context.Context, m message.Message) error {
	tx, err := sqlstore.Tx(ctx)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO effects VALUES ($1)", m.ID); err != nil {
		return err
	}
	if string(m.Body) == "fail" {
		return errors.New("no tea")
	}
	return nil
}

// Each store stands for a process, and they all start on an empty database at once.
func TestWorkersWithTheSameIDsLeaveOneEffectOfEach(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		const ids = 50
		processes, ctx := errgroup.WithContext(testenv.Context(t))
		for process := range 4 {
			processes.Go(func() error {
				store, err := tryOpenSQL(ctx, address)
				if err != nil {
					return err
				}
				defer store.Close()
				handler := registry.Track(store, "orders", message.HandlerFunc(writeEffect), registry.Options{})
				err = store.Migrate(ctx, "effects_version", effects)
				for i := 0; i < ids && err == nil; i++ {
					m := order(fmt.Sprint(i))
					if process == 0 {
						_ = handler.Handle(ctx, message.Message{ID: m.ID, Body: []byte("fail")}) // or is skipped, if another was first
					}
					err = handler.Handle(ctx, m)
				}
				return err
			})
		}
		must(t, processes.Wait())
		store := openSQL(t, address)
		if rows, distinct := count(t, store, "count(*) FROM effects"), count(t, store, "count(DISTINCT id) FROM effects"); rows != ids || distinct != ids {
			t.Errorf("%d rows with %d ids, want %d", rows, distinct, ids)
		}
	})
}

func TestAHandlerThatFailsOrIsCutOffLeavesNoEffect(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		store := openSQL(t, address)
		must(t, store.Migrate(t.Context(), "effects_version", effects))
		cut, cutOff := context.WithCancel(t.Context())
		handler := registry.Track(store, "orders", message.HandlerFunc(func(ctx context.Context, m message.Message) error {
			defer cutOff()
			return writeEffect(ctx, m)
		}), registry.Options{})

		if handler.Handle(cut, order("cut off")) == nil || handler.Handle(t.Context(), message.Message{ID: "failed", Body: []byte("fail")}) == nil {
			t.Error("one would have been acknowledged")
		}
		if n := count(t, store, "count(*) FROM effects"); n != 0 {
			t.Errorf("%d effects", n)
		}
		expectFound(t, store, registry.Query{}, "failed")
	})
}

func TestASlowHandlerHoldsUpNoOther(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		store, ctx := openSQL(t, address), testenv.Context(t)
		quick := registry.Track(store, "orders", message.HandlerFunc(message.Skip), registry.Options{})
		slow := registry.Track(store, "orders", message.HandlerFunc(func(context.Context, message.Message) error {
			return quick.Handle(ctx, order("meanwhile"))
		}), registry.Options{})
		must(t, slow.Handle(ctx, order("slow")))
		expectFound(t, store, registry.Query{}, "slow", "meanwhile")
	})
}

func TestTheRegistrySharesADatabaseWithOtherMigrations(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		must(t, openSQL(t, address).Migrate(t.Context(), goose.DefaultTablename, effects))
		store := openSQL(t, address) // not misled by the other's version 7
		if theirs, ours := count(t, store, "max(version_id) FROM "+goose.DefaultTablename), count(t, store, "max(version_id) FROM warren_registry_version"); theirs != 7 || ours != 1 {
			t.Errorf("their version is %d and the registry's %d", theirs, ours)
		}
	})
}

func TestANewerRegistryIsRefusedUntouched(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		store := openSQL(t, address)
		_, err := store.DB.ExecContext(t.Context(), `
			INSERT INTO warren_registry_version (version_id, is_applied) VALUES (999, true);
			ALTER TABLE warren_registry RENAME TO warren_registry_of_the_future`)
		must(t, err)
		versions := count(t, store, "count(*) FROM warren_registry_version")

		if _, err := tryOpenSQL(t.Context(), address); !errors.Is(err, sqlstore.ErrNewer) || !strings.Contains(err.Error(), "999") {
			t.Errorf("got %v", err)
		}
		if store.Check(t.Context()) == nil || count(t, store, "count(*) FROM warren_registry_version") != versions {
			t.Error("the tables were changed")
		}
	})
}

// The row is as version 1 stored it. Every later release must read it the same.
func TestARecordOfTheFirstSchemaIsStillRead(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		store := openSQL(t, address)
		_, err := store.DB.ExecContext(t.Context(), `
			INSERT INTO warren_registry (id, queue, type, state, error, attempts, sent, received, finished)
			VALUES ('"a\x00"', 'orders', 'order.placed', 'completed', '', 2, 0, 1000000, 2000001)`)
		must(t, err)
		got := find(t, store, registry.Query{ID: "a\x00"})
		if len(got) != 1 || got[0].State != registry.Completed || !got[0].Sent.IsZero() || !got[0].Finished.Equal(time.Unix(2, 1000)) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestPruneRemovesMoreThanOneBatch(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		store := openSQL(t, address)
		_, err := store.DB.ExecContext(t.Context(), `
			WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
			INSERT INTO warren_registry SELECT CAST(i AS TEXT), 'orders', '', 'completed', '', 1, 0, i, i, NULL FROM n`)
		must(t, err)
		if n, err := store.Prune(t.Context(), time.UnixMicro(5000)); n != 4999 || err != nil {
			t.Errorf("pruned %d, with %v", n, err)
		}
		expectFound(t, store, registry.Query{}, "5000")
	})
}

func TestARegistryThatReadsButCannotWriteFailsItsCheck(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		store, ctx := openSQL(t, address), testenv.Context(t)
		rename := func(from, to string) {
			_, err := store.DB.ExecContext(ctx, "ALTER TABLE warren_registry RENAME COLUMN "+from+" TO "+to)
			must(t, err)
		}
		rename("attempts", "away") // only writes name it
		handler := registry.Track(store, "orders", message.HandlerFunc(message.Skip), registry.Options{})
		if handler.Handle(ctx, order("a")) == nil || store.Check(ctx) == nil || store.Check(ctx) == nil {
			t.Error("a write or a check passed")
		}
		rename("away", "attempts")
		must(t, store.Check(ctx))
		expectFound(t, store, registry.Query{})
	})
}

func TestAWaitForAnotherProcessEndsWithItsContext(t *testing.T) {
	withEach(t, databases, func(t *testing.T, address string) {
		holder, waiter, ctx := openSQL(t, address), openSQL(t, address), testenv.Context(t)
		record := registry.Record{ID: "a", Queue: "orders"}
		must(t, holder.Once(ctx, record, func(ctx context.Context) error {
			_, err := sqlstore.Tx(ctx)
			brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			defer cancel()
			if waiter.Note(brief, record) == nil {
				t.Error("it wrote past the other's transaction")
			}
			return err
		}))
	})
}
