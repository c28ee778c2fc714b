package upgrade

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/mend"
	"example.com/warren/integration/internal/upgrade/report"
)

// The rehearsals start their own brokers, of versions that both runtimes have.
func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{}) }

func rehearse(t *testing.T, request Request, options Options) Outcome {
	t.Helper()
	plan, err := Prepare(request)
	testenv.Must(t, err)
	if options.Traffic.Rates == nil {
		options.Traffic.Rates = traffic.Each(20)
	}
	options.Traffic.Programs, options.Progress = testenv.Programs(), t.Output()
	outcome, err := plan.Rehearse(t.Context(), options)
	testenv.Must(t, errors.Join(outcome.Print(t.Output()), err))
	return outcome
}

// expect checks the findings, each written as "severity subject: words of the summary or evidence".
// No blocker or warning may be there that is not expected.
func expect(t *testing.T, outcome Outcome, wanted ...string) {
	t.Helper()
	matches := func(want string, f report.Finding) bool {
		words, found := strings.CutPrefix(want, fmt.Sprintf("%s %s: ", f.Severity, f.Subject))
		return found && strings.Contains(f.Summary+" "+f.Evidence, words)
	}
	for _, want := range wanted {
		if !slices.ContainsFunc(outcome.Findings, func(f report.Finding) bool { return matches(want, f) }) {
			t.Errorf("missing: %s", want)
		}
	}
	for _, f := range outcome.Findings {
		if f.Severity != report.Note && !slices.ContainsFunc(wanted, func(want string) bool { return matches(want, f) }) {
			t.Errorf("not expected: %s %s: %s: %s", f.Severity, f.Subject, f.Summary, f.Evidence)
		}
	}
}

func expectNothingLost(t *testing.T, outcome Outcome, seeded report.Seeded) {
	t.Helper()
	for _, pattern := range traffic.Patterns {
		if got := outcome.Traffic[string(pattern)]; got.Confirmed == 0 || got.Lost != 0 || len(got.PerSecond) == 0 {
			t.Errorf("%s: %+v", pattern, got)
		}
	}
	if outcome.Seeded != seeded {
		t.Errorf("seeded: got %+v, want %+v", outcome.Seeded, seeded)
	}
}

// peer stands for every other host that the user's files name, and counts who calls.
func peer(t *testing.T) (address string, calls *atomic.Int32) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	calls = new(atomic.Int32)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			calls.Add(1)
			_ = conn.Close()
		}
	}()
	return listener.Addr().String(), calls
}

func TestOneHopOnAnAwkwardBroker(t *testing.T) {
	t.Parallel()
	address, calls := peer(t)
	file := func(name string) string {
		content, err := os.ReadFile(filepath.Join("testdata", "awkward", name))
		testenv.Must(t, err)
		return write(t, name, strings.ReplaceAll(string(content), "PEER", address))
	}
	outcome := rehearse(t, Request{
		From: "3.13.7", To: "4.2.5", Nodes: 1, Definitions: file("definitions.json"),
		Config: file("rabbitmq.conf"), Plugins: file("enabled_plugins"), FeatureFlags: file("feature-flags.txt"),
	}, Options{})

	expect(t, outcome,
		"blocker policy /mirror: no longer imports",
		"blocker policy /mirror: it mirrors mirrored.jobs, mirrored.urgent",
		"blocker policy other site/only-mirror: refused for ha-mode, ha-params;",
		`blocker exchange /mirrored.in: "warren.unbound" reached [plain] and now reaches []`,
		"blocker setting classic_queue.default_version: does not boot",
		`warning exchange /mirrored.in: alternate-exchange was "spill" and is unset`,
		`warning queue /mirrored.jobs: queue-mode was "lazy" and is unset`,
		`warning queue /mirrored.urgent: queue-mode was "lazy" and is unset`,
		"warning queue /mirrored.urgent: cannot become a quorum queue",
		"warning queue other site/<b>für</b> | 'alle': given up after 21 deliveries",
		"warning clients: frame_max", // and not message size, which the settings raise
		"warning feature flag stream_filtering: disabled on 3.13.7",
		"warning feature flag flag_of_an_absent_plugin: does not know",
		"warning exchange /later: not installed",
		"warning shovel /drain: never started",
		"warning shovel /would-empty-plain: never started",
		"warning federation-upstream /hub: never started",
		"warning plugin rabbitmq_auth_backend_http: never enabled",
		"warning setting auth_backends.1: Not rehearsed",
		"warning setting auth_http.user_path: Not rehearsed",
		"warning policy /of-a-plugin: may belong to a plugin",
		"note policy /idle: expires was raised",
		"note setting listeners.tcp: Replaced",
		"note setting consumer_timeout: Already broken",
		"note queue /broken: Already broken",
		"note queue /brief: expire in under an hour",
		"note queue /mirrored.jobs: is a quorum queue",
		"note clients: delivered and returned on 3.13.7",
		"note file "+mend.File+": import whole",
	)
	// A container cannot reach the peer, but there a running shovel would have emptied the queue "plain".
	expectNothingLost(t, outcome, report.Seeded{Queues: 9, Messages: 7*3 + 2 + 1})
	if n := calls.Load(); n != 0 {
		t.Errorf("the peer was called %d times", n)
	}
	expectSecretsOnlyInCorrected(t, outcome, "changed-guest-password", "APP_PASSWORD_HASH", "shovel-password", "upstream-password")

	corrected, err := definitions.Parse(outcome.corrected)
	testenv.Must(t, err)
	for text, want := range map[string]bool{
		`"ha-`: false, "only-mirror": false,
		"x-delayed-message": true, "deduplicate": true, "\"expires\": 100\n": true, "amq.rabbitmq.log": true, "amq.rabbitmq.event": true,
	} {
		if strings.Contains(string(corrected.JSON()), text) != want {
			t.Errorf("the corrected definitions hold %s: want %v", text, want)
		}
	}
}

