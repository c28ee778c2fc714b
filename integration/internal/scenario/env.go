package scenario

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/ledger"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
)

// Env is one run of a scenario. It keeps the first error, as bufio.Writer does: after it every step does nothing and
// returns zero values, so a scenario reads as a list of steps and ends with `return e.err`.
type Env struct {
	Target
	err error

	dir       string // the programs' working directory
	removeDir func() error
	conn      *direct.Conn
	hangUp    func() bool // stops conn from being closed when the scenario's time is up
	processes []*program.Process
	queues    []string // every work queue that a program may have declared
}

// step runs f unless an earlier step failed.
func (e *Env) step(f func() error) {
	if e.err == nil {
		e.err = f()
	}
}

// require fails the scenario unless ok.
func (e *Env) require(ok bool, format string, args ...any) {
	if e.err == nil && !ok {
		e.err = fmt.Errorf(format, args...)
	}
}

// start starts a program with its input open.
func (e *Env) start(ctx context.Context, name string, settings program.Settings, args ...string) (p *program.Process) {
	e.step(func() (err error) {
		command := program.Command{Name: name, Args: args, Settings: e.settings(name, settings), Dir: e.dir}
		if p, err = e.Programs.Start(ctx, command); err == nil {
			e.processes = append(e.processes, p)
		}
		return err
	})
	return p
}

// serve starts a program that consumes, and waits until it does.
func (e *Env) serve(ctx context.Context, name string, settings program.Settings) *program.Process {
	p := e.start(ctx, name, settings)
	e.step(func() error { return p.AwaitReady(ctx) })
	return p
}

// send pipes inputs through a sender, which must succeed with a line for each.
func (e *Env) send(ctx context.Context, name string, settings program.Settings, inputs ...program.Input) []program.Line {
	p := e.start(ctx, name, settings, "-")
	e.write(p, inputs...)
	lines := e.finish(ctx, p, 0)
	e.sameIDs(name+" reported", lines, inputs)
	return lines
}

func (e *Env) write(p *program.Process, inputs ...program.Input) {
	e.step(func() error { return p.Send(inputs...) })
}

// finish ends a program's input, waits for it to exit with the given status, and returns its output.
func (e *Env) finish(ctx context.Context, p *program.Process, status int) []program.Line {
	e.step(func() error {
		p.CloseInput()
		return p.Wait(ctx, status)
	})
	return e.lines(ctx, p, 0)
}

// stop sends SIGTERM, waits for a clean exit, and returns all the output.
func (e *Env) stop(ctx context.Context, p *program.Process) []program.Line {
	e.step(func() error { return p.Stop(ctx) })
	return e.lines(ctx, p, 0)
}

func (e *Env) kill(p *program.Process) {
	if e.err == nil {
		p.Kill()
	}
}

// lines waits for at least n lines of output, and returns all that there are.
func (e *Env) lines(ctx context.Context, p *program.Process, n int) (lines []program.Line) {
	e.step(func() (err error) {
		lines, err = p.AwaitLines(ctx, n)
		return err
	})
	return lines
}

// logs waits until a program's log has each of texts.
func (e *Env) logs(ctx context.Context, p *program.Process, texts ...string) {
	for _, text := range texts {
		e.step(func() error { return p.AwaitLog(ctx, text) })
	}
}

// account waits until the receivers, between them, have handled every confirmed message.
func (e *Env) account(ctx context.Context, confirmed []program.Line, receivers ...*program.Process) ledger.Tally {
	l := ledger.New()
	for _, line := range confirmed {
		l.Confirm(line.ID)
	}
	entered := make([]int, len(receivers))
	e.step(func() error {
		err := wait.For(ctx, "every confirmed message", func() (bool, error) {
			for i, p := range receivers {
				for _, line := range p.Lines()[entered[i]:] {
					l.Handle(line.ID)
					entered[i]++
				}
			}
			return l.Tally().Lost == 0, nil
		})
		if err != nil {
			return receivers[len(receivers)-1].Explain(fmt.Errorf("%w: %w", &ledger.LossError{IDs: l.Owed()}, err))
		}
		return nil
	})
	return l.Tally()
}

// sameIDs requires one line for each input and no other, in any order.
func (e *Env) sameIDs(what string, lines []program.Line, inputs []program.Input) {
	got, want := program.IDs(lines), ids(inputs)
	slices.Sort(got)
	slices.Sort(want)
	e.require(slices.Equal(got, want), "%s %v, want %v", what, got, want)
}

// intact requires that the lines are the inputs, each once, with their types and bodies.
func (e *Env) intact(what string, lines []program.Line, inputs []program.Input) {
	e.sameIDs(what, lines, inputs)
	for _, input := range inputs {
		line := find(lines, input.ID)
		e.require(line.Type == input.Type && line.Body == input.Body, "%s %.300s for %.300s", what, line.Text, program.Text(input))
	}
}

// publish sends as a client in another language would.
func (e *Env) publish(ctx context.Context, exchange, key string, messages ...amqp.Publishing) {
	e.step(func() error { return e.conn.Publish(ctx, exchange, key, messages...) })
}

// takeOne waits for a message in a queue, removes it, and requires that it was alone.
func (e *Env) takeOne(ctx context.Context, queue string) (m amqp.Delivery) {
	e.step(func() error {
		taken, err := e.conn.Take(ctx, queue, 1)
		if err != nil {
			return err
		}
		if m = taken[0]; len(taken) > 1 {
			return fmt.Errorf("queue %s held %d messages, want one", queue, len(taken))
		}
		return nil
	})
	return m
}

// depth waits until a queue has exactly n messages ready.
func (e *Env) depth(ctx context.Context, queue string, n int) {
	e.step(func() error { return e.conn.AwaitDepth(ctx, queue, n) })
}

// cut has the broker close every connection, and waits until each of consumers has come back.
func (e *Env) cut(ctx context.Context, consumers ...*program.Process) {
	e.step(func() error {
		before := make([]int, len(consumers))
		for i, p := range consumers {
			before[i] = p.Readies()
		}
		err := e.Cut(ctx)
		for i := 0; i < len(consumers) && err == nil; i++ {
			err = consumers[i].Await(ctx, "it to reconnect", func() bool { return consumers[i].Readies() > before[i] })
		}
		return err
	})
}

// file writes a file for a program to read, and returns its path.
func (e *Env) file(name, text string) string {
	path := filepath.Join(e.dir, name)
	e.step(func() error { return os.WriteFile(path, []byte(text), 0o600) })
	return path
}
