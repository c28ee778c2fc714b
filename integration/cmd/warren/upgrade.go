package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/upgrade"
	"example.com/warren/integration/internal/upgrade/report"
)

// rehearsalRate is enough messages a second to have some in flight at every restart, and leaves the cores to the brokers.
const rehearsalRate = 50

type upgradeCommand struct {
	From         string   `required:"" placeholder:"VERSION" help:"The version that you run: a release (3.13.7) or a series (3.13)."`
	To           string   `required:"" placeholder:"VERSION" help:"The version to move to. The stops on the way are planned for you."`
	Nodes        int      `default:"1" help:"The size of the cluster: 1 or 3."`
	Definitions  string   `placeholder:"FILE" help:"Your definitions, from rabbitmqctl export_definitions, rabbitmqadmin or the management UI."`
	Config       string   `placeholder:"FILE" help:"Your rabbitmq.conf."`
	Plugins      string   `placeholder:"FILE" help:"Your enabled_plugins."`
	FeatureFlags string   `placeholder:"FILE" help:"The output of rabbitmqctl list_feature_flags."`
	Out          string   `default:"warren-report" placeholder:"DIR" help:"Where the reports and the corrected definitions go (default: ${default})."`
	Strict       bool     `help:"Exit 1 for the verdict review too."`
	Command      []string `arg:"" optional:"" help:"After --: your own test, run before, during and after the roll with AMQP_URL set."`
}

// Help is the text that follows the summary in warren upgrade --help.
func (upgradeCommand) Help() string {
	return "It runs on throwaway brokers, and never touches a host or path that your files name.\n\n" +
		"Exit status: 0 for safe or review, 1 for unsafe, 2 for wrong usage, 3 if the rehearsal could not run."
}

func (c upgradeCommand) Run(ctx context.Context) error {
	plan, options, err := c.prepare()
	if err != nil {
		return withStatus(exitUsage, err)
	}
	if options.Traffic.Programs, err = program.Installed(); err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	outcome, err := plan.Rehearse(ctx, options)
	if err := errors.Join(err, outcome.Save(c.Out, c.Strict)); err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	fmt.Println()
	if err := outcome.Print(os.Stdout); err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	fmt.Printf("\nThe full report, with the steps for this cluster: %s\n", filepath.Join(c.Out, "report.html"))
	if outcome.Verdict == report.Unsafe || outcome.Verdict == report.Review && c.Strict {
		return fmt.Errorf("the verdict is %s", outcome.Verdict)
	}
	return nil
}

// prepare checks everything that the user gave, so that no mistake shows only after minutes of rehearsing.
func (c upgradeCommand) prepare() (*upgrade.Plan, upgrade.Options, error) {
	options := upgrade.Options{Traffic: traffic.Config{Rates: traffic.Each(rehearsalRate)}, Progress: os.Stderr}
	plan, err := upgrade.Prepare(upgrade.Request{
		From: c.From, To: c.To, Nodes: c.Nodes,
		Definitions: c.Definitions, Config: c.Config, Plugins: c.Plugins, FeatureFlags: c.FeatureFlags,
	})
	if err == nil && len(c.Command) > 0 {
		options.Check, err = upgrade.Command(c.Command)
	}
	if err != nil {
		return nil, options, err
	}
	if err := upgrade.Clear(c.Out); err != nil {
		return nil, options, fmt.Errorf("--out: %w", err)
	}
	return plan, options, nil
}