func expectSecretsOnlyInCorrected(t *testing.T, outcome Outcome, secrets ...string) {
	t.Helper()
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, mend.File), nil, 0o644)) // as an earlier run may have left it
	testenv.Must(t, outcome.Save(dir, false))
	for _, name := range []string{"report.json", "report.md", "report.html", "junit.xml", mend.File} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		testenv.Must(t, err)
		for _, secret := range secrets {
			if want := name == mend.File; strings.Contains(string(content), secret) != want {
				t.Errorf("%s holds %s: want %v", name, secret, want)
			}
		}
	}
	info, err := os.Stat(filepath.Join(dir, mend.File))
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%s: %v, %v", mend.File, info.Mode(), err)
	}
}

// The export is clean and so is the hop, so every blocker comes from the sabotage.
func TestLosingMessagesMakesTheVerdictUnsafe(t *testing.T) {
	t.Parallel()
	const stolen = 3
	var phases []Phase
	sabotage := func(ctx context.Context, phase Phase, url string) error {
		phases = append(phases, phase)
		if err := use(url, func(c *direct.Conn) error { return deleteQueue(c, "scratch") }); err != nil {
			return err
		}
		if err := use(url, func(c *direct.Conn) error { _, err := c.Drain("smoke-test"); return err }); err != nil {
			return err
		}
		switch phase {
		case During:
			return errors.Join(
				use(url, func(c *direct.Conn) error { _, err := c.Take(ctx, "ledger", 1); return err }),
				use(strings.TrimSuffix(url, "bank")+trafficVHost, func(c *direct.Conn) error { return steal(c, stolen) }))
		case After:
			return errors.New("cannot log in with bank-password at " + url)
		default:
			return nil
		}
	}
	outcome := rehearse(t, Request{From: "4.1.3", To: "4.2.5", Nodes: 1, Definitions: "testdata/clean.json"}, Options{
		Check:   sabotage,
		Traffic: traffic.Config{Rates: map[traffic.Pattern]int{traffic.WorkQueue: 20}, Patience: 5 * time.Second},
	})

	expect(t, outcome,
		fmt.Sprintf("blocker traffic work-queue: %d of", stolen),
		"blocker queue bank/ledger: 3 of 3 confirmed messages are missing",
		"blocker your command: after the roll, against 4.2.5: cannot log in with [redacted] at amqp://brokertest:[redacted]@",
		"note your command: during the roll",
		"note queue bank/scratch: your command takes messages from it",
		"note queue bank/smoke-test: your command takes messages from it",
	)
	if lost := outcome.Traffic[string(traffic.WorkQueue)].Lost; outcome.Verdict != report.Unsafe || lost != stolen {
		t.Errorf("got %s with %d lost", outcome.Verdict, lost)
	}
	if want := []Phase{Before, During, After}; !slices.Equal(phases, want) {
		t.Errorf("the check ran %v, want %v", phases, want)
	}
}

func use(url string, do func(*direct.Conn) error) error {
	conn, err := direct.Dial(url)
	if err != nil {
		return err
	}
	defer conn.Close()
	return do(conn)
}

func deleteQueue(conn *direct.Conn, name string) error {
	return conn.Do(func(ch *amqp.Channel) error {
		_, err := ch.QueueDelete(name, false, false, false)
		return err
	})
}

// steal acknowledges orders that no receiver will then see. It passes over a redelivery, which one may have handled.
func steal(conn *direct.Conn, n int) error {
	return conn.Do(func(ch *amqp.Channel) error {
		orders, err := ch.Consume("orders", "", false, false, false, false, nil)
		for err == nil && n > 0 {
			if order, open := <-orders; !open {
				err = amqp.ErrClosed
			} else if !order.Redelivered {
				err = order.Ack(false)
				n--
			}
		}
		return err
	})
}
