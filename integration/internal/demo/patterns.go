package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/wait"
)

// actor is a process, and the name that the narration gives it.
type actor struct {
	label   string
	program string
	args    []string
}

// act is one pattern: receivers start, a sender is given inputs, and so many lines are printed in all.
type act struct {
	title     string
	receivers []actor
	sender    actor
	inputs    []program.Input
	lines     int
}

func acts() []act {
	order := func(id, item string, quantity, failures int) program.Input {
		body := program.Body{Order: id, Item: item, Quantity: quantity, FailAttempts: failures}
		return program.Input{ID: id, Type: "order.placed", Body: body}
	}
	in := func(delay string, input program.Input) program.Input {
		input.In, input.To = delay, "orders"
		return input
	}
	stdin := []string{"-"}
	return []act{{
		title: "1. Work queue: each order goes to one receiver, and one that fails is tried again",
		receivers: []actor{
			{label: "simple-receive 1", program: program.SimpleReceive},
			{label: "simple-receive 2", program: program.SimpleReceive},
		},
		sender: actor{label: "simple-send", program: program.SimpleSend, args: stdin},
		inputs: []program.Input{order("A-1", "tea", 2, 0), order("A-2", "coffee", 1, 0), order("A-3", "cocoa", 5, 1), program.Cancellation("A-4")},
		lines:  4 + 4,
	}, {
		title: "2. Fanout: each event goes to every subscriber",
		receivers: []actor{
			{label: "pubsub-subscriber 1", program: program.Subscriber},
			{label: "pubsub-subscriber 2", program: program.Subscriber},
		},
		sender: actor{label: "pubsub-publisher", program: program.Publisher, args: stdin},
		inputs: []program.Input{order("B-1", "tea", 3, 0), program.Cancellation("B-2")},
		lines:  2 + 2*2,
	}, {
		title:     "3. RPC: two servers take turns, and each reply finds its call",
		receivers: []actor{{program: program.RPCServer}, {program: program.RPCServer}},
		sender:    actor{label: "rpc-client", program: program.RPCClient, args: stdin},
		inputs:    []program.Input{program.Quote("C-1", "tea", 2), program.Quote("C-2", "coffee", 10), program.Quote("C-3", "gravel", 1)},
		lines:     3,
	}, {
		title:     "4. Scheduler: D-1 is due in two seconds, and D-2 in one",
		receivers: []actor{{program: program.Scheduler}, {label: "simple-receive", program: program.SimpleReceive}},
		sender:    actor{label: "scheduler add", program: program.Scheduler, args: []string{"add", "-"}},
		inputs:    []program.Input{in("2s", order("D-1", "tea", 1, 0)), in("1s", order("D-2", "coffee", 1, 0))},
		lines:     2 + 2,
	}}
}

// stage runs one act, and prints its programs' lines as they come.
type stage struct {
	out      io.Writer
	programs *program.Catalog
	url, dir string

	mu      sync.Mutex
	began   time.Time
	printed int
}

func showPatterns(ctx context.Context, out io.Writer, url string, programs *program.Catalog) error {
	dir, remove, err := brokertest.TempDir()
	if err != nil {
		return fmt.Errorf("making a folder for the scheduler's store: %w", err)
	}
	defer func() { _ = remove() }()
	for _, act := range acts() {
		fmt.Fprintf(out, "\n%s\n", act.title)
		if err := (&stage{out: out, programs: programs, url: url, dir: dir}).play(ctx, act); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) play(ctx context.Context, act act) error {
	var receivers []*program.Process
	for _, actor := range act.receivers {
		p, err := s.programs.Start(ctx, s.command(actor))
		if err != nil {
			return err
		}
		defer p.Kill()
		if err := p.AwaitReady(ctx); err != nil {
			return err
		}
		receivers = append(receivers, p)
	}
	sender, err := s.programs.Run(ctx, s.command(act.sender), program.Text(act.inputs...))
	if err == nil {
		err = sender.Wait(ctx, 0)
	}
	if err == nil {
		err = wait.For(ctx, "the receivers", func() (bool, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.printed >= act.lines, nil
		})
	}
	if err != nil {
		return err
	}
	for _, p := range receivers {
		err = errors.Join(err, p.Stop(ctx))
	}
	return err
}

func (s *stage) command(a actor) program.Command {
	settings := program.Settings{"AMQP_URL": s.url}
	return program.Command{Name: a.program, Args: a.args, Settings: settings, Dir: s.dir, OnLine: func(line program.Line) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.printed++; s.printed == 1 {
			s.began = time.Now()
		}
		fmt.Fprintf(s.out, "   %4.1fs  %-19s  %s  %s\n", time.Since(s.began).Seconds(), a.label, line.ID, describe(line))
	}}
}

// describe puts a program's line of JSON into words.
func describe(line program.Line) string {
	body := line.Body
	switch {
	case line.Status != "":
		return line.Status
	case line.Error.Code != "":
		return "failed: " + line.Error.Message
	case line.Type == "quote.offered":
		return fmt.Sprintf("%s: %d cents, from %s", line.Type, body.TotalCents, body.Server)
	case line.Type == "quote.declined":
		return fmt.Sprintf("%s: %s, from %s", line.Type, body.Reason, body.Server)
	case line.Attempt == 0:
		return "confirmed by the broker"
	case line.Type == "order.cancelled":
		return fmt.Sprintf("handled %s: %s", line.Type, body.Reason)
	case line.Attempt > 1:
		return fmt.Sprintf("handled %s: %d %s, at attempt %d", line.Type, body.Quantity, body.Item, line.Attempt)
	}
	return fmt.Sprintf("handled %s: %d %s", line.Type, body.Quantity, body.Item)
}
