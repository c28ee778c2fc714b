package upgrade

import (
	"context"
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
	seedsRefused = report.Finding{
		Severity: report.Warning,
		Summary:  "Not rehearsed: the queue took no message, so none was seen to survive",
		Fix:      "Look at why the old version refuses to store messages in it.",
	}
	seedsDisturb = report.Finding{
		Severity: report.Warning,
		Summary:  "Your command fails while the queues hold other messages, so its vhost's were left empty",
		Fix:      "Rehearse once more without the command, to see whether messages in them survive.",
	}
	seedsLost = report.Finding{
		Severity: report.Blocker,
		Summary:  "Messages that were in the queue before the upgrade were not there after it",
		Fix:      "Empty the queue before upgrading, or move to a new cluster and shovel its messages across.",
	}
)

// seed puts messages in the user's queues, and runs the user's check for the first time.
//
// A check that reads, purges or deletes one of those queues would pass for a loss, and might trip over a message
// that is not its own. So the seeds are counted after it has run, and a queue that it touched gets none.
func (r *rehearsal) seed(ctx context.Context) (*survey.Seeds, error) {
	r.say("putting messages in your queues")
	spare := map[definitions.ID]string{}
	plant := func() (*survey.Seeds, error) { return r.surveys.Before.Seed(ctx, r.cluster, r.set, spare) }
	seeds, err := plant()
	if err != nil || r.Check == nil {
		return seeds, err
	}
	failure := r.runCheck(ctx, Before)
	touched, err := seeds.Collect(ctx, r.cluster)
	if err != nil {
		return nil, err
	}
	for queue := range touched {
		spare[queue] = "your command takes messages from it"
	}
	if failure != nil && len(spare) > 0 {
		if seeds, err = plant(); err != nil {
			return nil, err
		}
		if failure = r.runCheck(ctx, Before); failure != nil {
			_, err = seeds.Collect(ctx, r.cluster)
		}
	}
	if err != nil {
		return nil, err
	}
	if failure != nil && r.runCheck(ctx, Before) == nil { // now on empty queues
		r.report.Add(seedsDisturb.About("your command", failure.Error()))
		r.spareVHost(spare)
		failure = nil
	}
	r.judgeCheck(Before, failure)
	if r.surveys.Checked, err = survey.Read(ctx, r.cluster, r.set); err != nil {
		return nil, err
	}
	return plant()
}

// spareVHost adds every queue of the vhost that the user's check runs in.
func (r *rehearsal) spareVHost(spare map[definitions.ID]string) {
	vhost := r.mainVHost()
	for _, queue := range r.set.Of(definitions.Queue) {
		if queue.VHost() == vhost {
			spare[queue.ID()] = "your command needs it empty"
		}
	}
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
	for queue, reason := range seeds.Refused {
		r.report.Add(seedsRefused.About(queue.String(), reason))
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
