package upgrade

import (
	"context"
	"errors"
	"fmt"

	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/survey"
)

var (
	notSeeded = report.Finding{
		Severity: report.Note,
		Summary:  "No message was left in the queue to see whether it survives",
		Fix:      "Nothing to do, unless you count on it to hold messages through a restart.",
	}
	seedsLost = report.Finding{
		Severity: report.Blocker,
		Summary:  "Messages that were in the queue before the upgrade were not there after it",
		Fix:      "Empty the queue before upgrading, or move to a new cluster and shovel its messages across.",
	}
	rollFailed = report.Finding{
		Severity: report.Blocker,
		Summary:  "The rolling upgrade stopped part-way, so lost messages could not be counted",
		Fix:      "Mend the cause and rehearse again, or move to a new cluster with the corrected definitions.",
	}
)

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

// seed puts messages in the user's queues, and runs the user's check for the first time.
//
// A check that reads or purges one of those queues would pass for a loss, and might trip over a message
// that is not its own. So the seeds are counted after it has run, and a queue that it touched gets none.
func (r *rehearsal) seed(ctx context.Context) (*survey.Seeds, error) {
	r.say("putting messages in your queues")
	seeds, err := r.surveys.Before.Seed(ctx, r.cluster, r.set, nil)
	if err != nil || r.Check == nil {
		return seeds, err
	}
	failure := r.runCheck(ctx, Before)
	touched, err := seeds.Collect(ctx, r.cluster)
	if err != nil {
		return nil, err
	}
	spare := map[definitions.ID]string{}
	for queue := range touched {
		spare[queue] = "your command takes messages from it"
	}
	if seeds, err = r.surveys.Before.Seed(ctx, r.cluster, r.set, spare); err != nil {
		return nil, err
	}
	if failure != nil && len(spare) > 0 {
		failure = r.runCheck(ctx, Before)
	}
	r.judgeCheck(Before, failure)
	return seeds, nil
}

func (r *rehearsal) countSeeds(ctx context.Context, seeds *survey.Seeds) error {
	losses, err := seeds.Collect(ctx, r.cluster)
	if err != nil {
		return err
	}
	r.report.Seeded.Queues, r.report.Seeded.Messages = seeds.Count()
	for queue, reason := range seeds.Skipped {
		r.report.Add(notSeeded.About(queue.String(), reason))
	}
	for queue, loss := range losses {
		r.report.Seeded.Lost += loss.Missing
		evidence := fmt.Sprintf("%d of %d confirmed messages are missing on %s", loss.Missing, loss.Of, r.cluster.Version())
		if loss.Refusal != "" {
			evidence += ": " + loss.Refusal
		}
		r.report.Add(seedsLost.About(queue.String(), evidence))
	}
	return nil
}
