package scheduling

import (
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/testenv"
)

var storeID = regexp.MustCompile(`msg=firing store="?(\w+@)`)

// refused starts a scheduler that must end with this status, and say each of these things.
func (s *site) refused(status int, settings program.Settings, says ...string) *program.Process {
	s.tb.Helper()
	p := s.Start(s.tb, program.Scheduler, s.settings.With(settings))
	must(s.tb, p.Wait(s.ctx, status))
	for _, text := range says {
		must(s.tb, p.AwaitLog(s.ctx, text))
	}
	return p
}

func TestASchedulerWithAnotherStoreIsRefusedUntilItTakesOver(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		old := s.replica(nil)
		other := program.Settings{"STORE_URL": s.newStore(t)}
		rival := s.refused(1, other, storeID.FindStringSubmatch(old.Log())[1], "scheduler take-over")
		equal(t, "times that the rival consumed", rival.Readies(), 0)

		must(t, s.Start(t, program.Scheduler, other, "take-over").Wait(s.ctx, 0))
		must(t, old.Wait(s.ctx, 1))
		heir := s.replica(other)
		must(t, old.AwaitLog(s.ctx, storeID.FindStringSubmatch(heir.Log())[1]))
		s.add(in("0s", "after"))
		equal(t, "what fired", ids(s.take(inbox, 1)), []string{"after"})
	})
}

func TestAStoreServesOneScheduler(t *testing.T) {
	onBothStores(t, func(t *testing.T, s *site) {
		s.replica(nil)
		s.refused(1, program.Settings{"SCHEDULER_NAME": "billing"}, "its own STORE_URL")
		s.refused(1, program.Settings{"AMQP_URL": testenv.NewVhost(t).URL}, "its own STORE_URL")
	})
}

// The permissions are those that the README gives.
func TestASchedulerRunsWithLeastPrivilegeAndStillKnowsItsOwner(t *testing.T) {
	t.Parallel()
	s := newSite(t, engines[0])
	as := func(configure string) program.Settings {
		permissions := brokertest.Permissions{Configure: configure, Write: `^(scheduler(\..*)?|amq\.default)$`, Read: `^scheduler(\..*)?$`}
		user, err := s.Broker.NewUser(s.ctx, s.Vhost.Name, permissions)
		must(t, err)
		return program.Settings{"AMQP_USER": user.Name, "AMQP_PASSWORD": user.Password}
	}
	must(t, s.replica(as(`^scheduler(\..*)?$`)).Stop(s.ctx))

	restricted := as("").With(program.Settings{"DECLARE": "false", "RETRY_DELAYS": "1ms"})
	replica := s.replica(restricted)
	forbidden := in("0s", "forbidden")
	forbidden.Exchange = "amq.topic"
	s.add(forbidden, in("0s", "allowed"))
	equal(t, "what fired", ids(s.take(inbox, 1)), []string{"allowed"})
	equal(t, "what was parked", ids(s.take(parked, 1)), []string{"forbidden"})

	other := program.Settings{"STORE_URL": s.newStore(t)}
	s.refused(1, restricted.With(other), "scheduler take-over")
	must(t, s.Start(t, program.Scheduler, other, "take-over").Wait(s.ctx, 0))
	must(t, replica.Wait(s.ctx, 1))
}

func TestTheStoresPasswordIsNeverShown(t *testing.T) {
	t.Parallel()
	s := newSite(t, engines[1])
	good, err := url.Parse(s.settings["STORE_URL"])
	must(t, err)
	login := func(user, password string) program.Settings {
		return program.Settings{"STORE_URL": "postgres://" + user + ":" + password + "@" + good.Host + good.Path + "?" + good.RawQuery}
	}
	password, _ := good.User.Password()
	s.replica(nil)
	logs := s.refused(1, login("nobody", "hunter2"), "STORE_URL").Log() +
		s.refused(2, login("nobody", "1/hunter2"), "percent-encode").Log() +
		s.refused(2, program.Settings{"STORE_URL": "host=127.0.0.1 password=hunter2"}, "STORE_URL").Log() +
		s.refused(1, program.Settings{"STORE_URL": s.newStore(t)}, good.Host).Log() // quotes the marker
	if strings.Contains(logs, "hunter2") || strings.Contains(logs, ":"+password+"@") {
		t.Errorf("a password is shown:\n%s", logs)
	}
}

// The store's own suite runs on SQLite unless it is given a database, which only this module can start.
func TestTheStoresSuitePassesOnPostgreSQL(t *testing.T) {
	t.Parallel()
	suite := exec.CommandContext(testenv.Context(t), "go", "test", "-count=1", "./internal/store")
	suite.Dir, suite.Env = "../../scheduler", append(os.Environ(), "TEST_POSTGRES_URL="+engines[1].newStore(t))
	if out, err := suite.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
