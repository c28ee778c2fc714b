//go:build rehearsal

package upgrade

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/upgrade/mend"
	"example.com/warren/integration/internal/upgrade/report"
)

// These take minutes, and the first needs Docker: make test-rehearsal runs them.

func TestRehearsalOfThreeNodesAcrossTwoHops(t *testing.T) {
	outcome := rehearse(t, Request{From: "3.13.7", To: "4.3.6", Nodes: 3, Definitions: "testdata/depot.json"}, Options{})

	expect(t, outcome,
		"blocker policy depot/two-copies: left with one replica",
		"blocker policy depot/two-copies: no longer imports",
		"blocker cluster: while any policy asks for mirroring with policy depot/two-copies",
		"blocker queue depot/labels: silently omits",
		"blocker queue depot/labels: declare it refused for x-queue-master-locator",
		"blocker queue depot/dashboard: transient and non-exclusive",
		"warning queue depot/labels: corrected declaration is refused too",
		"warning queue depot/parcels: dead-letter-exchange",
		"warning queue depot/billing: given up after 21 deliveries",
		"warning queue depot/texts: nack no longer counts",
		"warning shovel depot/from-hub: never started",
		"warning clients: 17 MiB", "warning clients: frame_max", "warning clients: Global prefetch",
		"note file "+mend.File+": import whole",
	)
	if slices.ContainsFunc(outcome.Findings, func(f report.Finding) bool { return f.Subject == "queue depot/archive" }) {
		t.Error("there is a finding about a queue that nothing is wrong with")
	}
	if len(outcome.Path) != 3 || !strings.HasPrefix(outcome.Path[1], "4.2.") || len(outcome.Restarts) != 6 {
		t.Errorf("went by %v with %d restarts", outcome.Path, len(outcome.Restarts))
	}
	expectNothingLost(t, outcome, report.Seeded{Queues: 5, Messages: 15})
	expectSecretsOnlyInCorrected(t, outcome, "not-a-real-password", "hub-password")
}

func TestRehearsalOfACleanExportIsSafe(t *testing.T) {
	outcome := rehearse(t, Request{From: "4.1.3", To: "4.2.5", Nodes: 1, Definitions: "testdata/clean.json"}, Options{})

	if outcome.Verdict != report.Safe {
		t.Errorf("the verdict is %s", outcome.Verdict)
	}
	expectNothingLost(t, outcome, report.Seeded{Queues: 4, Messages: 12})
}

func TestRehearsalKeepsACommandThatNeedsEmptyQueuesAsAGate(t *testing.T) {
	needsEmpty := func(_ context.Context, phase Phase, url string) error {
		return use(url, func(c *direct.Conn) error {
			if queue, _, err := c.Queue("smoke-test"); err != nil || queue.Messages > 0 || phase == After {
				return errors.Join(err, errors.New("not as expected"))
			}
			return nil
		})
	}
	outcome := rehearse(t, Request{From: "4.1.3", To: "4.2.5", Nodes: 1, Definitions: "testdata/clean.json"}, Options{Check: needsEmpty})

	expect(t, outcome, "warning your command: were left empty", "blocker your command: after the roll")
}
