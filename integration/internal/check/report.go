package check

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"example.com/warren/integration/internal/junit"
)

// Status is how a scenario ended.
type Status string

// The statuses.
const (
	Passed  Status = "pass"
	Failed  Status = "fail"
	Skipped Status = "skip"  // it injects faults, and the broker is not ours
	NotRun  Status = "error" // there was no broker, or the check was interrupted
)

// Result is one scenario on one broker.
type Result struct {
	Scenario   string `json:"scenario"`
	Status     Status `json:"status"`
	DurationMS int64  `json:"duration_ms"`
	Detail     string `json:"detail,omitempty"`
}

// Broker is the results on one broker.
type Broker struct {
	// Version is what the broker announced or, if it never ran, what was asked for.
	Version string   `json:"version"`
	Error   string   `json:"error,omitempty"` // why there was no broker
	Results []Result `json:"results"`
}

// Report has the same scenarios, in the same order, for each of at least one broker.
type Report struct {
	Brokers []Broker `json:"brokers"`
}

// Count returns how many results have the given status.
func (r Report) Count(status Status) (n int) {
	for _, broker := range r.Brokers {
		for _, result := range broker.Results {
			if result.Status == status {
				n++
			}
		}
	}
	return n
}

// WriteTable writes a table of scenario by version, and below it what went wrong.
func (r Report) WriteTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "scenario")
	for _, broker := range r.Brokers {
		fmt.Fprint(table, "\t", broker.Version)
	}
	for i, result := range r.Brokers[0].Results {
		fmt.Fprint(table, "\n", result.Scenario)
		for _, broker := range r.Brokers {
			word := string(broker.Results[i].Status)
			if status := broker.Results[i].Status; status == Failed || status == NotRun {
				word = strings.ToUpper(word)
			}
			fmt.Fprint(table, "\t", word)
		}
	}
	fmt.Fprintln(table)
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "%s\n%s\n", r.troubles(), r.summary())
	return err
}

func (r Report) troubles() string {
	var text strings.Builder
	for _, broker := range r.Brokers {
		if broker.Error != "" {
			fmt.Fprintf(&text, "\nERROR on %s: %s\n", broker.Version, broker.Error)
			continue
		}
		for _, result := range broker.Results {
			// A scenario that was interrupted after it began may have something to say about what it left behind.
			if result.Status == Failed || result.Status == NotRun && result.DurationMS > 0 {
				fmt.Fprintf(&text, "\n%s on %s: %s\n  %s\n", strings.ToUpper(string(result.Status)), broker.Version, result.Scenario, result.Detail)
			}
		}
	}
	return text.String()
}

func (r Report) summary() string {
	summary := fmt.Sprintf("%d passed, %d failed", r.Count(Passed), r.Count(Failed))
	if n := r.Count(NotRun); n > 0 {
		summary += fmt.Sprintf(", %d could not run", n)
	}
	if n := r.Count(Skipped); n > 0 {
		summary += fmt.Sprintf(", %d skipped because they inject faults", n)
	}
	return summary
}

// WriteJSON writes the report as one JSON object.
func (r Report) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// WriteJUnit writes the report with a test suite for each broker.
func (r Report) WriteJUnit(out io.Writer) error {
	var suites []junit.Suite
	for _, broker := range r.Brokers {
		suite := junit.Suite{Name: "RabbitMQ " + broker.Version}
		for _, result := range broker.Results {
			c := junit.Case{Name: result.Scenario, Time: time.Duration(result.DurationMS) * time.Millisecond}
			switch result.Status {
			case Failed:
				c.Failure = result.Detail
			case NotRun:
				c.Error = result.Detail
			case Skipped:
				c.Skipped = result.Detail
			}
			suite.Cases = append(suite.Cases, c)
		}
		suites = append(suites, suite)
	}
	return junit.Write(out, suites...)
}
