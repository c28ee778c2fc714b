package scheduling

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/warren/integration/brokertest/postgres"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

var pending = flag.Int("pending", 1_000_000, "how many schedules the benchmark keeps pending")

const (
	firingRate = 1000 // a second
	firingFor  = 10 * time.Second
	idleFor    = 5 * time.Second
)

// BenchmarkAMillionPending measures one replica with default settings on a full store. Run it with
// -benchtime 1x.
func BenchmarkAMillionPending(b *testing.B) {
	for _, e := range []engine{engines[0], {"postgres", durablePostgres}} {
		b.Run(e.name, func(b *testing.B) {
			s := newSite(b, e)
			delete(s.settings, "CLAIM_TTL")
			must(b, s.replica(nil).Stop(s.ctx))
			fill := s.Start(b, "scheduler/internal/fill", s.settings.With(program.Settings{"COUNT": strconv.Itoa(*pending)}))
			must(b, fill.Wait(s.ctx, 0))

			begun := time.Now()
			replica := s.replica(program.Settings{"HTTP_ADDR": "127.0.0.1:0"})
			b.ReportMetric(time.Since(begun).Seconds(), "start-s")
			b.ReportMetric(idlePercent(s, replica), "idle-cpu-%")

			late := lateness(s)
			b.ReportMetric(late[len(late)/2].Seconds()*1000, "late-p50-ms")
			b.ReportMetric(late[len(late)*99/100].Seconds()*1000, "late-p99-ms")
			b.ReportMetric(late[len(late)-1].Seconds()*1000, "late-max-ms")

			begun = time.Now()
			page, err := scrape(replica)
			must(b, err)
			b.ReportMetric(time.Since(begun).Seconds(), "scrape-s")
			if late[0] < 0 || !strings.Contains(page, fmt.Sprintf("\nscheduler_fired_total %d\n", len(late))) {
				b.Errorf("a message was early (%v), or the replica did not fire exactly %d", late[0], len(late))
			}
			peak, err := replica.PeakMemory()
			must(b, err)
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// durablePostgres starts a server that syncs its commits, as the tests' does not.
func durablePostgres(tb testing.TB) string {
	server, err := postgres.Start(context.Background(), "fsync=on")
	must(tb, err)
	tb.Cleanup(func() { _ = server.Close() })
	url, err := server.NewDatabase(tb.Context())
	must(tb, err)
	return url
}

// idlePercent is how much of one core a replica uses with nothing due.
func idlePercent(s *site, replica *program.Process) float64 {
	before, err := replica.CPUTime()
	must(s.tb, err)
	must(s.tb, wait.Sleep(s.ctx, idleFor))
	after, err := replica.CPUTime()
	must(s.tb, err)
	return 100 * (after - before).Seconds() / idleFor.Seconds()
}

// lateness has messages come due at the firing rate, and returns, sorted, how late simple-receive printed each.
func lateness(s *site) []time.Duration {
	const n = int(firingRate * firingFor / time.Second)
	arrivals := make(chan time.Duration, 2*n)
	receiver, err := testenv.Programs().Start(s.ctx, program.Command{
		Name: program.SimpleReceive, Settings: program.Settings{"AMQP_URL": s.URL, "PREFETCH": "256"},
		OnLine: func(line program.Line) {
			due, _ := time.Parse(time.RFC3339, line.Body.Item)
			arrivals <- time.Since(due)
		},
	})
	must(s.tb, err)
	defer receiver.Kill()
	must(s.tb, receiver.AwaitReady(s.ctx))

	first := time.Now().Add(5 * time.Second)
	inputs := make([]program.Input, n)
	for i := range inputs {
		inputs[i] = order(first.Add(time.Duration(i)*time.Second/firingRate), fmt.Sprint("timed-", i))
	}
	s.add(inputs...)
	if over := time.Since(first); over > 0 {
		s.tb.Logf("the machine is busy: adding the schedules ran %v into their due times, which counts as lateness", over)
	}
	must(s.tb, receiver.Await(s.ctx, "every message", func() bool { return len(arrivals) >= n }))
	late := make([]time.Duration, n)
	for i := range late {
		late[i] = <-arrivals
	}
	slices.Sort(late)
	return late
}
