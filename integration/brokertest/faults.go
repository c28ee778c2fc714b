package brokertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Pause freezes the node: its connections stay open, and nothing on them is answered.
func (n *Node) Pause(ctx context.Context) error {
	return n.change(ctx, "pause", func(ctx context.Context) error {
		if n.is(paused) {
			return nil
		}
		if !n.is(up) {
			return errors.New("it is down or isolated")
		}
		if err := n.machine.setPaused(ctx, true); err != nil {
			return err
		}
		n.become(paused)
		return nil
	})
}

// Resume undoes Pause.
func (n *Node) Resume(ctx context.Context) error {
	return n.change(ctx, "resume", func(ctx context.Context) error { return n.thaw(ctx) })
}

func (n *Node) thaw(ctx context.Context) error {
	if !n.is(paused) {
		return nil
	}
	if err := n.machine.setPaused(ctx, false); err != nil {
		return err
	}
	n.become(up)
	return nil
}

// SetMemoryAlarm raises or clears the node's memory alarm. While it is raised,
// the whole cluster blocks connections that publish. A restart clears it.
func (n *Node) SetMemoryAlarm(ctx context.Context, raised bool) error {
	return n.setAlarm(ctx, "memory", raised)
}

// SetDiskAlarm is SetMemoryAlarm for the free disk space alarm.
func (n *Node) SetDiskAlarm(ctx context.Context, raised bool) error {
	return n.setAlarm(ctx, "disk", raised)
}

// setAlarm does what the node's monitors do. Moving their thresholds would lose the configured ones.
func (n *Node) setAlarm(ctx context.Context, resource string, raised bool) error {
	call := "rabbit_alarm:clear_alarm({resource_limit, %s, node()})"
	if raised {
		call = "rabbit_alarm:set_alarm({{resource_limit, %s, node()}, []})"
	}
	// Reading the alarms waits until the change has been handled.
	return n.eval(ctx, fmt.Sprintf(call, resource)+", rabbit_alarm:get_alarms().")
}

// CloseConnections has the node close all its client connections with CONNECTION_FORCED.
func (n *Node) CloseConnections(ctx context.Context) error {
	_, err := n.Run(ctx, "rabbitmqctl", "close_all_connections", "--global", closeReason)
	return err
}

// CloseConnections has the broker close one vhost's connections, on every node, with CONNECTION_FORCED.
func (b *Broker) CloseConnections(ctx context.Context, vhost string) error {
	_, err := b.serving().Run(ctx, "rabbitmqctl", "close_all_connections", "--vhost", vhost, closeReason)
	return err
}

const closeReason = "closed by brokertest"

// Isolate cuts the node off from the rest of its cluster, until Rejoin or a restart. Clients still reach it.
// The links break at once, where a real partition may take a minute to be noticed.
func (n *Node) Isolate(ctx context.Context) error {
	if len(n.broker.nodes) == 1 {
		return fmt.Errorf("isolate %s: it has no cluster; set Options.Nodes", n.Name())
	}
	// With the wrong cookie for its peers, the node can neither make nor accept a link to them.
	if err := n.forEachPeer(ctx, "erlang:set_cookie(Peer, isolated), erlang:disconnect_node(Peer)"); err != nil {
		return err
	}
	n.state.CompareAndSwap(int32(up), int32(isolated))
	return nil
}

// Rejoin undoes Isolate and waits until the node is back in its cluster.
func (n *Node) Rejoin(ctx context.Context) error {
	if err := n.forEachPeer(ctx, "erlang:set_cookie(Peer, erlang:get_cookie())", "net_adm:ping(Peer)"); err != nil {
		return err
	}
	n.state.CompareAndSwap(int32(isolated), int32(up))
	return n.awaitCluster(ctx)
}

// forEachPeer evaluates each step in turn on the node, with Peer bound to each other node's name.
func (n *Node) forEachPeer(ctx context.Context, steps ...string) error {
	var peers, loops []string
	for _, peer := range n.broker.nodes {
		if peer != n {
			peers = append(peers, "'"+peer.Name()+"'")
		}
	}
	for _, step := range steps {
		loops = append(loops, fmt.Sprintf("[begin %s end || Peer <- [%s]]", step, strings.Join(peers, ",")))
	}
	return n.eval(ctx, strings.Join(loops, ", ")+".")
}

func (n *Node) eval(ctx context.Context, erlang string) error {
	_, err := n.Run(ctx, "rabbitmqctl", "eval", erlang)
	return err
}
