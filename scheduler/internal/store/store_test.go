package store

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// newURL names an empty store: a file, or a schema in the database at TEST_POSTGRES_URL. The tests
// in integration/scheduling start a PostgreSQL and run this suite on it.
func newURL(t *testing.T) string {
	url := os.Getenv("TEST_POSTGRES_URL")
	if url == "" {
		return filepath.Join(t.TempDir(), "a store #1%.db")
	}
	e, err := postgres(url)
	must(t, err)
	defer e.writer.Close()
	schema := "test_" + strings.ToLower(message.NewID())
	_, err = e.writer.Exec("CREATE SCHEMA " + schema)
	must(t, err)
	if strings.Contains(url, "?") {
		return url + "&search_path=" + schema
	}
	return url + "?search_path=" + schema
}

type fixture struct {
	*Store
	t *testing.T
}

func open(t *testing.T, url string) fixture {
	s, err := Open(t.Context(), url, "tests")
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return fixture{s, t}
}

func (f fixture) add(s schedule.Schedule) Command {
	c, err := Add(s)
	must(f.t, err)
	return c
}

func (f fixture) apply(commands ...Command) (statuses []schedule.Status) {
	answers, err := f.Apply(f.t.Context(), commands)
	must(f.t, err)
	for _, answer := range answers {
		statuses = append(statuses, answer.Status)
	}
	return statuses
}

func (f fixture) cancel(id string) schedule.Status { return f.apply(Cancel(id, message.NewID()))[0] }

var roomy = Limits{Messages: 1000, Bytes: 1 << 20, Lease: time.Hour}

// claim claims what will be due after so long.
func (f fixture) claim(after time.Duration, limits Limits) []Occurrence {
	now, _, err := f.Look(f.t.Context())
	must(f.t, err)
	claimed, err := f.Claim(f.t.Context(), now.Add(after), limits)
	must(f.t, err)
	return claimed
}

func (f fixture) record(outcomes ...Outcome) { must(f.t, f.Record(f.t.Context(), outcomes)) }

func (f fixture) pending() int64 {
	n, _, err := f.Count(f.t.Context())
	must(f.t, err)
	return n
}

func describe(claimed []Occurrence) string {
	var all []string
	for _, o := range claimed {
		all = append(all, o.ID+o.Message.Type)
	}
	return strings.Join(all, " ")
}

func TestClaimsTakeWhatIsDueInOrderAndWithinLimits(t *testing.T) {
	f := open(t, newURL(t))
	big := message.Message{Body: make([]byte, 1000)}
	f.apply(f.add(schedule.Schedule{ID: "later", In: time.Minute}), f.add(schedule.Schedule{ID: "z", Message: big}),
		f.add(schedule.Schedule{ID: "y"}), f.add(schedule.Schedule{ID: "x"}), f.add(schedule.Schedule{ID: "w"}))
	equal(t, "one over the bytes", describe(f.claim(0, Limits{10, 500, time.Hour})), "z")
	equal(t, "two", describe(f.claim(0, Limits{2, 500, time.Hour})), "y x")
	equal(t, "the rest", describe(f.claim(0, roomy)), "w")
}

func TestALapsedClaimPassesOnAndItsOldHolderChangesNothing(t *testing.T) {
	f := open(t, newURL(t))
	f.apply(f.add(schedule.Schedule{ID: "a"}))
	old := f.claim(0, roomy)
	equal(t, "claimed while held", describe(f.claim(time.Minute, roomy)), "")
	heir := f.claim(2*time.Hour, roomy)
	equal(t, "claimed after the lapse", describe(heir), "a")
	f.record(old[0].Hold(0))
	equal(t, "claimed after the old holder let go", describe(f.claim(0, roomy)), "")
	f.record(heir[0].Done(time.Time{}))
	equal(t, "pending", f.pending(), 0)
}

func TestAMessageThatWasEverClaimedIsTooLateToCancel(t *testing.T) {
	f := open(t, newURL(t))
	f.apply(f.add(schedule.Schedule{ID: "a"}))
	claimed := f.claim(0, roomy)
	equal(t, "in flight", f.cancel("a"), schedule.TooLate)
	f.record(claimed[0].Failed(0))
	equal(t, "awaiting a retry", f.cancel("a"), schedule.TooLate)
	claimed = f.claim(0, roomy)
	equal(t, "failures", claimed[0].Failures, 1)
	f.record(claimed[0].Done(time.Time{}))
	equal(t, "fired", f.cancel("a"), schedule.TooLate)
}

func TestRecordingAnOccurrenceUndoesNoCancelOrReplacement(t *testing.T) {
	f := open(t, newURL(t))
	f.apply(f.add(schedule.Schedule{ID: "once"}), f.add(schedule.Schedule{ID: "often", Cron: "@every 1s"}))
	claimed := f.claim(time.Second, roomy)
	equal(t, "the cancel", f.cancel("often"), schedule.Cancelled)
	f.apply(f.add(schedule.Schedule{ID: "once", Message: message.Message{Type: "-again"}}))
	f.record(claimed[0].Done(time.Time{}), claimed[1].Done(time.Now()))
	equal(t, "what is left", describe(f.claim(time.Minute, roomy)), "once-again")
}

