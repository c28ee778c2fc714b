package survey

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
)

// AlreadyBroken is the finding for what the old version refuses too.
var AlreadyBroken = report.Finding{
	Severity: report.Note,
	Summary:  "Already broken on the old version, so not the upgrade's doing, and not compared",
	Fix:      "Mend it, or remove it from the definitions.",
}

var (
	notImported   = report.Finding{Severity: report.Blocker, Summary: "It no longer imports, and the import stops at it"}
	omitted       = report.Finding{Severity: report.Blocker, Summary: "An import reports success but silently omits it"}
	notDeclared   = report.Finding{Severity: report.Blocker, Summary: "Clients are refused when they declare it"}
	mirroringGone = report.Finding{
		Severity: report.Blocker,
		Summary:  "Mirroring is gone: each queue under the policy is left with one replica",
		Fix:      "Move these queues to quorum queues before upgrading; the corrected definitions declare them so where that is possible.",
	}
	vanished = report.Finding{
		Severity: report.Blocker,
		Summary:  "It is gone after the upgrade in place",
		Fix:      "Declare it again after the upgrade, and expect whatever it held to be lost.",
	}
	storedDifferently = report.Finding{
		Severity: report.Warning,
		Summary:  "It reads back differently",
		Fix:      "State the values that you want in the definitions, and in the clients that declare it.",
	}
	policyChanged = report.Finding{
		Severity: report.Warning,
		Summary:  "Its effective policy changes",
		Fix:      "Mend the policy first. One key that the broker or the queue's type does not support voids all of a policy, dead-lettering included.",
	}
	routedDifferently = report.Finding{
		Severity: report.Blocker,
		Summary:  "Messages reach other queues than before",
		Fix:      "Mend the bindings, and any policy that sets an alternate exchange, then rehearse again.",
	}
)

// Comparison holds the surveys of one set of definitions.
type Comparison struct {
	Set definitions.Set
	// Before is the old version; Fresh is an empty target that they were imported into.
	Before, Fresh *Survey
	// Checked is the old version once the user's command has run. It is nil if there is no command.
	Checked *Survey
	// InPlace is the upgraded cluster. It is nil if the upgrade did not get that far.
	InPlace *Survey
	// Mended holds the policies that had to be corrected for the upgrade in place to go on.
	Mended map[definitions.ID]bool
	// Refused lists, for an object that the target turns down, the settings that are to blame.
	Refused map[definitions.ID][]string
}

// after is a survey of the target, and the words that say which.
type after struct {
	*Survey
	where string
}

func (c Comparison) afters() []after {
	afters := []after{{c.Fresh, "imported into a fresh " + c.Fresh.Version}}
	if c.InPlace != nil {
		afters = append(afters, after{c.InPlace, "upgraded in place to " + c.InPlace.Version})
	}
	return afters
}

// Findings returns every difference between the old version and the target.
func (c Comparison) Findings() []report.Finding {
	var findings []report.Finding
	mirrors := c.mirrors()
	for _, o := range c.Set.Objects {
		if !c.Before.Accepts(o) {
			reason := cmp.Or(c.Before.NotImported[o.ID()], c.Before.NotDeclared[o.ID()], "an import omits it")
			findings = append(findings, AlreadyBroken.About(o.ID().String(), c.Before.Version+": "+reason))
			continue
		}
		for _, check := range []func(definitions.Object) (report.Finding, string){
			c.imports, c.declares, mirrors, c.survives, c.readsBack, c.keepsPolicy,
		} {
			if kind, evidence := check(o); evidence != "" {
				findings = append(findings, kind.About(o.ID().String(), evidence))
			}
		}
	}
	return append(findings, c.routing()...)
}

// Each check returns a kind of finding and its evidence, which is empty if all is well.

func (c Comparison) imports(o definitions.Object) (report.Finding, string) {
	_, vhostExists := c.Fresh.stored[definitions.ID{Kind: definitions.VHost, Name: o.VHost()}]
	switch reason := c.Fresh.NotImported[o.ID()]; {
	case c.Fresh.lacksAnEnd(o), o.VHost() != "" && !vhostExists:
	case reason != "":
		return c.withFix(notImported, o), c.blame(o) + c.Fresh.Version + " answers: " + reason
	case !c.Fresh.Holds(o) && !c.Before.mayExpire(o):
		return c.withFix(omitted, o), c.blame(o) + "it is missing when " + c.Fresh.Version + " is read back"
	}
	return report.Finding{}, ""
}

func (c Comparison) declares(o definitions.Object) (report.Finding, string) {
	evidence := c.onTarget(func(v *Survey) string { return v.NotDeclared[o.ID()] })
	if evidence == "" {
		return report.Finding{}, ""
	}
	return c.withFix(notDeclared, o), c.blame(o) + evidence
}

