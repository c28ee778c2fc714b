package upgrade

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/wait"
)

const trafficVHost = "warren-rehearsal-traffic"

const (
	// steady is how long the traffic runs undisturbed at each end, so that the timeline shows what normal is.
	steady = 3 * time.Second
	// longestStall is how long the traffic may take to flow again after a node is back.
	longestStall = 3 * time.Minute
	// longestStep bounds each command and restart. Recovering thousands of queues takes minutes.
	longestStep = 20 * time.Minute
)

var (
	trafficLost = report.Finding{
		Severity: report.Blocker,
		Summary:  "Confirmed messages were lost during the roll",
		Fix:      "Do not upgrade in place. Move to a new cluster, and let the old one empty.",
	}
	trafficFaulted = report.Finding{
		Severity: report.Blocker,
		Summary:  "The patterns did not all keep their promises during the roll",
		Fix:      "Run warren check on each version of the path, to see whether the version or the roll is to blame.",
	}
	trafficFailed = report.Finding{
		Severity: report.Note,
		Summary:  "Some senders were told of a failure or an unknown outcome while a node restarted",
		Fix:      "Make sure that your callers retry what is safe to repeat.",
	}
)

// stuckError is the cluster's failing a step of the procedure, which is a result and no fault of the harness.
type stuckError struct{ error }

// roll is one rolling upgrade under traffic.
type roll struct {
	*rehearsal
	traffic *traffic.Traffic
	began   time.Time
}

func (r *rehearsal) rollUnderTraffic(ctx context.Context) error {
	r.say("starting the four patterns")
	if err := r.cluster.AddVHost(ctx, trafficVHost); err != nil {
		return fmt.Errorf("making a vhost for the traffic: %w", err)
	}
	config := r.Traffic
	config.URL = strings.Join(r.cluster.URLs(trafficVHost), ",")
	starting, cancel := context.WithTimeout(ctx, longestStall)
	defer cancel()
	running, err := traffic.Start(starting, config)
	if err != nil {
		return err
	}
	defer running.Close()
	return roll{r, running, running.Timelines()[traffic.WorkQueue].Start}.run(ctx)
}

func (r roll) run(ctx context.Context) error {
	if err := wait.Sleep(ctx, steady); err != nil {
		return err
	}
	r.cluster.Drop(r.refusedSettings)
	if err := r.command(ctx, 0, site.EnableFlags); err != nil {
		return err
	}
	for stop := 1; stop < len(r.path); stop++ {
		if err := r.hop(ctx, stop); err != nil {
			return err
		}
	}
	if err := wait.Sleep(ctx, steady); err != nil {
		return err
	}
	r.say("waiting for the last messages")
	settling, cancel := context.WithTimeout(ctx, longestStep)
	defer cancel()
	err := r.traffic.Settle(settling)
	if ctx.Err() == nil {
		r.account(err)
	}
	return ctx.Err()
}

// hop brings every node to the version at the given stop of the path.
func (r roll) hop(ctx context.Context, stop int) error {
	for node := range r.request.Nodes {
		if err := r.restart(ctx, node, stop); err != nil {
			return err
		}
		if node == 0 {
			r.check(ctx, During)
		}
	}
	r.say("enabling the feature flags of %s", r.report.Path[stop])
	for _, command := range site.AfterHop(r.request.Nodes) {
		if err := r.command(ctx, 0, command); err != nil {
			return err
		}
	}
	return r.awaitFlow(ctx)
}

func (r roll) restart(ctx context.Context, node, stop int) error {
	r.say("upgrading node %d of %d to %s", node+1, r.request.Nodes, r.report.Path[stop])
	var out time.Duration
	for _, command := range site.BeforeStop(r.report.Path[stop-1], r.request.Nodes) {
		out = time.Since(r.began) // the last command is the one that takes the node out of service
		if err := r.command(ctx, node, command); err != nil {
			return err
		}
	}
	starting, cancel := context.WithTimeout(ctx, longestStep)
	defer cancel()
	version, err := r.cluster.Upgrade(starting, node, r.path[stop])
	if r.mirroringStops(err) {
		if err := r.endMirroring(starting, stop, err); err != nil {
			return stuckError{err}
		}
		version, err = r.cluster.Upgrade(starting, node, r.path[stop])
	}
	if _, refused := errors.AsType[*brokertest.BootError](err); refused {
		return stuckError{err}
	}
	if err != nil {
		return err
	}
	r.report.Path[stop] = version
	r.report.Restarts = append(r.report.Restarts, report.Restart{
		Node: node + 1, Version: version, FromMS: out.Milliseconds(), ToMS: time.Since(r.began).Milliseconds(),
	})
	return r.awaitFlow(ctx)
}

func (r roll) command(ctx context.Context, node int, command site.Command) error {
	ctx, cancel := context.WithTimeout(ctx, longestStep)
	defer cancel()
	if err := r.cluster.Run(ctx, node, command); err != nil {
		return stuckError{err}
	}
	return nil
}

func (r roll) awaitFlow(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, longestStall)
	defer cancel()
	if err := r.traffic.AwaitFlow(ctx); err != nil {
		return stuckError{err}
	}
	return nil
}

// account enters the settled traffic in the report. trouble is what settling it returned.
func (r roll) account(trouble error) {
	timelines := r.traffic.Timelines()
	for pattern, tally := range r.traffic.Tallies() {
		r.report.Traffic[string(pattern)] = report.Traffic{
			Confirmed: tally.Confirmed, Handled: tally.Handled, Failed: tally.Failed, Lost: tally.Lost,
			Duplicates: tally.Duplicates, LongestGapMS: tally.LongestGapMS, PerSecond: timelines[pattern].PerSecond,
		}
		subject := "traffic " + string(pattern)
		if tally.Lost > 0 {
			r.report.Add(trafficLost.About(subject, fmt.Sprintf("%d of %d confirmed messages never arrived", tally.Lost, tally.Confirmed)))
		}
		if tally.Parked > 0 {
			r.report.Add(trafficFaulted.About(subject, report.Count(tally.Parked, "good message")+" ended in a parked queue"))
		}
		if tally.Failed > 0 {
			r.report.Add(trafficFailed.About(subject, fmt.Sprintf("%d, beside %d that succeeded", tally.Failed, tally.Confirmed)))
		}
	}
	for _, fault := range besideLosses(trouble) {
		r.report.Add(trafficFaulted.About("traffic", fault.Error()))
	}
}

// besideLosses splits a joined error, and leaves out the losses, which have a finding of their own.
func besideLosses(err error) (faults []error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			faults = append(faults, besideLosses(part)...)
		}
	} else if _, loss := errors.AsType[*ledger.LossError](err); err != nil && !loss {
		faults = append(faults, err)
	}
	return faults
}