func TestADailyScheduleFiresOnceEachDayAcrossBothChangesOfTheClocks(t *testing.T) {
	for _, spec := range []string{"30 2 * * *", "30 1 * * *"} {
		f := open(t, newURL(t))
		add := f.add(schedule.Schedule{ID: "daily", Cron: spec, Zone: "America/New_York"})
		f.apply(add)
		var last time.Time
		for range 370 {
			_, due, err := f.Look(t.Context())
			must(t, err)
			claimed, err := f.Claim(t.Context(), due, roomy)
			must(t, err)
			f.record(claimed[0].Done(add.rule.Next(claimed[0].At, due)))
			day := due.UTC().Truncate(24 * time.Hour) // these hours are on the same date in New York
			if !last.IsZero() && day.Sub(last) != 24*time.Hour {
				t.Fatalf("%q fired at %s, after the day %s", spec, due, last)
			}
			last = day
		}
	}
}

func TestABatchComesToTheSameAsItsCommandsOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	batched, single := open(t, newURL(t)), open(t, newURL(t))
	for round := range 20 {
		var commands []Command
		var want []schedule.Status
		for i := range 15 {
			id, commandID := fmt.Sprint(random.IntN(6)), []string{"", fmt.Sprint(random.IntN(40))}[min(random.IntN(5), 1)]
			c := Cancel(id, commandID)
			if random.IntN(2) == 0 {
				c = single.add(schedule.Schedule{ID: id, CommandID: commandID, Message: message.Message{Type: fmt.Sprint("/", round, ".", i)}})
			}
			commands, want = append(commands, c), append(want, single.apply(c)...)
		}
		equal(t, "the answers", batched.apply(commands...), want)
		if round%2 == 0 {
			equal(t, "what is claimed", describe(batched.claim(0, roomy)), describe(single.claim(0, roomy)))
		}
	}
}

func TestEachScheduleIsEitherCancelledOrClaimedOnce(t *testing.T) {
	url := newURL(t)
	f := open(t, url)
	const n = 300
	var adds []Command
	for i := range n {
		adds = append(adds, f.add(schedule.Schedule{ID: fmt.Sprint(i)}))
	}
	f.apply(adds...)
	fates := make(chan string, 2*n)
	var replicas sync.WaitGroup
	for range 2 {
		replica := open(t, url)
		replicas.Go(func() {
			for replica.pending() > int64(len(fates)) || len(fates) == 0 {
				for _, o := range replica.claim(0, Limits{2, 1 << 20, time.Hour}) {
					fates <- o.ID
				}
			}
		})
	}
	var settled []string
	for i := 0; i < n; i += 3 {
		if f.cancel(fmt.Sprint(i)) == schedule.Cancelled {
			settled = append(settled, fmt.Sprint(i))
		}
	}
	replicas.Wait()
	for len(fates) > 0 {
		settled = append(settled, <-fates)
	}
	slices.Sort(settled)
	equal(t, "fates", len(settled), n)
	equal(t, "distinct fates", len(slices.Compact(settled)), n)
}

func TestPruningForgetsOnlyWhatHasLongBeenFinished(t *testing.T) {
	f := open(t, newURL(t))
	f.apply(f.add(schedule.Schedule{ID: "pending", CommandID: "1", In: time.Hour}), f.add(schedule.Schedule{ID: "gone"}), Cancel("gone", "2"))
	deleted, err := f.prune(t.Context(), retention)
	must(t, err)
	equal(t, "recent rows pruned", deleted, 0)
	deleted, err = f.prune(t.Context(), -time.Second)
	must(t, err)
	equal(t, "old rows pruned", deleted, 3)
	equal(t, "a forgotten schedule", f.cancel("gone"), schedule.Unknown)
	equal(t, "pending", f.pending(), 1)
}

func TestReplicasThatStartTogetherMakeOneStore(t *testing.T) {
	url := newURL(t)
	ids := make([]string, 4)
	var starting sync.WaitGroup
	for i := range ids {
		starting.Go(func() { ids[i] = open(t, url).ID() })
	}
	starting.Wait()
	equal(t, "distinct ids", len(slices.Compact(ids)), 1)
}

func TestAStoreFromANewerReleaseIsRefusedUntouched(t *testing.T) {
	url := newURL(t)
	f := open(t, url)
	_, err := f.writer.Exec(`INSERT INTO scheduler_migrations (version_id, is_applied) VALUES (9999, true); DELETE FROM scheduler_store`)
	must(t, err)
	if _, err := Open(t.Context(), url, "tests"); !errors.Is(err, ErrNewer) {
		t.Fatalf("got %v, want ErrNewer", err)
	}
	var written int
	must(t, f.reader.QueryRow(`SELECT count(*) FROM scheduler_store`).Scan(&written))
	equal(t, "rows written", written, 0)
}

func TestABadURLIsRefusedWithoutBeingQuoted(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, url := range []string{
		"mysql://me:secret@127.0.0.1/db", "postgres://me:secret@127.0.0.1:port/db", "postgres://me:1/secret@127.0.0.1/db",
		"postgres://me:a@secret@127.0.0.1/db", "postgres:/me:secret@127.0.0.1/db", "user=me password=secret", ":memory:", "missing/folder.db",
	} {
		if _, err := newEngine(url); !errors.Is(err, ErrBadURL) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
