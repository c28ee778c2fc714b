package soak_test

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/traffic"
)

// fault is one blow. When inject returns, every node and program is running again.
type fault struct {
	kind, victim string
	inject       func(context.Context) error
	pause        time.Duration // before the next
}

// Faults are dealt from shuffled decks, so that even a short soak has every kind.
const (
	nodeKills    = 2
	nodeStops    = 1
	cuts         = 3
	programKills = 9
	deckSize     = nodeKills + nodeStops + cuts + programKills
)

// deal yields faults for ever. They depend on random alone, though the moment at which each strikes cannot.
func deal(random *rand.Rand, vhost *testenv.Vhost, load *traffic.Traffic) iter.Seq[fault] {
	return func(yield func(fault) bool) {
		for {
			for _, card := range random.Perm(deckSize) {
				node := vhost.Broker.Node(random.IntN(len(vhost.Broker.Nodes())))
				process := load.Processes()[random.IntN(len(load.Processes()))]
				f := fault{victim: node.Name(), pause: time.Duration(random.IntN(1000)) * time.Millisecond}
				switch {
				case card < nodeKills:
					f.kind, f.inject = "kill -9 node", restart(node, node.Kill)
				case card < nodeKills+nodeStops:
					f.kind, f.inject = "stop node", restart(node, node.Stop)
				case card < nodeKills+nodeStops+cuts:
					f.kind, f.victim, f.inject = "close connections", "on every node", vhost.CloseConnections
				default:
					f.kind, f.victim, f.inject = "kill -9 program", process, func(context.Context) error { return load.Restart(process) }
				}
				if !yield(f) {
					return
				}
			}
		}
	}
}

func restart(node *brokertest.Node, end func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := end(ctx); err != nil {
			return err
		}
		return node.Start(ctx)
	}
}
