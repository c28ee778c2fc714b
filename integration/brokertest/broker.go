// Package brokertest starts a real RabbitMQ, as one node or a cluster, and injects faults into it.
//
// Nodes run in containers or, where there is no Docker engine, as local processes. They listen on
// loopback, keep their ports through restarts and upgrades, and go when Close is called or the program ends.
package brokertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"

	"example.com/warren/integration/brokertest/internal/ports"
)

// Broker is a running RabbitMQ. Its methods, and its nodes', may be called concurrently.
type Broker struct {
	opts    Options
	runtime Runtime
	backend backend
	ports   ports.Set
	nodes   []*Node
	cookie  string
	pki     *pki // nil without Options.TLS
	admin   User // the harness's own, which imported definitions will not replace

	lifetime context.Context // ends when Close begins
	cancel   context.CancelCauseFunc
	closing  sync.Once
	closeErr error
}

// Start starts a broker and waits until every node accepts connections.
// The context bounds only the start. After an error, nothing is left running.
func Start(ctx context.Context, opts Options) (*Broker, error) {
	b, err := open(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err := b.start(ctx); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// Fetch downloads the version that Start would run, if need be, and starts nothing.
// Use it to learn early that a version is not to be had.
func Fetch(ctx context.Context, opts Options) error {
	b, err := open(ctx, opts)
	if err != nil {
		return err
	}
	return b.Close()
}

// open returns a broker that has its runtime and version at hand, and no nodes yet.
func open(ctx context.Context, opts Options) (*Broker, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	b := &Broker{opts: opts, cookie: rand.Text(), admin: Guest}
	if b.backend, b.runtime, err = openBackend(ctx, opts); err != nil {
		return nil, err
	}
	b.lifetime, b.cancel = context.WithCancelCause(context.Background())
	if err := b.backend.fetch(ctx, opts.Version); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context) (err error) {
	if b.opts.TLS {
		if b.pki, err = newPKI(b.backend.host()); err != nil {
			return fmt.Errorf("make certificates: %w", err)
		}
	}
	for number := 1; number <= b.opts.Nodes; number++ {
		node, err := b.addNode(number)
		if err != nil {
			return err
		}
		fmt.Fprintf(b.opts.Progress, "Starting RabbitMQ %s (%s, node %d of %d)\n", b.opts.Version, b.runtime, number, b.opts.Nodes)
		if err := node.create(ctx); err != nil {
			return err
		}
	}
	if err := b.nodes[0].awaitCluster(ctx); err != nil {
		return err
	}
	admin := User{Name: "brokertest", Password: rand.Text()}
	if err := b.AddUser(ctx, admin, "administrator"); err != nil {
		return err
	}
	b.admin = admin
	return b.Grant(ctx, admin, "/", FullAccess)
}

func (b *Broker) addNode(number int) (*Node, error) {
	n := &Node{broker: b, wanted: b.opts.Version, anyVersion: b.opts.anyVersion, config: b.opts.Config, plugins: b.opts.Plugins}
	if number == 1 {
		n.ports = listeners{amqp: b.opts.AMQPPort, management: b.opts.ManagementPort}
	}
	var err error
	for _, port := range []*int{&n.ports.amqp, &n.ports.amqps, &n.ports.management} {
		if *port, err = b.ports.Reserve(*port); err != nil {
			return nil, err
		}
	}
	if n.machine, err = b.backend.newMachine(number, n.ports); err != nil {
		return nil, err
	}
	b.nodes = append(b.nodes, n)
	return n, nil
}

// Close ends every node and removes its data. Later calls return the same result.
func (b *Broker) Close() error {
	b.closing.Do(func() {
		b.cancel(errors.New("the broker is closed"))
		for _, n := range b.nodes {
			n.retire()
		}
		b.closeErr = b.backend.close()
		if b.pki != nil {
			b.closeErr = errors.Join(b.closeErr, b.pki.dir.Remove())
		}
		b.ports.Release()
	})
	return b.closeErr
}

// Runtime returns the runtime that the nodes run on.
func (b *Broker) Runtime() Runtime { return b.runtime }

// Version returns the version that the first node announced when it last started.
func (b *Broker) Version() string { return b.nodes[0].Version() }

// Nodes returns the nodes, running or not, in a fixed order.
func (b *Broker) Nodes() []*Node { return slices.Clone(b.nodes) }

// Node returns the node at an index of Nodes.
func (b *Broker) Node(index int) *Node { return b.nodes[index] }

// URL returns the first node's AMQP URL for a vhost, as Guest. The default vhost is "/".
func (b *Broker) URL(vhost string) string { return b.nodes[0].URL(vhost) }

// URLs returns every node's AMQP URL for a vhost, as Guest.
func (b *Broker) URLs(vhost string) []string {
	urls := make([]string, len(b.nodes))
	for i, n := range b.nodes {
		urls[i] = n.URL(vhost)
	}
	return urls
}

// ManagementURL returns the address of the first node's management UI, where Guest can log in.
func (b *Broker) ManagementURL() string { return b.nodes[0].ManagementURL() }

// API is Node.API on the first node that is serving.
func (b *Broker) API(ctx context.Context, method, path string, in, out any) error {
	return b.serving().API(ctx, method, path, in, out)
}

// serving returns a node that has no fault of the harness's making, if there is one.
func (b *Broker) serving() *Node {
	for _, n := range b.nodes {
		if n.is(up) {
			return n
		}
	}
	return b.nodes[0]
}
