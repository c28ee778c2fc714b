package upgrade

import (
	"fmt"

	"example.com/warren/integration/internal/upgrade/mend"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
)

// steps writes the procedure for the real cluster: the corrections, and then what the rehearsal did.
func (r *rehearsal) steps() []report.Step {
	steps := []report.Step{{
		Text:     "Export the definitions and back up each node's data directory: there is no downgrade.",
		Commands: []string{"rabbitmqctl export_definitions definitions-before.json"},
	}}
	steps = append(steps, r.changes.Steps(r.original)...)
	if len(r.refusedSettings) > 0 {
		var keys []string
		for _, setting := range r.refusedSettings {
			keys = append(keys, setting.Key)
		}
		steps = append(steps, report.Step{Text: "Take " + report.List(keys) + " out of rabbitmq.conf on every node."})
	}
	steps = append(steps,
		report.Step{Text: "Deal with the other blockers and warnings, export again, and rehearse until no blocker is left."},
		step("Enable every stable feature flag.", site.EnableFlags))
	for stop, nodes := 1, r.request.Nodes; stop < len(r.path); stop++ {
		from, to := r.report.Path[stop-1], r.report.Path[stop]
		who := "On one node after another"
		if nodes == 1 {
			who = "On the node"
		}
		steps = append(steps,
			step(fmt.Sprintf("%s: run this, stop it, start %s with the same name and data, and wait until it serves.", who, to), site.BeforeStop(from, nodes)...),
			step(fmt.Sprintf("When every node runs %s:", to), site.AfterHop(nodes)...))
	}
	if r.request.Definitions != "" {
		steps = append(steps, report.Step{Text: "To move to a new cluster instead, import " + mend.File + " there, " +
			"move the consumers and then the publishers, and let the old queues empty. Shovels and upstreams in the file start as soon as it is imported."})
	}
	return steps
}

func step(text string, commands ...site.Command) report.Step {
	s := report.Step{Text: text}
	for _, command := range commands {
		s.Commands = append(s.Commands, command.String())
	}
	return s
}
