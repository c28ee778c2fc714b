// Package demo shows the four patterns with the real programs, and then what killing the broker costs them.
package demo

import (
	"context"
	"fmt"
	"io"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/wait"
)

const (
	// rate is the messages a second that each pattern is offered.
	rate = 250
	// limit ends a demo that is stuck.
	limit = 5 * time.Minute
)

// Run narrates the demo to out. It fails if a message was lost or a program misbehaved.
func Run(ctx context.Context, out io.Writer, broker *brokertest.Broker, programs *program.Catalog) error {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
	defer cancel()
	fmt.Fprintf(out, "RabbitMQ %s, on the %s runtime. Each name on the left is a real process.\n", broker.Version(), broker.Runtime())
	if err := showPatterns(ctx, out, broker.URL("/"), programs); err != nil {
		return err
	}

	fmt.Fprintf(out, "\n5. A crash: all four at once, %d messages a second each, and the broker is killed\n", rate)
	vhost, err := broker.NewVhost(ctx)
	if err != nil {
		return err
	}
	load, err := traffic.Start(ctx, traffic.Config{URL: broker.URL(vhost), Programs: programs, Rates: traffic.Each(rate)})
	if err != nil {
		return err
	}
	defer load.Close()
	if err := crash(ctx, out, broker.Node(0), load); err != nil {
		return err
	}
	err = load.Settle(ctx)
	if ctx.Err() != nil {
		return context.Cause(ctx) // what is still on its way is not lost, so there is no tally
	}
	fmt.Fprintln(out)
	load.WriteTally(out)
	if err != nil {
		return err
	}
	fmt.Fprint(out, `
Nothing was lost. A repeat has the id of the first delivery. A call that the crash cut off fails, and its caller is told.
`)
	return nil
}

func crash(ctx context.Context, out io.Writer, node *brokertest.Node, load *traffic.Traffic) error {
	began := time.Now()
	for _, step := range []struct {
		do   func(context.Context) error
		done string
	}{
		{func(ctx context.Context) error { return wait.Sleep(ctx, traffic.QueueAge) }, "all four are flowing"},
		{node.Kill, "kill -9 the broker; the programs keep trying"},
		{node.Start, "the broker is back"},
		{load.AwaitFlow, "all four are flowing again"},
		{func(ctx context.Context) error { return wait.Sleep(ctx, 2*time.Second) }, "stop sending, and wait for the rest"},
	} {
		if err := step.do(ctx); err != nil {
			return err
		}
		fmt.Fprintf(out, "   %4.1fs  %6d confirmed  %s\n", time.Since(began).Seconds(), load.Messages(), step.done)
	}
	return nil
}
