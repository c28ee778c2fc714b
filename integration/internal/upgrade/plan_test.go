package upgrade

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/upgrade/report"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testenv.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestAFileSavedOnWindowsReadsTheSame(t *testing.T) {
	const clean = "{\n\"queues\": [{\"name\": \"für\"}]\n}\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	testenv.Must(t, err)
	for _, text := range []string{clean, "\ufeff" + crlf, utf16} {
		plan, err := Prepare(Request{From: "4.1", To: "4.2", Nodes: 1, Definitions: write(t, "d.json", text)})
		if err != nil || plan.set.Objects[1].Name() != "für" {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestACommentEndsAtAnyLineEnd(t *testing.T) {
	plan, err := Prepare(Request{From: "4.1", To: "4.2", Nodes: 1, Config: write(t, "r.conf", "# ours\rheartbeat = 5\r")})
	if err != nil || plan.setup.Conf.String() != "heartbeat = 5\n" {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestAMistakeIsRefusedBeforeAnythingStarts(t *testing.T) {
	for want, change := range map[string]func(*Request){
		"downgrade":                   func(r *Request) { r.To = "3.12" },
		"1 node or 3":                 func(r *Request) { r.Nodes = 2 },
		"absent.json":                 func(r *Request) { r.Definitions = "absent.json" },
		"d.json: line 2: not UTF-8":   func(r *Request) { r.Definitions = write(t, "d.json", "{\n\"f\xfcr\": 1}") },
		"r.conf: line 1":              func(r *Request) { r.Config = write(t, "r.conf", "heartbeat") },
		"plugins: line 1":             func(r *Request) { r.Plugins = write(t, "plugins", "[a") },
		"cannot be upgraded in place": func(r *Request) { r.FeatureFlags = write(t, "flags", "khepri_db\tenabled") },
	} {
		request := Request{From: "3.13.7", To: "4.2", Nodes: 1}
		change(&request)
		if _, err := Prepare(request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheDelayedMessagePluginBlocksOnlyATargetWithoutMnesia(t *testing.T) {
	file := write(t, "d.json", `{"exchanges": [{"name": "later", "type": "x-delayed-message"}]}`)
	for to, want := range map[string]bool{"4.2": false, "4.3.6": true} {
		plan, err := Prepare(Request{From: "4.1", To: to, Nodes: 1, Definitions: file})
		testenv.Must(t, err)
		blocked := slices.ContainsFunc(plan.findings, func(f report.Finding) bool {
			return f.Severity == report.Blocker && strings.HasPrefix(f.Evidence, "not observed")
		})
		if blocked != want {
			t.Errorf("to %s: %v", to, plan.findings)
		}
	}
}

func TestARehearsalThatCannotRunIsNotSafe(t *testing.T) {
	plan, err := Prepare(Request{From: "4.1", To: "4.2", Nodes: 1})
	testenv.Must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	outcome, err := plan.Rehearse(ctx, Options{Progress: t.Output()})
	if err == nil || outcome.Verdict != report.Unsafe {
		t.Errorf("got %s, %v", outcome.Verdict, err)
	}
}

func TestTheCommandSeesTheRehearsalsBrokerAndNotTheCallers(t *testing.T) {
	t.Setenv("AMQP_HOST", "production.invalid")
	check, err := Command([]string{"sh", "-c", `seq 5000; echo "$WARREN_PHASE $AMQP_URL [$AMQP_HOST]"; exit 7`})
	testenv.Must(t, err)
	got := check(t.Context(), During, "amqp://rehearsal.invalid").Error()
	if !strings.HasPrefix(got, "exit status 7") || !strings.HasSuffix(got, "during amqp://rehearsal.invalid []") || len(got) > 2*keptOutput {
		t.Errorf("got %q", got)
	}
	if _, err := Command([]string{"./absent"}); err == nil {
		t.Error("a command that does not exist was accepted")
	}
}
