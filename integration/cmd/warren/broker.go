package main

import (
	"context"
	"fmt"
	"os"

	"example.com/warren/integration/brokertest"
)

type brokerCommand struct {
	Version        brokerVersion `placeholder:"V" help:"RabbitMQ's version: exact (4.2.5) or a series (4.2)."`
	Port           uint16        `default:"5672" help:"The AMQP port; 0 for any that is free."`
	ManagementPort uint16        `default:"15672" help:"The management UI's port; 0 for any that is free."`
}

// Run keeps a broker until ctx ends.
func (c *brokerCommand) Run(ctx context.Context) error {
	broker, err := brokertest.Start(ctx, brokertest.Options{
		Version: string(c.Version), AMQPPort: int(c.Port), ManagementPort: int(c.ManagementPort), Progress: os.Stderr,
	})
	if err != nil {
		return withStatus(exitCouldNotRun, err)
	}
	fmt.Printf(`RabbitMQ %s is running (%s runtime), for this machine only.
  AMQP_URL=%s
  Management UI: %s (log in as guest, password guest)
Ctrl-C stops it and deletes its data.
`, broker.Version(), broker.Runtime(), broker.URL("/"), broker.ManagementURL())
	<-ctx.Done()
	return broker.Close()
}

// brokerVersion is a flag that names a version of RabbitMQ.
type brokerVersion string

// UnmarshalText makes a malformed version wrong usage, before any broker is started.
func (v *brokerVersion) UnmarshalText(text []byte) error {
	*v = brokerVersion(text)
	return brokertest.CheckVersion(string(text))
}
