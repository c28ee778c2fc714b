package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/warren/integration/internal/check"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/scenario"
	"example.com/warren/shared/rabbit"
)

type checkCommand struct {
	Version []brokerVersion `placeholder:"V" help:"Check a throwaway broker of each of these versions, exact (4.2.5) or a series (4.2)."`
	More    []brokerVersion `arg:"" optional:"" name:"V" help:"Further versions, after --version."`
	URL     string          `name:"url" placeholder:"URL" help:"Check an existing broker instead, with no faults and leaving nothing behind."`
	Only    string          `placeholder:"TEXT" help:"Run only the scenarios whose names contain this text."`
	JSON    string          `name:"json" placeholder:"FILE" help:"Also write the results as JSON."`
	JUnit   string          `name:"junit" placeholder:"FILE" help:"Also write the results as JUnit XML."`
}

// Validate is called by kong.
func (c *checkCommand) Validate() error {
	if (len(c.Version) == 0) == (c.URL == "") || len(c.Version) == 0 && len(c.More) > 0 {
		return errors.New("give either --version V... or --url URL")
	}
	if err := (rabbit.Config{URL: c.URL}).Validate(); err != nil {
		return fmt.Errorf("--url has the form of %w", err)
	}
	if len(c.scenarios()) == 0 {
		return fmt.Errorf("no scenario has %q in its name; try work-queue, pubsub, rpc, scheduler or input", c.Only)
	}
	return nil
}

func (c *checkCommand) scenarios() []scenario.Scenario {
	return slices.DeleteFunc(scenario.All(), func(s scenario.Scenario) bool { return !strings.Contains(s.Name, c.Only) })
}

// Run checks each broker in turn. One that cannot be had does not keep the others from being checked.
func (c *checkCommand) Run(ctx context.Context) error {
	// Empty reports show now, and not after minutes, that a file cannot be written. They also replace stale ones.
	if err := c.save(check.Report{}); err != nil {
		return withStatus(exitUsage, err)
	}
	programs, err := program.Installed()
	if err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	checker := check.Checker{Scenarios: c.scenarios(), Programs: programs, Progress: os.Stderr}
	var report check.Report
	if c.URL != "" {
		report.Brokers = append(report.Brokers, checker.URL(ctx, c.URL))
	}
	for _, version := range slices.Concat(c.Version, c.More) {
		report.Brokers = append(report.Brokers, checker.Version(ctx, string(version)))
	}
	if err := errors.Join(c.save(report), report.WriteTable(os.Stdout)); err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	switch {
	case report.Count(check.Failed) > 0:
		return errors.New("the check failed")
	case report.Count(check.NotRun) > 0 || report.Count(check.Passed) == 0:
		return withStatus(exitCouldNotRun, errors.New("the check is incomplete"))
	}
	return nil
}

func (c *checkCommand) save(report check.Report) error {
	return errors.Join(saveAs(c.JSON, report.WriteJSON), saveAs(c.JUnit, report.WriteJUnit))
}

// saveAs writes a file, unless path is empty.
func saveAs(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := cmp.Or(write(&content), os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content.Bytes(), 0o644)); err != nil {
		return fmt.Errorf("writing the report %s: %w", path, err)
	}
	return nil
}
