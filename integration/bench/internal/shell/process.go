// Package shell times Warren's programs from outside, run as from a shell.
package shell

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
)

// Process is a program whose standard output goes to a file. Through a pipe, each line would wake this process to
// compete with the one being timed.
type Process struct {
	*program.Process
	name   string
	pid    int32
	peak   atomic.Int64
	output *os.File
	lines  int // in output, up to its offset
}

// start runs a program on the trial's vhost until the trial ends, and counts its cost as the contestant's. It gets more
// and, in capitals, the contestant's settings.
func start(ctx context.Context, t *measure.Trial, more program.Settings, name string, args ...string) (*Process, error) {
	path, err := t.Programs.Path(name)
	if err != nil {
		return nil, err
	}
	p := &Process{name: name[strings.LastIndex(name, "/")+1:]}
	if p.output, err = os.CreateTemp(t.Dir, p.name); err != nil {
		return nil, err
	}
	t.Defer(p.output.Close)

	settings := program.Settings{"AMQP_URL": t.URL}.With(more)
	for setting, value := range t.Settings {
		settings[strings.ToUpper(setting)] = strconv.Itoa(value)
	}
	args = append([]string{"-c", `echo $$; exec "$@" >"$0"`, p.output.Name(), path}, args...)
	if p.Process, err = t.Programs.Start(ctx, program.Command{Name: "/bin/sh", Args: args, Settings: settings, Dir: t.Dir}); err != nil {
		return nil, err
	}
	t.Defer(func() error { p.Kill(); return nil })
	if err := p.poll(ctx, "its process id", func() bool { return len(p.Lines()) > 0 }); err != nil {
		return nil, err
	}
	if _, err := fmt.Sscan(p.Lines()[0].Text, &p.pid); err != nil {
		return nil, fmt.Errorf("reading the process id of %s: %w", p.name, err)
	}
	t.Watch(p)
	t.Go(func() error {
		for !p.Exited() && wait.Sleep(ctx, 20*time.Millisecond) == nil {
			p.PeakMemory()
		}
		return nil
	})
	return p, nil
}

// Serve is start, and waits until the program is consuming.
func Serve(ctx context.Context, t *measure.Trial, more program.Settings, name string) (*Process, error) {
	p, err := start(ctx, t, more, name)
	if err != nil {
		return nil, err
	}
	return p, p.poll(ctx, "it to be ready", func() bool { return p.Readies() > 0 })
}

// run is start, and waits for the program to succeed.
func run(ctx context.Context, t *measure.Trial, name string, args ...string) (*Process, error) {
	p, err := start(ctx, t, nil, name, args...)
	if err == nil && p.ExitStatus() != 0 {
		err = p.Explain(fmt.Errorf("%s ended with status %d", p.name, p.ExitStatus()))
	}
	return p, err
}

// poll is Await at a fixed, short interval, since one that grew would be added to the time measured.
func (p *Process) poll(ctx context.Context, what string, done func() bool) error {
	for {
		exited := p.Exited()
		if done() {
			return nil
		}
		if err := wait.Sleep(ctx, 2*time.Millisecond); err != nil || exited {
			return p.Explain(fmt.Errorf("%s: waiting for %s: %w", p.name, what, cmp.Or(err, os.ErrProcessDone)))
		}
	}
}

// awaitLines waits until the program has printed n lines in all.
func (p *Process) awaitLines(ctx context.Context, n int) error {
	chunk := make([]byte, 64<<10)
	return p.poll(ctx, fmt.Sprintf("%d lines", n), func() bool {
		for {
			size, _ := p.output.Read(chunk) // printed reports a file that cannot be read
			if p.lines += bytes.Count(chunk[:size], []byte("\n")); size < len(chunk) {
				return p.lines >= n
			}
		}
	})
}

// printed fails unless the program has printed a line without an error for each of measure.IDs(n).
func (p *Process) printed(n int) error {
	output, err := os.Open(p.output.Name())
	if err != nil {
		return err
	}
	defer output.Close()
	arrivals := measure.NewArrivals(n)
	for decoder := json.NewDecoder(output); err == nil; {
		var line struct {
			ID    string
			Error *program.Failure
		}
		if err = decoder.Decode(&line); err == nil && line.Error == nil {
			err = arrivals.Mark(line.ID)
		}
	}
	if errors.Is(err, io.EOF) {
		err = arrivals.Complete()
	}
	if err != nil {
		return fmt.Errorf("the output of %s: %w", p.name, err)
	}
	return nil
}

// Name implements measure.Watched.
func (p *Process) Name() string { return p.name }

// RunningCPU implements measure.Watched.
func (p *Process) RunningCPU() time.Duration {
	if p.Exited() {
		return 0
	}
	times, err := (&process.Process{Pid: p.pid}).Times()
	if err != nil {
		return 0 // it has just ended
	}
	return time.Duration((times.User + times.System) * float64(time.Second))
}

// PeakMemory implements measure.Watched. For a program that has ended it is the last reading, at most 20 ms before the
// end. It is zero except on Linux.
func (p *Process) PeakMemory() int64 {
	if !p.Exited() {
		if peak, err := p.Process.PeakMemory(); err == nil {
			p.peak.Store(peak)
		}
	}
	return p.peak.Load()
}
