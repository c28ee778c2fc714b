package mend

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/survey"
)

// Steps returns what to do to the user's objects before the first node is upgraded, in order:
// queues are replaced before the policies that mirror them go.
func (c Changes) Steps(set definitions.Set) []report.Step {
	var toQuorum, leftOut, policyCommands []string
	redeclare := map[string][]string{}
	for _, o := range set.Objects {
		switch change, changed := c[o.ID()]; {
		case !changed:
		case o.IsPolicy():
			policyCommands = append(policyCommands, policyCommand(change, o))
		case change.LeftOut:
			leftOut = append(leftOut, o.ID().String())
		case change.Quorum:
			toQuorum = append(toQuorum, o.ID().String())
		case len(change.Refused) > 0:
			how := "without " + strings.Join(change.Refused, ", ")
			if how == "without "+survey.Transient {
				how = "as durable"
			}
			redeclare[how] = append(redeclare[how], o.ID().String())
		}
	}
	var steps []report.Step
	if len(toQuorum) > 0 {
		steps = append(steps, report.Step{Text: "Replace each mirrored queue with a quorum queue: " + report.List(toQuorum) + ". " +
			"A queue's type cannot change, so stop its publishers, let it empty, delete it, and declare it and its bindings as in " + File + ". " +
			"Its clients must then declare it with x-queue-type=quorum. Give it a dead-letter exchange, since a quorum queue may have a delivery limit."})
	}
	for _, how := range slices.Sorted(maps.Keys(redeclare)) {
		steps = append(steps, report.Step{Text: fmt.Sprintf("Have clients declare %s %s. "+
			"Where the broker then answers 406, empty it, delete it and declare it as in %s.", report.List(redeclare[how]), how, File)})
	}
	if len(leftOut) > 0 {
		steps = append(steps, report.Step{Text: "Rewrite or remove what the target does not accept and " + File + " leaves out: " + report.List(leftOut) + "."})
	}
	if len(policyCommands) > 0 {
		step := report.Step{Text: "Take the refused keys out of the policies.", Commands: policyCommands}
		if set.OneVHost() {
			step.Text += " The export did not name its vhost: check the one after -p."
		}
		steps = append(steps, step)
	}
	return steps
}

func policyCommand(change Change, policy definitions.Object) string {
	policy = change.apply(policy)
	noun, fields := "policy", policy.Table
	if policy.Kind == definitions.Parameter {
		noun, fields = "operator_policy", policy.Table.Table("value")
	}
	if change.LeftOut {
		return fmt.Sprintf("rabbitmqctl clear_%s -p %s -- %s", noun, quote(policy.VHost()), quote(policy.Name()))
	}
	priority, _ := fields.Number("priority")
	return fmt.Sprintf("rabbitmqctl set_%s -p %s --priority %d --apply-to %s -- %s %s %s", noun, quote(policy.VHost()), priority,
		quote(cmp.Or(fields.Text("apply-to"), "all")), quote(policy.Name()), quote(fields.Text("pattern")), quote(policy.Settings().String()))
}

// quote makes text one word to a POSIX shell, whatever it holds.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
