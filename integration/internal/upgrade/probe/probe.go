// Package probe runs the same small experiments on two versions of RabbitMQ, and ties each
// difference to the user's objects. To add one, write its function and list it in catalog.go.
package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/upgrade/survey"
)

// probe is one experiment, and what to make of it when two versions answer differently.
type probe struct {
	name string
	// run says what the broker did. If it returns accepted with the broker's refusal, the outcome is refused.
	// Any other error, such as a refusal of its set-up, makes it inconclusive.
	run func(context.Context, *lab) (string, error)
	// affects picks the user's objects that a difference bears on. Without it, the subject is every client.
	affects func(survey.Live) bool
	// means explains a difference, given the target's outcome. A probe has none if the survey
	// tries the same thing on the user's own objects, and so has better evidence.
	means func(after string, o survey.Live) report.Finding
}

// Outcome is what one probe saw, or why it saw nothing.
type Outcome struct {
	Text string
	Err  error
}

// Results are the outcomes of all the probes on one version, in the catalog's order.
type Results struct {
	Version  string
	Outcomes []Outcome
}

const (
	atOnce  = 4
	longest = 3 * time.Minute
	refused = "refused"
)

// Run runs every probe, in a vhost that it removes afterwards.
func Run(ctx context.Context, s *site.Site) (Results, error) {
	const vhost = "warren-rehearsal-probes"
	if err := s.AddVHost(ctx, vhost); err != nil {
		return Results{}, fmt.Errorf("making a vhost for the probes: %w", err)
	}
	results := Results{s.Version(), make([]Outcome, len(catalog))}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, p := range catalog {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, longest)
			defer cancel()
			l := &lab{site: s, session: s.Session(ctx), vhost: vhost, name: "probe-" + strconv.Itoa(i)}
			defer l.session.Close()
			text, err := p.run(ctx, l)
			if _, is := site.Refused(err); is && text == accepted {
				text, err = refused, nil
			} else if err != nil {
				text = ""
			}
			results.Outcomes[i] = Outcome{text, err}
			return nil
		})
	}
	return results, errors.Join(group.Wait(), s.DeleteVHost(ctx, vhost))
}

var (
	inconclusive = report.Finding{
		Severity: report.Warning,
		Summary:  "A probe could not run, so this behaviour was not compared",
		Fix:      "Rehearse again; if it recurs, look for a limit in your settings that gets in its way.",
	}
	unusedButRefused = report.Finding{
		Severity: report.Note,
		Summary:  "The target no longer accepts something that your definitions do not use",
		Fix:      "Search your clients for it: what they declare only now and then may not be in the export.",
	}
)

// Compare returns a row for each probe, and the findings for those whose outcomes differ.
// objects are the user's, as they were on the old version.
func Compare(before, after Results, objects []survey.Live) (rows []report.Probe, findings []report.Finding) {
	for i, p := range catalog {
		was, now := before.Outcomes[i], after.Outcomes[i]
		row := report.Probe{Name: p.name, Before: cmp.Or(was.Text, "could not run"), After: cmp.Or(now.Text, "could not run")}
		evidence := fmt.Sprintf("%s: %s on %s; %s on %s", p.name, row.Before, before.Version, row.After, after.Version)
		if err := errors.Join(was.Err, now.Err); err != nil {
			findings = append(findings, inconclusive.About("probe "+p.name, err.Error()))
		} else if was.Text != now.Text {
			var found []report.Finding
			row.Affects, found = p.explain(now.Text, evidence, objects)
			findings = append(findings, found...)
		}
		rows = append(rows, row)
	}
	return rows, findings
}

func (p probe) explain(after, evidence string, objects []survey.Live) (affected []string, findings []report.Finding) {
	const clients = "clients"
	if p.affects == nil {
		return []string{clients}, []report.Finding{p.means(after, survey.Live{}).About(clients, evidence)}
	}
	for _, o := range objects {
		if !p.affects(o) {
			continue
		}
		affected = append(affected, o.ID().String())
		if p.means != nil {
			findings = append(findings, p.means(after, o).About(o.ID().String(), evidence))
		}
	}
	if len(affected) == 0 && after == refused {
		findings = append(findings, unusedButRefused.About(clients, evidence))
	}
	return affected, findings
}
