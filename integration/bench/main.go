// Bench runs Warren beside its peers and bare amqp091-go on one throwaway broker, and judges its speed targets.
// It exits with 1 if a contestant fails or loses a message, and with 0 whether or not the targets are met.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/report"
	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
)

func main() {
	slog.SetLogLoggerLevel(slog.LevelWarn)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, parseOptions())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options) error {
	bin, err := os.MkdirTemp("", "warren-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(bin)
	programs, err := program.Source(bin)
	if err != nil {
		return err
	}
	var rivals rivals
	defer rivals.database.Close()
	rows, err := rivals.rows(ctx, programs)
	if err != nil {
		return err
	}
	if opts.wide {
		rows = wideRows()
	}
	if rows, err = opts.choose(rows); err != nil {
		return err
	}
	if opts.list {
		list(rows)
		return nil
	}
	if err := os.MkdirAll(opts.out, 0o755); err != nil {
		return err
	}

	broker, err := brokertest.Start(ctx, brokertest.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer broker.Close()
	bench := measure.Bench{
		Broker: broker, Programs: programs, Rounds: opts.rounds, Scale: opts.scale,
		Profile: opts.profile, ProfileDir: opts.out, Progress: os.Stderr,
	}
	var results report.Report
	for _, row := range rows {
		results.Tables = append(results.Tables, bench.Run(ctx, row)...)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	servers := fmt.Sprintf("RabbitMQ %s, one node (%s)", broker.Version(), broker.Runtime())
	if rivals.database.Version != "" {
		servers += "; " + rivals.database.Version
	}
	results.Facts = append(report.Machine(ctx),
		report.Fact{Name: "Servers", Value: servers},
		report.Fact{Name: "Command", Value: command()})
	return errors.Join(write(results, filepath.Join(opts.out, opts.stem())), failures(results))
}

func list(rows []measure.Row) {
	for _, row := range rows {
		fmt.Printf("%s: %s\n", row.Name, row.Title)
		for _, c := range row.Contestants {
			fmt.Printf("  %-18s %s\n", c.Name, c.Settings)
		}
	}
}

func command() string {
	if len(os.Args) == 1 {
		return "make bench"
	}
	return fmt.Sprintf("make bench BENCH='%s'", strings.Join(os.Args[1:], " "))
}

func write(results report.Report, stem string) error {
	markdown := results.Markdown()
	fmt.Print(markdown)
	chart, err := results.Chart()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Writing %[1]s.md and %[1]s.svg\n", stem)
	return errors.Join(os.WriteFile(stem+".md", []byte(markdown), 0o644), os.WriteFile(stem+".svg", []byte(chart), 0o644))
}

func failures(results report.Report) error {
	var errs []error
	for _, table := range results.Tables {
		for _, result := range table.Results {
			if firstPhase := table.Phase == "" || table.Phase == table.Row.Phases[0]; firstPhase && result.Err != nil {
				errs = append(errs, fmt.Errorf("%s failed at %s: %w", result.Name, table.Row.Name, result.Err))
			}
		}
	}
	return errors.Join(errs...)
}