func (c Comparison) mirrors() func(definitions.Object) (report.Finding, string) {
	inVHost, underPolicy := map[string][]string{}, map[definitions.ID][]string{}
	for _, queue := range c.Set.Of(definitions.Queue) {
		if live := c.Before.Live(queue); live.Mirrored() {
			inVHost[queue.VHost()] = append(inVHost[queue.VHost()], queue.Name())
			underPolicy[live.PolicyID()] = append(underPolicy[live.PolicyID()], queue.Name())
		}
	}
	return func(o definitions.Object) (report.Finding, string) {
		queues := underPolicy[o.ID()]
		if o.Kind != definitions.Policy { // the broker does not say which operator policy matches
			queues = inVHost[o.VHost()]
		}
		if len(queues) == 0 || !slices.Contains(c.Refused[o.ID()], "ha-mode") {
			return report.Finding{}, ""
		}
		return mirroringGone, fmt.Sprintf("on %s it mirrors %s; %s does not know ha-mode", c.Before.Version, report.List(queues), c.Fresh.Version)
	}
}

// survives excuses what any restart would remove, and what the rehearsal or the user's command did.
func (c Comparison) survives(o definitions.Object) (report.Finding, string) {
	transient := o.Has("durable") && !o.Flag("durable") || o.Kind == definitions.Exchange && o.Flag("auto_delete")
	removed := c.Mended[o.ID()] || c.Checked != nil && !c.Checked.Holds(o)
	if c.InPlace == nil || c.InPlace.Holds(o) || transient || removed || c.Before.mayExpire(o) || c.InPlace.lacksAnEnd(o) {
		return report.Finding{}, ""
	}
	return vanished, "missing when " + c.InPlace.Version + " is read back"
}

func (c Comparison) readsBack(o definitions.Object) (report.Finding, string) {
	was, known := c.Before.meaning(o)
	return storedDifferently, c.onTarget(func(v *Survey) string {
		if now, stored := v.meaning(o); known && stored && !c.Mended[o.ID()] {
			return difference(was, now)
		}
		return ""
	})
}

func (c Comparison) keepsPolicy(o definitions.Object) (report.Finding, string) {
	return policyChanged, c.onTarget(func(v *Survey) string { return PolicyChange(c.Before.Live(o), v.Live(o), nil) })
}

// onTarget describes both surveys of the target, once if they agree.
func (c Comparison) onTarget(describe func(*Survey) string) string {
	var parts, texts []string
	for _, target := range c.afters() {
		if text := describe(target.Survey); slices.Contains(texts, text) {
			return "on " + target.Version + ", fresh or upgraded in place: " + text
		} else if text != "" {
			parts, texts = append(parts, target.where+": "+text), append(texts, text)
		}
	}
	return strings.Join(parts, "; ")
}

func (c Comparison) blame(o definitions.Object) string {
	switch keys := strings.Join(c.Refused[o.ID()], ", "); keys {
	case "":
		return ""
	case Transient:
		return "refused for being transient and non-exclusive; "
	default:
		return "refused for " + keys + "; "
	}
}

// Transient stands in a list of refused settings for a queue's not being durable.
const Transient = "durable=false"

func (c Comparison) withFix(f report.Finding, o definitions.Object) report.Finding {
	keys := strings.Join(c.Refused[o.ID()], ", ")
	switch {
	case keys == "":
		f.Fix = "Rewrite or remove it. The corrected definitions leave it out."
	case keys == Transient:
		f.Fix = "Declare it durable, with x-expires if it should go away, or exclusive. From 4.3 on the rehearsal denies transient non-exclusive queues, " +
			"as RabbitMQ's own builds do; deprecated_features.permit.transient_nonexcl_queues = true in rabbitmq.conf postpones that."
	case o.IsPolicy():
		f.Fix = "Remove " + keys + " from the policy, as the corrected definitions do."
	default:
		f.Fix = "Remove " + keys + " wherever clients declare it, as the corrected definitions do."
	}
	return f
}

// lacksAnEnd reports whether the object is a binding whose queue or exchange was missing, which is a finding of its own.
func (v *Survey) lacksAnEnd(o definitions.Object) bool {
	if o.Kind != definitions.Binding {
		return false
	}
	source, destination := o.Ends()
	return slices.ContainsFunc([]definitions.ID{source, destination}, func(end definitions.ID) bool {
		return !v.Holds(definitions.Object{Kind: end.Kind, Table: definitions.Table{"vhost": end.VHost, "name": end.Name}})
	})
}
