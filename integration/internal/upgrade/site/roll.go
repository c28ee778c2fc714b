package site

import (
	"context"
	"fmt"
	"io"
	"strings"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/upgrade/brokerconf"
)

// Command is one call of a RabbitMQ CLI tool. The rehearsal runs the same ones that the report tells the operator to.
type Command []string

func (c Command) String() string { return strings.Join(c, " ") }

// EnableFlags enables every stable feature flag, which a newer version may require.
var EnableFlags = Command{"rabbitmqctl", "enable_feature_flag", "all"}

// AfterHop returns the commands to run once, when every node has the new version.
func AfterHop(nodes int) []Command {
	if nodes == 1 {
		return []Command{EnableFlags}
	}
	return []Command{EnableFlags, {"rabbitmq-queues", "rebalance", "all"}}
}

// BeforeStop returns the commands that make it safe to stop a node of the given version.
func BeforeStop(version string, nodes int) []Command {
	drain := Command{"rabbitmq-upgrade", "drain"}
	if nodes == 1 {
		return []Command{drain}
	}
	commands := []Command{{"rabbitmq-upgrade", "await_online_quorum_plus_one"}}
	if strings.HasPrefix(version, "3.") {
		commands = append(commands, Command{"rabbitmq-upgrade", "await_online_synchronized_mirror"})
	}
	return append(commands, drain)
}

// Run runs a command on one node.
func (s *Site) Run(ctx context.Context, node int, command Command) error {
	if _, err := s.broker.Node(node).Run(ctx, command[0], command[1:]...); err != nil {
		return fmt.Errorf("%s: %w", command, err)
	}
	return nil
}

// Drop takes settings out of rabbitmq.conf, from each node's next upgrade on.
func (s *Site) Drop(settings brokerconf.Conf) { s.setup.Conf = s.setup.Conf.Without(settings) }

// Upgrade stops a node and starts another version on its data. It returns the version that the node announced.
func (s *Site) Upgrade(ctx context.Context, index int, version string) (string, error) {
	node := s.broker.Node(index)
	if err := node.Reconfigure(ctx, s.setup.config(), s.setup.Plugins); err != nil {
		return "", err
	}
	err := node.Upgrade(ctx, version)
	return node.Version(), err
}

// Fetch makes sure that every version is to be had, before any is started.
func Fetch(ctx context.Context, versions []string, progress io.Writer) error {
	for _, version := range versions {
		if err := brokertest.Fetch(ctx, brokertest.Options{Version: version, Progress: progress}); err != nil {
			return fmt.Errorf("getting RabbitMQ %s: %w", version, err)
		}
	}
	return nil
}
