// Package report holds what a rehearsal found, decides the verdict, and writes it
// for a terminal and as JSON, Markdown, HTML and JUnit.
package report

import (
	"cmp"
	"slices"
	"time"
)

// Severity says how much a finding matters.
type Severity string

// The severities, worst first.
const (
	Blocker Severity = "blocker" // something is lost or stops working
	Warning Severity = "warning" // something may, or could not be rehearsed
	Note    Severity = "note"    // worth knowing; does not affect the verdict
)

var severities = []Severity{Blocker, Warning, Note}

// Verdict is the answer to "is this upgrade safe?".
type Verdict string

// The verdicts: no warning, no blocker, and at least one blocker.
const (
	Safe   Verdict = "safe"
	Review Verdict = "review"
	Unsafe Verdict = "unsafe"
)

// Finding is one thing that the upgrade does to one subject, such as "queue shop/orders".
// Findings with the same summary and fix are shown as one group, so whatever is
// particular to the subject belongs in Evidence.
type Finding struct {
	Severity Severity `json:"severity"`
	Subject  string   `json:"subject"`
	Summary  string   `json:"summary"`
	Evidence string   `json:"evidence"`
	Fix      string   `json:"fix"`
}

// About returns a copy of f for one subject.
func (f Finding) About(subject, evidence string) Finding {
	f.Subject, f.Evidence = subject, evidence
	return f
}

// Traffic is what became of one pattern's messages during the roll, counted by id.
type Traffic struct {
	Confirmed    int   `json:"confirmed"`
	Handled      int   `json:"handled"`
	Failed       int   `json:"failed"` // the sender was told, so they are not lost
	Lost         int   `json:"lost"`
	Duplicates   int   `json:"duplicates"`
	LongestGapMS int64 `json:"longest_gap_ms"`
	// PerSecond counts the messages handled in each second since the traffic began.
	PerSecond []int `json:"per_second"`
}

// Restart is the time for which a node was out of service, counted from when the traffic began.
type Restart struct {
	Node    int    `json:"node"`
	Version string `json:"version"`
	FromMS  int64  `json:"from_ms"`
	ToMS    int64  `json:"to_ms"`
}

// Seeded counts the messages that waited in the user's own queues during the roll.
type Seeded struct {
	Queues   int `json:"queues"`
	Messages int `json:"messages"`
	Lost     int `json:"lost"`
}

// Probe is what one experiment showed on the old version and on the target.
type Probe struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
	// Affects lists the user's objects that a difference bears on.
	Affects []string `json:"affects,omitempty"`
}

// Step is one step of the real upgrade, with its shell commands, if any.
type Step struct {
	Text     string   `json:"text"`
	Commands []string `json:"commands,omitempty"`
}

// Report is the outcome of one rehearsal.
type Report struct {
	Verdict    Verdict            `json:"verdict"`
	Path       []string           `json:"path"`
	Nodes      int                `json:"nodes"`
	Started    time.Time          `json:"started"`
	DurationMS int64              `json:"duration_ms"`
	Unknowns   []string           `json:"unknowns"`
	Findings   []Finding          `json:"findings"`
	Traffic    map[string]Traffic `json:"traffic"`
	Restarts   []Restart          `json:"restarts"`
	Seeded     Seeded             `json:"seeded"`
	Probes     []Probe            `json:"probes"`
	Steps      []Step             `json:"steps"`
}

// New returns an empty report, whose lists are written to JSON as [] and not as null.
func New(path []string, nodes int) *Report {
	return &Report{
		Path: slices.Clone(path), Nodes: nodes, Started: time.Now().UTC(),
		Unknowns: []string{}, Findings: []Finding{}, Traffic: map[string]Traffic{},
		Restarts: []Restart{}, Probes: []Probe{}, Steps: []Step{},
	}
}

// Add records findings.
func (r *Report) Add(findings ...Finding) { r.Findings = append(r.Findings, findings...) }

// Conclude puts the findings in order, worst first, and sets the verdict from the worst.
func (r *Report) Conclude() {
	slices.SortFunc(r.Findings, func(a, b Finding) int {
		return cmp.Or(
			cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity)),
			cmp.Compare(a.Summary, b.Summary), cmp.Compare(a.Fix, b.Fix),
			cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Evidence, b.Evidence))
	})
	r.Findings = slices.Compact(r.Findings)
	r.DurationMS = time.Since(r.Started).Milliseconds()
	switch {
	case r.count(Blocker) > 0:
		r.Verdict = Unsafe
	case r.count(Warning) > 0:
		r.Verdict = Review
	default:
		r.Verdict = Safe
	}
}

func (r *Report) count(severity Severity) (n int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			n++
		}
	}
	return n
}
