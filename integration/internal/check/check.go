// Package check runs the scenarios on several brokers, and reports them side by side.
package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/direct"
	"example.com/warren/integration/internal/program"
	"example.com/warren/integration/internal/scenario"
)

// atOnce is how many scenarios run together. They spend most of their time waiting.
const atOnce = 4

// Checker runs a set of scenarios.
type Checker struct {
	Scenarios []scenario.Scenario
	Programs  *program.Catalog
	Progress  io.Writer
}

// Version runs the scenarios on a throwaway broker of the given version, each in a vhost of its own.
func (c Checker) Version(ctx context.Context, version string) Broker {
	broker, err := brokertest.Start(ctx, brokertest.Options{Version: version, Progress: c.Progress})
	if err != nil {
		return c.notRun(version, err)
	}
	defer func() {
		if err := broker.Close(); err != nil {
			fmt.Fprintf(c.Progress, "Removing RabbitMQ %s: %v\n", broker.Version(), err)
		}
	}()
	return c.run(ctx, broker.Version(), func() (scenario.Target, error) {
		vhost, err := broker.NewVhost(ctx)
		cut := func(ctx context.Context) error { return broker.CloseConnections(ctx, vhost) }
		return scenario.Target{URL: broker.URL(vhost), Programs: c.Programs, Cut: cut}, err
	})
}

// URL runs the scenarios that inject no faults on an existing broker. They use only queues and exchanges of their own,
// and remove them. The URL must be one that rabbit.Config accepts.
func (c Checker) URL(ctx context.Context, url string) Broker {
	conn, err := direct.Dial(url)
	if err != nil {
		return c.notRun("unknown", err)
	}
	conn.Close()
	return c.run(ctx, conn.Version(), func() (scenario.Target, error) {
		prefix := "warren-check-" + strings.ToLower(rand.Text()[:12]) + "."
		return scenario.Target{URL: url, Programs: c.Programs, Prefix: prefix}, nil
	})
}

func (c Checker) run(ctx context.Context, version string, newTarget func() (scenario.Target, error)) Broker {
	fmt.Fprintf(c.Progress, "Running %d scenarios on RabbitMQ %s\n", len(c.Scenarios), version)
	broker := Broker{Version: version, Results: make([]Result, len(c.Scenarios))}
	var running errgroup.Group
	running.SetLimit(atOnce)
	for i, s := range c.Scenarios {
		running.Go(func() error {
			broker.Results[i] = play(ctx, s, newTarget)
			return nil
		})
	}
	_ = running.Wait() // each outcome is in its result
	return broker
}

func play(ctx context.Context, s scenario.Scenario, newTarget func() (scenario.Target, error)) Result {
	target, err := newTarget()
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return Result{Scenario: s.Name, Status: NotRun, Detail: err.Error()}
	}
	began := time.Now()
	err = s.Run(ctx, target)
	result := Result{Scenario: s.Name, Status: Passed, DurationMS: time.Since(began).Milliseconds()}
	switch {
	case err == nil:
		return result
	case errors.Is(err, scenario.ErrNeedsFaults):
		result.Status = Skipped
	case ctx.Err() != nil:
		result.Status = NotRun
	default:
		result.Status = Failed
	}
	result.Detail = err.Error()
	return result
}

func (c Checker) notRun(version string, err error) Broker {
	broker := Broker{Version: version, Error: err.Error()}
	for _, s := range c.Scenarios {
		broker.Results = append(broker.Results, Result{Scenario: s.Name, Status: NotRun, Detail: broker.Error})
	}
	return broker
}
