package main

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/check"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/scenario"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/wait"
)

// runCheck returns what the command printed, its JSON report and its JUnit report.
func runCheck(t *testing.T, status int, args ...string) (output string, report check.Report, xml string) {
	t.Helper()
	testenv.Must(t, testenv.Programs().Prepare())
	jsonFile, xmlFile := filepath.Join(t.TempDir(), "new", "check.json"), filepath.Join(t.TempDir(), "junit.xml")
	output = exits(t, startWarren(t, append([]string{"check", "--json", jsonFile, "--junit", xmlFile}, args...)...), status)
	text, err := os.ReadFile(jsonFile)
	testenv.Must(t, err)
	testenv.Must(t, json.Unmarshal(text, &report))
	text, err = os.ReadFile(xmlFile)
	testenv.Must(t, err)
	return output, report, string(text)
}

// objects lists a vhost's queues and exchanges, sorted.
func objects(t *testing.T, vhost *testenv.Vhost) (names []string) {
	t.Helper()
	for _, kind := range []string{"queues", "exchanges"} {
		var found []struct{ Name string }
		testenv.Must(t, vhost.Broker.API(testenv.Context(t), http.MethodGet, brokertest.APIPath(kind, vhost.Name), nil, &found))
		for _, object := range found {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return names
}

// urlFor returns the URL of a new user with the given permissions.
func urlFor(t *testing.T, vhost *testenv.Vhost, permissions brokertest.Permissions) string {
	t.Helper()
	user, err := vhost.Broker.NewUser(testenv.Context(t), vhost.Name, permissions)
	testenv.Must(t, err)
	return user.URL(vhost.Broker.Node(0).Addr(), vhost.Name)
}

func TestCheckLeavesAnExistingBrokerAsItWas(t *testing.T) {
	vhost := testenv.NewVhost(t)
	vhost.Send(t, program.SimpleSend, nil, program.Order("theirs"))
	bystander := vhost.Serve(t, program.Subscriber, nil)
	before := objects(t, vhost)

	const own = `^(warren-check-|amq\.gen-)` // the permissions that the manual asks for
	url := urlFor(t, vhost, brokertest.Permissions{Configure: own, Write: own + `|^amq\.default$`, Read: own})
	_, report, _ := runCheck(t, 0, "--url", url)
	for i, s := range scenario.All() {
		want := check.Passed
		if s.Disruptive {
			want = check.Skipped
		}
		if got := report.Brokers[0].Results[i]; got.Scenario != s.Name || got.Status != want {
			t.Errorf("got %+v, want %s for %s", got, want, s.Name)
		}
	}
	if got := report.Brokers[0].Version; got != vhost.Broker.Version() {
		t.Errorf("the report is for version %s, and the broker is %s", got, vhost.Broker.Version())
	}
	if after := objects(t, vhost); !slices.Equal(before, after) {
		t.Errorf("the vhost had %q and now has %q", before, after)
	}
	if bystander.Readies() != 1 || len(bystander.Lines()) > 0 {
		t.Errorf("a subscriber was disturbed: %s", printed(bystander))
	}
	testenv.Must(t, vhost.Dial(t).AwaitDepth(testenv.Context(t), "orders", 1))
}

func TestAnInterruptedCheckRemovesItsObjects(t *testing.T) {
	t.Parallel()
	testenv.Must(t, testenv.Programs().Prepare())
	vhost := testenv.NewVhost(t)
	before := objects(t, vhost)
	p := startWarren(t, "check", "--url", vhost.URL)
	testenv.Must(t, wait.For(testenv.Context(t), "its first queues", func() (bool, error) { return len(objects(t, vhost)) > len(before), nil }))
	testenv.Must(t, p.Signal(os.Interrupt))
	mentions(t, exits(t, p, exitCouldNotRun), "could not run")
	if after := objects(t, vhost); !slices.Equal(before, after) {
		t.Errorf("the vhost had %q and now has %q", before, after)
	}
}

func TestCheckFailsForAUserWhoMayNotPublish(t *testing.T) {
	t.Parallel()
	vhost := testenv.NewVhost(t)
	before := objects(t, vhost)
	url := urlFor(t, vhost, brokertest.Permissions{Configure: ".*", Read: ".*"})
	output, report, xml := runCheck(t, exitFailed, "--url", url, "--only", "standard properties")
	mentions(t, output, "FAIL on "+vhost.Broker.Version(), "ACCESS_REFUSED")
	mentions(t, xml, `failures="1"`, "ACCESS_REFUSED")
	if after := objects(t, vhost); report.Count(check.Failed) != 1 || !slices.Equal(before, after) {
		t.Errorf("got %+v, and left %q", report, after)
	}
}

func TestCheckHasAColumnForEachVersion(t *testing.T) {
	version := testenv.Broker(t).Version()
	output, report, xml := runCheck(t, 0, "--only", "cut connections", "--version", version, version)
	if rows := regexp.MustCompile(`(?m)^\S+/cut connections.* pass +pass$`).FindAllString(output, -1); len(rows) != 2 || report.Count(check.Passed) != 4 {
		t.Errorf("got %+v and\n%s\nwant two scenarios that pass twice", report, output)
	}
	mentions(t, xml, `name="RabbitMQ `+version+`" tests="2" failures="0"`)
}

func TestCheckReportsARefusedLoginWithoutThePassword(t *testing.T) {
	t.Parallel()
	const password = "hunter2-s3cr3t"
	url := brokertest.User{Name: "guest", Password: password}.URL(testenv.Broker(t).Node(0).Addr(), "/")
	output, report, xml := runCheck(t, exitCouldNotRun, "--url", url)
	mentions(t, output, "password not allowed")
	output += exits(t, startWarren(t, "check", "--url", strings.Replace(url, "@", "%zz@", 1)), exitUsage)
	output += exits(t, startWarren(t, "check", "--url", "amqp://localhost:1/"+password+"@localhost/"), exitUsage)
	output += exits(t, startWarren(t, "check", url), exitUsage)
	if report.Count(check.NotRun) != len(scenario.All()) || strings.Contains(output+xml+report.Brokers[0].Error, password) {
		t.Errorf("want every scenario not run, and no password:\n%s", output)
	}
}
