package brokertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"example.com/warren/integration/brokertest/internal/poll"
)

// probeTimeout bounds one look at a node that is starting.
const probeTimeout = 15 * time.Second

// BootError reports a node that exited while starting, as one does whose settings or data it refuses.
type BootError struct {
	// Log is what the node printed during this start.
	Log string
}

// Error returns the part of the log that is likeliest to give the reason.
func (e *BootError) Error() string {
	const most = 25
	lines := strings.Split(strings.TrimSpace(e.Log), "\n")
	from := max(0, len(lines)-most)
	for i, line := range lines {
		if strings.Contains(line, "[error]") || strings.Contains(line, "BOOT FAILED") {
			from = i
			break
		}
	}
	return "the node exited while starting:\n" + strings.Join(lines[from:min(from+most, len(lines))], "\n")
}

// boot starts the node unless it is running, waits until it serves, and checks its version.
func (n *Node) boot(ctx context.Context) error {
	if err := n.thaw(ctx); err != nil {
		return err
	}
	running, err := n.machine.running(ctx)
	if err != nil {
		return err
	}
	earlier, _ := n.machine.logs(ctx) // There may be none yet.
	if !running {
		if err := n.machine.start(ctx); err != nil {
			return err
		}
	}
	err = poll.Until(ctx, n.probe)
	if errors.Is(err, poll.ErrExited) {
		logs, err := n.machine.logs(ctx)
		return errors.Join(&BootError{Log: strings.TrimPrefix(logs, earlier)}, err)
	}
	if err != nil {
		return err
	}
	if !running || n.is(down) {
		n.become(up)
	}
	if !n.anyVersion && !satisfies(n.Version(), n.wanted) {
		return fmt.Errorf("asked for RabbitMQ %s, but the %s runtime gave %s", n.wanted, n.broker.runtime, n.Version())
	}
	return nil
}

// probe succeeds once the node answers on both its ports, and notes the version that it announces.
func (n *Node) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if err := greet(ctx, n.Addr()); err != nil {
		if running, stateErr := n.machine.running(ctx); stateErr == nil && !running {
			return poll.ErrExited
		}
		return err
	}
	type listener struct{ Node, Protocol string }
	var overview struct {
		Version   string     `json:"rabbitmq_version"`
		Listeners []listener `json:"listeners"`
	}
	if err := n.API(ctx, http.MethodGet, "/api/overview", nil, &overview); err != nil {
		return err
	}
	// A node opens its ports before it has finished booting, and lists them only afterwards.
	if !slices.Contains(overview.Listeners, listener{Node: n.Name(), Protocol: "amqp"}) {
		return errors.New("it is still booting")
	}
	n.announced.Store(overview.Version)
	return nil
}

// greet waits for the first byte of an AMQP handshake. Connecting proves nothing, as Docker accepts for the node.
func greet(ctx context.Context, addr string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, "AMQP\x00\x00\x09\x01"); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

// awaitCluster waits until the node runs in one cluster with all the others that are up.
func (n *Node) awaitCluster(ctx context.Context) error {
	if len(n.broker.nodes) == 1 {
		return nil
	}
	err := poll.Until(ctx, func(ctx context.Context) error {
		var members []struct {
			Name       string   `json:"name"`
			Running    bool     `json:"running"`
			Partitions []string `json:"partitions"`
		}
		if err := n.API(ctx, http.MethodGet, "/api/nodes", nil, &members); err != nil {
			return err
		}
		joined := map[string]bool{}
		for _, member := range members {
			joined[member.Name] = member.Running && len(member.Partitions) == 0
		}
		for _, peer := range n.broker.nodes {
			if peer.is(up) && !joined[peer.Name()] {
				return fmt.Errorf("%s has not joined", peer.Name())
			}
		}
		return greet(ctx, n.Addr())
	})
	if err != nil {
		return fmt.Errorf("wait for the cluster around %s: %w", n.Name(), err)
	}
	return nil
}
