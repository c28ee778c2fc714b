package mend

import (
	"cmp"
	"context"
	"fmt"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/upgrade/survey"
)

// File is the name under which the corrected definitions are saved.
const File = "corrected-definitions.json"

var (
	whole = report.Finding{
		Severity: report.Note,
		Summary:  "The corrected definitions import whole",
		Fix:      "Nothing to do. The file holds your credentials: keep it out of build artifacts.",
	}
	onlyInParts = report.Finding{
		Severity: report.Warning,
		Summary:  "The corrected definitions import only in parts",
		Fix:      "Import them with rabbitmqctl import_definitions, which has no limit on size, and check the result.",
	}
	stillRefused = report.Finding{
		Severity: report.Warning,
		Summary:  "It does not import even from the corrected definitions",
		Fix:      "Mend it by hand in " + File + ", and rehearse with that file.",
	}
	policyStillDiffers = report.Finding{
		Severity: report.Warning,
		Summary:  "The corrected definitions give it another effective policy than it had",
		Fix:      "Adjust the patterns and priorities of the policies in " + File + ".",
	}
	becomesQuorum = report.Finding{
		Severity: report.Note,
		Summary:  "A mirrored queue is a quorum queue in the corrected definitions",
		Fix:      "Replace it as the steps say, and have its clients declare x-queue-type=quorum.",
	}
	staysClassic = report.Finding{
		Severity: report.Warning,
		Summary:  "A mirrored queue cannot become a quorum queue, and stays on one node",
		Fix:      "Do without what stands in the way, or accept that the queue is down whenever its node is.",
	}
	needsRecreating = report.Finding{
		Severity: report.Warning,
		Summary:  "After an upgrade in place, the corrected declaration is refused too",
		Fix:      "The existing one remembers the old declaration: empty it and delete it when the clients change.",
	}
)

// Prove returns what the target made of the corrected definitions: proof is the survey of an
// empty target that they were imported into, and set the sanitised definitions as they were.
func (c Changes) Prove(set definitions.Set, before, proof *survey.Survey) []report.Finding {
	var findings []report.Finding
	corrected, missing := c.Apply(set), 0
	for _, o := range corrected.Objects {
		if !proof.Accepts(o) {
			missing++
			findings = append(findings, stillRefused.About(o.ID().String(), cmp.Or(proof.NotImported[o.ID()], "missing when read back")))
		}
		was, now := before.Live(o), proof.Live(o)
		brokenBefore := before.NotImported[now.PolicyID()] != ""
		if change := survey.PolicyChange(was, now, c[was.PolicyID()].Removed()); change != "" && !brokenBefore {
			findings = append(findings, policyStillDiffers.About(o.ID().String(), change))
		}
		if obstacle := c[o.ID()].StaysClassic; obstacle != "" {
			findings = append(findings, staysClassic.About(o.ID().String(), obstacle))
		} else if c[o.ID()].Quorum && proof.Live(o).Is(survey.Quorum) {
			findings = append(findings, becomesQuorum.About(o.ID().String(), "read back as one from "+proof.Version))
		}
	}
	switch {
	case missing > 0:
	case proof.InParts:
		findings = append(findings, onlyInParts.About("file "+File, proof.Version+" refused one request for all of it, and took each part"))
	default:
		evidence := fmt.Sprintf("%s imported into an empty %s in one request, and all read back (with the replacements, and without what was not rehearsed); %s",
			report.Count(len(corrected.Objects), "object"), proof.Version, report.Count(len(c), "change"))
		findings = append(findings, whole.About("file "+File, evidence))
	}
	return findings
}

// TryInPlace declares the mended queues and exchanges on the upgraded cluster, where the old ones still exist.
func (c Changes) TryInPlace(ctx context.Context, upgraded *site.Site, set definitions.Set) ([]report.Finding, error) {
	var mended []definitions.Object
	for _, o := range set.Objects {
		if change := c[o.ID()]; len(change.Refused) > 0 && !change.Quorum {
			mended = append(mended, change.apply(o))
		}
	}
	refusals, err := survey.Declare(ctx, upgraded, mended)
	var findings []report.Finding
	for id, reason := range refusals {
		findings = append(findings, needsRecreating.About(id.String(), reason))
	}
	return findings, err
}
