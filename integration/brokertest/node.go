package brokertest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/warren/integration/brokertest/internal/ports"
)

// state is what the harness last did to a node.
type state int32

const (
	down state = iota
	up
	paused
	isolated
)

// Node is one member of a Broker.
type Node struct {
	broker    *Broker
	machine   machine
	ports     listeners
	state     atomic.Int32
	announced atomic.Value // string

	mu         sync.Mutex // held for the whole of a change
	wanted     string
	anyVersion bool
	config     string
	plugins    []string
}

// Name returns the Erlang node name, such as rabbit@node1.
func (n *Node) Name() string { return n.machine.layout().node }

// Version returns the version that the node announced when it last started.
func (n *Node) Version() string {
	version, _ := n.announced.Load().(string)
	return version
}

// Addr returns the host:port of the node's AMQP listener.
func (n *Node) Addr() string { return ports.Addr(n.broker.backend.host(), n.ports.amqp) }

// URL returns the node's AMQP URL for a vhost, as Guest.
func (n *Node) URL(vhost string) string { return Guest.URL(n.Addr(), vhost) }

// ManagementURL returns the address of the node's management UI, with no credentials or final slash.
func (n *Node) ManagementURL() string {
	return "http://" + ports.Addr(n.broker.backend.host(), n.ports.management)
}

// Start starts a stopped or killed node and waits until it accepts connections.
// After a whole cluster was down, start its nodes concurrently: each may wait for the others.
func (n *Node) Start(ctx context.Context) error {
	return n.change(ctx, "start", func(ctx context.Context) error { return n.boot(ctx) })
}

// Stop shuts the node down gracefully and waits until it has exited. A node that is down stays so.
func (n *Node) Stop(ctx context.Context) error {
	return n.change(ctx, "stop", func(ctx context.Context) error { return n.shutDown(ctx) })
}

// Kill ends the node as kill -9 does and waits until it has gone. A node that is down stays so.
//
// RabbitMQ can lose a quorum queue that was first declared moments before: let new queues age three seconds.
func (n *Node) Kill(ctx context.Context) error {
	return n.change(ctx, "kill", func(ctx context.Context) error { return n.end(ctx, n.machine.kill) })
}

// Upgrade stops the node if it is running, and starts another version with the same name, ports and data.
// It does not drain the node, enable feature flags or check that the hop is supported.
func (n *Node) Upgrade(ctx context.Context, version string) error {
	return n.change(ctx, "upgrade", func(ctx context.Context) error {
		if err := CheckVersion(version); err != nil {
			return err
		}
		if err := n.broker.backend.fetch(ctx, version); err != nil {
			return err
		}
		if err := n.shutDown(ctx); err != nil {
			return err
		}
		n.wanted, n.anyVersion = version, false
		if err := n.machine.install(ctx, version, n.environment(nil)); err != nil {
			return err
		}
		if err := n.configure(ctx); err != nil {
			return err
		}
		return n.boot(ctx)
	})
}

// Reconfigure replaces Options.Config and Options.Plugins for this node, from its next Start or Upgrade.
func (n *Node) Reconfigure(ctx context.Context, config string, plugins []string) error {
	return n.change(ctx, "reconfigure", func(ctx context.Context) error {
		n.config, n.plugins = config, plugins
		return n.configure(ctx)
	})
}

// Run runs one of RabbitMQ's CLI tools against the node, such as Run(ctx, "rabbitmqctl", "list_queues"),
// and returns its standard output, also on failure. The error then holds all that the tool printed, but not args.
// Each call starts an Erlang VM, which takes about a second: prefer API.
func (n *Node) Run(ctx context.Context, tool string, args ...string) (string, error) {
	stdout, stderr, err := n.machine.exec(ctx, append([]string{tool}, args...))
	if err != nil {
		err = fmt.Errorf("run %s on %s: %w: %s", tool, n.Name(), err, strings.TrimSpace(string(stderr)+string(stdout)))
	}
	return string(stdout), err
}

// PutFile stores a file where the node and its tools can read it, and returns the path that they know it by.
// The file survives restarts and upgrades.
func (n *Node) PutFile(ctx context.Context, name string, content []byte) (string, error) {
	if !filepath.IsLocal(name) {
		return "", fmt.Errorf("put a file on %s: %q is not a relative name", n.Name(), name)
	}
	name = path.Join("files", name)
	err := n.change(ctx, "put a file on", func(ctx context.Context) error { return n.machine.writeFile(ctx, name, content, 0o644) })
	return path.Join(n.machine.layout().home, name), err
}

// Logs returns all that the node has logged, through restarts and upgrades.
func (n *Node) Logs(ctx context.Context) (string, error) {
	return n.machine.logs(ctx)
}

// change runs one change at a time, and names it and the node in any error.
// Closing the broker cancels the change.
func (n *Node) change(ctx context.Context, verb string, do func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.broker.lifetime, cancel)()
	n.mu.Lock()
	defer n.mu.Unlock()
	err := context.Cause(n.broker.lifetime)
	if err == nil {
		err = do(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s %s: %w", verb, n.Name(), err)
	}
	return nil
}

func (n *Node) is(s state) bool { return state(n.state.Load()) == s }
func (n *Node) become(s state)  { n.state.Store(int32(s)) }

// retire waits for any change under way, so that none starts a node behind Close.
func (n *Node) retire() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.become(down)
}

// create gives the node its first start.
func (n *Node) create(ctx context.Context) error {
	return n.change(ctx, "start", func(ctx context.Context) error {
		if err := n.machine.install(ctx, n.wanted, n.environment(n.broker.opts.FeatureFlags)); err != nil {
			return err
		}
		if err := errors.Join(n.writeSecrets(ctx), n.configure(ctx)); err != nil {
			return err
		}
		return n.boot(ctx)
	})
}

func (n *Node) shutDown(ctx context.Context) error {
	// A frozen node cannot act on the signal.
	if err := n.thaw(ctx); err != nil {
		return err
	}
	return n.end(ctx, n.machine.stop)
}

func (n *Node) end(ctx context.Context, how func(context.Context) error) error {
	running, err := n.machine.running(ctx)
	if err != nil {
		return err
	}
	n.become(down)
	if !running {
		return nil
	}
	return how(ctx)
}
