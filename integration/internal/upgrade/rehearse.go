package upgrade

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/upgrade/brokerconf"
	"example.com/warren/integration/internal/upgrade/definitions"
	"example.com/warren/integration/internal/upgrade/mend"
	"example.com/warren/integration/internal/upgrade/probe"
	"example.com/warren/integration/internal/upgrade/report"
	"example.com/warren/integration/internal/upgrade/site"
	"example.com/warren/integration/internal/upgrade/survey"
)

// Options say how to run a rehearsal.
type Options struct {
	// Traffic is what runs during the roll. The rehearsal fills in its URL.
	Traffic traffic.Config
	// Check, if there is one, is the user's own test.
	Check Check
	// Progress gets a line before each step.
	Progress io.Writer
}

// Outcome is all that a rehearsal produced.
type Outcome struct {
	*report.Report
	corrected []byte
}

// rehearsal is the state of one run.
type rehearsal struct {
	Plan
	Options
	report  *report.Report
	cluster *site.Site // the old version, and later the same nodes upgraded

	refusedSettings brokerconf.Conf
	probed          probe.Results
	surveys         survey.Comparison
	changes         mend.Changes
	checkPassed     bool // before the upgrade
}

var unfinished = report.Finding{
	Severity: report.Blocker,
	Summary:  "The rehearsal could not finish, so it does not show that the upgrade is safe",
	Fix:      "Mend the cause and rehearse again.",
}

// Rehearse runs the rehearsal and removes every broker that it started. An error means that it
// could not finish; the outcome then holds what it had found, and its verdict is unsafe.
func (p *Plan) Rehearse(ctx context.Context, options Options) (Outcome, error) {
	r := &rehearsal{Plan: *p, Options: options, report: report.New(p.path, p.request.Nodes)}
	r.report.Unknowns = p.unknowns(options.Check != nil)
	r.report.Add(p.findings...)

	err := r.run(ctx)
	if err != nil {
		if ctx.Err() != nil {
			err = fmt.Errorf("interrupted: %w", context.Cause(ctx))
		}
		err = errors.New(p.redact(err.Error()))
		r.report.Add(unfinished.About("rehearsal", err.Error()))
	}
	outcome := Outcome{Report: r.report}
	if r.changes != nil {
		r.report.Add(r.surveys.Findings()...)
		r.report.Steps = r.steps()
		if p.request.Definitions != "" {
			outcome.corrected = r.changes.Apply(p.original).JSON()
		}
	}
	for i, f := range r.report.Findings {
		r.report.Findings[i].Evidence = p.redact(f.Evidence)
	}
	r.report.Conclude()
	return outcome, err
}

func (r *rehearsal) run(ctx context.Context) (err error) {
	if err := site.Fetch(ctx, r.path, r.Progress); err != nil {
		return err
	}
	if err := r.startOld(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.cluster.Close()) }()
	for _, step := range []func(context.Context) error{r.studyOld, r.studyTarget, r.prove, r.upgradeInPlace} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *rehearsal) studyOld(ctx context.Context) (err error) {
	if r.probed, r.surveys.Before, err = r.study(ctx, r.cluster); err != nil {
		return err
	}
	r.setAsidePluginPolicies()
	r.surveys.Set = r.set
	return nil
}

// study probes a broker while it is still empty, and then surveys the user's definitions on it.
func (r *rehearsal) study(ctx context.Context, s *site.Site) (probe.Results, *survey.Survey, error) {
	r.say("probing %s", s.Version())
	probed, err := probe.Run(ctx, s)
	if err != nil {
		return probed, nil, err
	}
	r.say("importing %s into %s", report.Count(len(r.set.Objects), "object"), s.Version())
	surveyed, err := survey.Load(ctx, s, r.set)
	if err != nil {
		return probed, nil, err
	}
	return probed, surveyed, r.exercise(ctx, s, surveyed)
}

func (r *rehearsal) exercise(ctx context.Context, s *site.Site, surveyed *survey.Survey) error {
	r.say("redeclaring, and following messages through the exchanges, on %s", s.Version())
	return surveyed.Exercise(ctx, s, r.set)
}

func (r *rehearsal) studyTarget(ctx context.Context) error {
	r.say("starting a fresh RabbitMQ %s", r.request.To)
	return r.withTarget(ctx, func(target *site.Site) error {
		if err := errors.Join(r.compareFlags(ctx, target), r.comparePlugins(ctx, target)); err != nil {
			return err
		}
		probed, fresh, err := r.study(ctx, target)
		if err != nil {
			return err
		}
		r.surveys.Fresh = fresh
		r.compareProbes(probed)
		if r.changes, err = mend.Plan(ctx, target, r.set, r.surveys.Before, fresh); err != nil {
			return err
		}
		r.surveys.Refused = map[definitions.ID][]string{}
		for id, change := range r.changes {
			r.surveys.Refused[id] = change.Refused
		}
		return nil
	})
}

func (r *rehearsal) compareProbes(onTarget probe.Results) {
	var objects []survey.Live
	for _, o := range r.set.Objects {
		if r.surveys.Before.Accepts(o) {
			objects = append(objects, r.surveys.Before.Live(o))
		}
	}
	rows, findings := probe.Compare(r.probed, onTarget, objects)
	r.report.Probes = rows
	r.report.Add(findings...)
}

// prove imports the corrected definitions into another empty target, unless they are the ones already imported.
func (r *rehearsal) prove(ctx context.Context) error {
	if r.request.Definitions == "" {
		return nil
	}
	if len(r.changes) == 0 {
		r.report.Add(r.changes.Prove(r.set, r.surveys.Before, r.surveys.Fresh)...)
		return nil
	}
	r.say("importing the corrected definitions into another fresh %s", r.surveys.Fresh.Version)
	return r.withTarget(ctx, func(target *site.Site) error {
		proof, err := survey.Load(ctx, target, r.changes.Apply(r.set))
		if err == nil {
			r.report.Add(r.changes.Prove(r.set, r.surveys.Before, proof)...)
		}
		return err
	})
}

func (r *rehearsal) say(format string, args ...any) {
	elapsed := int(time.Since(r.report.Started).Seconds())
	fmt.Fprintf(r.Progress, "%2d:%02d  %s\n", elapsed/60, elapsed%60, fmt.Sprintf(format, args...))
}
