package upgrade

import (
	"context"
	"errors"

	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/survey"
)

var rollFailed = report.Finding{
	Severity: report.Blocker,
	Summary:  "The rolling upgrade stopped part-way, so lost messages could not be counted",
	Fix:      "Mend the cause and rehearse again, or move to a new cluster with the corrected definitions.",
}

// upgradeInPlace takes the old cluster along the path, and looks at what is left.
func (r *rehearsal) upgradeInPlace(ctx context.Context) error {
	seeds, err := r.seed(ctx)
	if err != nil {
		return err
	}
	err = r.rollUnderTraffic(ctx)
	if failure, stuck := errors.AsType[stuckError](err); stuck && ctx.Err() == nil {
		r.report.Add(rollFailed.About("cluster", failure.Error()))
		return nil
	}
	if err != nil {
		return err
	}
	r.say("reading back the definitions and the messages in your queues")
	upgraded, err := survey.Read(ctx, r.cluster, r.set)
	if err != nil {
		return err
	}
	if err := r.countSeeds(ctx, seeds); err != nil {
		return err
	}
	r.check(ctx, After)
	if err := r.exercise(ctx, r.cluster, upgraded); err != nil {
		return err
	}
	r.surveys.InPlace = upgraded
	findings, err := r.changes.TryInPlace(ctx, r.cluster, r.set)
	r.report.Add(findings...)
	return err
}
