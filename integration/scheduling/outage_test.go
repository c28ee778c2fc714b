package scheduling

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

// outage has two messages come due, and one of them cancelled behind a backlog, between begin and end.
func (s *site) outage(begin, end func()) {
	var due time.Time
	for lead := 2 * time.Second; ; lead *= 2 { // until the outage begins before they are due
		due = time.Now().Add(lead)
		s.add(at(due, fmt.Sprint("cancelled", lead)), at(due, fmt.Sprint("kept", lead)))
		begin()
		if time.Now().Before(due) {
			var backlog []amqp.Publishing
			for i := range 3000 {
				backlog = append(backlog, command(fmt.Sprint("backlog", i), amqp.Table{"x-delay": int32(3600000)}))
			}
			backlog = append(backlog, command("cancel", amqp.Table{"schedule-cancel": fmt.Sprint("cancelled", lead)}))
			must(s.tb, s.conn.Publish(s.ctx, "scheduler", inbox, backlog...))
			must(s.tb, wait.Sleep(s.ctx, time.Until(due)+1500*time.Millisecond))
			end()
			equal(s.tb, "what fired", ids(s.take(inbox, 1)), []string{fmt.Sprint("kept", lead)})
			equal(s.tb, "schedules left", len(s.run(0, "list").Lines()), len(backlog)-1)
			return
		}
		end()
		must(s.tb, wait.For(s.ctx, "an empty store", func() (bool, error) { return len(s.run(0, "list").Lines()) == 0, nil }))
		_, err := s.conn.Drain(inbox)
		must(s.tb, err)
	}
}

func TestACancelSentWhileEverySchedulerIsDownHolds(t *testing.T) {
	onBothStores(t, func(_ *testing.T, s *site) {
		only := s.replica(nil)
		s.outage(func() { only.Kill() }, func() { only = s.replica(nil) })
	})
}

func TestACancelSentWhileEverySchedulerIsPausedHolds(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		only := s.replica(nil)
		var paused time.Time
		s.outage(func() {
			must(t, only.Signal(syscall.SIGSTOP))
			paused = time.Now()
		}, func() {
			must(t, wait.Sleep(s.ctx, 3500*time.Millisecond-time.Since(paused))) // a shorter pause is no outage
			must(t, only.Signal(syscall.SIGCONT))
		})
	})
}

func TestACancelSentWhileEverySchedulerIsCutOffHolds(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		proxy, err := brokertest.NewProxy(s.Broker.Node(0).Addr())
		must(t, err)
		defer proxy.Close()
		s.replica(program.Settings{"AMQP_URL": proxy.URL(s.Vhost.Name)})
		s.outage(proxy.Cut, func() { must(t, proxy.Heal()) })
	})
}

func TestCommandsWaitInTheQueueWhilePostgreSQLIsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, engines[1])
	proxy, through := s.proxyToStore(t)
	s.replica(through)
	s.outage(proxy.Cut, func() { must(t, proxy.Heal()) })
}

func TestAClientSaysThatItsCommandWaitsForAScheduler(t *testing.T) {
	t.Parallel()
	s := newSite(t, engines[0])
	add := s.run(1, "add", "--id", "patient", "--in", "0s", "--to", inbox, "--type", "note", "--body", "{}")
	equal(t, "the status", add.Lines()[0].Status, "queued")
	s.replica(nil)
	equal(t, "what fired", ids(s.take(inbox, 1)), []string{"patient"})
}

func TestAnAlarmLongerThanAClaimRepeatsNothing(t *testing.T) {
	var sites []*site
	for _, e := range availableEngines() {
		s := newSite(t, e)
		s.replica(nil)
		s.replica(nil)
		s.run(0, "add", "--id", "beat", "--cron", "@every 100ms", "--to", inbox, "--type", "heartbeat", "--body", "{}")
		sites = append(sites, s)
	}
	ctx, node := sites[0].ctx, sites[0].Broker.Node(0)
	must(t, node.SetMemoryAlarm(ctx, true))
	slept := wait.Sleep(ctx, 4*time.Second)
	must(t, node.SetMemoryAlarm(ctx, false))
	must(t, slept)

	for _, s := range sites {
		beats, err := s.conn.Drain(inbox)
		must(t, err)
		more, err := s.conn.Take(ctx, inbox, 5)
		must(t, err)
		seen := map[string]bool{}
		for _, id := range ids(append(beats, more...)) {
			if seen[id] {
				t.Errorf("%s: %s came twice", s.name, id)
			}
			seen[id] = true
		}
	}
}

func TestAReplicaThatLosesOnlyTheStoreLeavesTheCommandsToAnother(t *testing.T) {
	t.Parallel()
	s := newSite(t, engines[1])
	proxy, through := s.proxyToStore(t)
	s.replica(through) // the first to subscribe is the one that gets commands
	s.replica(nil)
	proxy.Cut()
	s.add(in("0s", "covered"))
	equal(t, "what fired", ids(s.take(inbox, 1)), []string{"covered"})
}

// proxyToStore returns a proxy to PostgreSQL, and the settings of a replica that goes through it.
func (s *site) proxyToStore(t *testing.T) (*brokertest.Proxy, program.Settings) {
	proxy, err := brokertest.NewProxy(testenv.Postgres(t).Addr())
	must(t, err)
	t.Cleanup(proxy.Close)
	return proxy, program.Settings{"STORE_URL": strings.Replace(s.settings["STORE_URL"], testenv.Postgres(t).Addr(), proxy.Addr(), 1)}
}
