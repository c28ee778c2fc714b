package main

import (
	"context"
	"errors"
	"os"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/demo"
	"example.com/warren/integration/internal/program"
)

type demoCommand struct {
	Version brokerVersion `placeholder:"V" help:"RabbitMQ's version: exact (4.2.5) or a series (4.2)."`
}

// Run shows the demo on a broker of its own.
func (c *demoCommand) Run(ctx context.Context) error {
	programs, err := program.Installed()
	if err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	broker, err := brokertest.Start(ctx, brokertest.Options{Version: string(c.Version), Progress: os.Stderr})
	if err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	err = demo.Run(ctx, os.Stdout, broker, programs)
	return errors.Join(err, broker.Close())
}
