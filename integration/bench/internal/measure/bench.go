package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
)

// patience is how long a trial at scale 1 may take before its missing messages count as lost.
const patience = 3 * time.Minute

// Bench is what all the trials of a run share.
type Bench struct {
	Broker   *brokertest.Broker
	Programs *program.Catalog

	Rounds     int
	Scale      float64        // multiplies every count
	Profile    *regexp.Regexp // the contestants to take CPU profiles of, or nil
	ProfileDir string
	Progress   io.Writer
}

// Run gives each contestant one trial in each round, and returns a table for each phase. Each round starts one
// contestant further on, so that nobody always follows the same other. One that fails sits out the remaining rounds.
func (b *Bench) Run(ctx context.Context, row Row) []Table {
	tables := make([]Table, max(len(row.Phases), 1))
	for phase := range tables {
		tables[phase].Row = row
		if len(row.Phases) > 0 {
			tables[phase].Phase = row.Phases[phase]
		}
		for _, c := range row.Contestants {
			tables[phase].Results = append(tables[phase].Results, Result{Contestant: c})
		}
	}
	for round := range min(b.Rounds, cmp.Or(row.MaxRounds, b.Rounds)) {
		for turn := range row.Contestants {
			if i := (round + turn) % len(row.Contestants); tables[0].Results[i].Err == nil && ctx.Err() == nil {
				b.turn(ctx, tables, i, round+1)
			}
		}
	}
	return tables
}

func (b *Bench) turn(ctx context.Context, tables []Table, i, round int) {
	row := tables[0].Row
	c := row.Contestants[i]
	t := &Trial{Bench: b, Settings: c.Settings, Count: max(int(float64(cmp.Or(c.Count, row.Count))*b.Scale), 1)}
	if b.Profile != nil && b.Profile.MatchString(c.Name) {
		t.profile = filepath.Join(b.ProfileDir, fmt.Sprintf("%s.%s.%d", row.Name, c.Name, round))
	}
	err := t.run(ctx, c.Work)

	fmt.Fprintf(b.Progress, "%-16s %d  %-20s", row.Name, round, c.Name)
	defer fmt.Fprintln(b.Progress)
	if err != nil {
		fmt.Fprint(b.Progress, " FAILED: ", err)
		for _, table := range tables {
			table.Results[i] = Result{Contestant: c, Err: err}
		}
		return
	}
	for phase, sample := range t.samples {
		result := &tables[phase].Results[i]
		result.Samples = append(result.Samples, sample)
		fmt.Fprintf(b.Progress, " %8.0f/s %8.1f µs CPU %7.0f ms", Rate.Of(sample), CPU.Of(sample), Elapsed.Of(sample))
	}
}

func (t *Trial) run(ctx context.Context, work Work) (err error) {
	if t.Dir, err = os.MkdirTemp("", "warren-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(t.Dir)
	if t.Vhost, err = t.Broker.NewVhost(ctx); err != nil {
		return err
	}
	t.URL = t.Broker.URL(t.Vhost)
	defer func() { err = errors.Join(err, t.Broker.DeleteVhost(ctx, t.Vhost)) }()

	limited, cancel := context.WithTimeout(ctx, time.Duration(float64(patience)*max(t.Scale, 1)))
	defer cancel()
	var running context.Context
	running, t.end = context.WithCancelCause(limited)
	defer t.close()

	err = work(running, t)
	if cause := context.Cause(running); !errors.Is(err, cause) {
		err = errors.Join(cause, err)
	}
	return err
}
