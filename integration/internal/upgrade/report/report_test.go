package report_test

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/warren/integration/internal/upgrade/report"
)

func concluded(findings ...report.Finding) *report.Report {
	r := report.New([]string{"4.1.3", "4.2.5"}, 1)
	r.Add(findings...)
	r.Conclude()
	return r
}

// formats returns the report in every format, by file name.
func formats(t *testing.T, r *report.Report, strict bool) map[string]string {
	t.Helper()
	var terminal strings.Builder
	dir := t.TempDir()
	if err := r.Print(&terminal); err != nil {
		t.Fatal(err)
	}
	if err := r.Save(dir, strict); err != nil {
		t.Fatal(err)
	}
	all := map[string]string{"terminal": terminal.String()}
	for _, name := range []string{"report.json", "report.md", "report.html", "junit.xml"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		all[name] = string(content)
	}
	return all
}

var (
	note    = report.Finding{Severity: report.Note, Summary: "a note"}
	warning = report.Finding{Severity: report.Warning, Summary: "b warning"}
	blocker = report.Finding{Severity: report.Blocker, Summary: "c blocker"}
)

func TestTheWorstFindingComesFirstAndDecidesTheVerdict(t *testing.T) {
	for want, findings := range map[report.Verdict][]report.Finding{
		report.Safe: {note}, report.Review: {note, warning}, report.Unsafe: {note, warning, blocker},
	} {
		if r := concluded(findings...); r.Verdict != want || r.Findings[0] != findings[len(findings)-1] {
			t.Errorf("got %s with %v, want %s", r.Verdict, r.Findings, want)
		}
	}
}

func TestLikeFindingsAreGroupedAndNoneIsDroppedFromTheFiles(t *testing.T) {
	var findings []report.Finding
	for i := range 100 {
		findings = append(findings, warning.About(fmt.Sprintf("queue q%03d", i), "evidence"))
	}
	all := formats(t, concluded(findings...), false)
	for _, name := range []string{"terminal", "report.md", "report.html"} {
		if n := strings.Count(all[name], warning.Summary); n != 1 || !strings.Contains(all[name], "95 more") {
			t.Errorf("%s has the summary %d times, or no count of the rest", name, n)
		}
	}
	for name, text := range all {
		if want := name != "terminal"; strings.Contains(text, "queue q099") != want {
			t.Errorf("%s lists the last queue: want %v", name, want)
		}
	}
}

func TestNamesStayTextInEveryFormat(t *testing.T) {
	const name = "<script>x</script> [a](b) `c` | \x1b[2J\n# forged ]]>"
	r := concluded(report.Finding{Severity: report.Blocker, Subject: name, Summary: name, Evidence: name, Fix: name})
	r.Probes = []report.Probe{{Name: "probe", Affects: []string{name}}}
	r.Steps = []report.Step{{Text: name}}
	all := formats(t, r, false)
	for format, forbidden := range map[string][]string{
		"terminal":    {"\x1b", "\n# forged"},
		"report.md":   {"\x1b", "\n# forged", "<script", "[a](b)", "`c`", "` | "},
		"report.html": {"\x1b", "<script"},
	} {
		for _, text := range forbidden {
			if strings.Contains(all[format], text) {
				t.Errorf("%s holds %q", format, text)
			}
		}
	}
	var decoded report.Report
	if err := json.Unmarshal([]byte(all["report.json"]), &decoded); err != nil || decoded.Findings[0].Subject != name {
		t.Errorf("report.json: %v, %v", decoded.Findings, err)
	}
	if err := xml.Unmarshal([]byte(all["junit.xml"]), new(struct{})); err != nil {
		t.Errorf("junit.xml: %v", err)
	}
}

func TestJUnitFailsWhatTheExitStatusFails(t *testing.T) {
	for strict, want := range map[bool]int{false: 1, true: 2} {
		if got := strings.Count(formats(t, concluded(note, warning, blocker), strict)["junit.xml"], "<failure"); got != want {
			t.Errorf("strict %v: %d failures, want %d", strict, got, want)
		}
	}
}

func TestTheTimelineHasALaneForEachPatternAndABandForEachRestart(t *testing.T) {
	r := concluded()
	r.Traffic = map[string]report.Traffic{"rpc": {PerSecond: []int{5, 0, 10}}, "silent": {}}
	r.Restarts = []report.Restart{{Node: 1, Version: "4.2.5", FromMS: 1000, ToMS: 2000}}
	page := formats(t, r, false)["report.html"]
	if strings.Count(page, "<polygon") != 2 || !strings.Contains(page, `<rect x="400" y="38" width="270"`) || strings.Contains(page, "NaN") {
		t.Errorf("the chart is wrong: %s", page)
	}
}

func TestRedactorHidesSecretsAndURLPasswords(t *testing.T) {
	got := report.Redactor([]string{"", "abc", "abcdef"})("abcdef, abc and amqp://u:p@ss@host/v")
	if want := "[redacted], [redacted] and amqp://u:[redacted]@host/v"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
