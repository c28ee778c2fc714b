// Package soak_test runs all four patterns on a cluster of three while nodes, connections and programs are killed at
// random, and then accounts for every message. `go test` runs a short soak, and `make soak` a long one.
package soak_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"example.com/warren/integration/brokertest"
	"example.com/warren/integration/internal/testenv"
	"example.com/warren/integration/internal/traffic"
	"example.com/warren/integration/internal/wait"
)

var (
	seed     = flag.Uint64("seed", 0, "chooses the faults and the pauses between them; random when 0")
	messages = flag.Int("messages", 10_000, "go on until at least so many messages are confirmed")
	faults   = flag.Int("faults", deckSize, "and at least so many faults are injected")
	rate     = flag.Int("rate", 300, "messages a second offered to the work queue; the other patterns get a part of that")
)

// stepLimit is how long any one fault, recovery or settling may take.
const stepLimit = 5 * time.Minute

func TestMain(m *testing.M) { testenv.Main(m, brokertest.Options{Nodes: 3}) }

func TestNothingIsLostUnderRandomFaults(t *testing.T) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("seed %d (to repeat these faults: go test ./integration/soak -seed %[1]d -messages %d -faults %d -rate %d)", *seed, *messages, *faults, *rate)
	testenv.Must(t, testenv.Programs().Prepare())
	vhost := testenv.NewVhost(t)
	load, err := traffic.Start(testenv.Context(t), traffic.Config{
		URL: vhost.URL, Programs: testenv.Programs(),
		Rates: map[traffic.Pattern]int{traffic.WorkQueue: *rate, traffic.Fanout: *rate / 4, traffic.RPC: *rate / 4, traffic.Scheduled: *rate / 8},
	})
	testenv.Must(t, err)
	defer load.Close()

	began, injected, kinds := time.Now(), 0, map[string]int{}
	step := func(do func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(t.Context(), stepLimit)
		defer cancel()
		return do(ctx)
	}
	testenv.Must(t, wait.Sleep(t.Context(), traffic.QueueAge))
	for fault := range deal(rand.New(rand.NewPCG(*seed, 0)), vhost, load) {
		t.Logf("%5.0fs %9d confirmed  %s %s", time.Since(began).Seconds(), load.Messages(), fault.kind, fault.victim)
		testenv.Must(t, step(fault.inject))
		testenv.Must(t, wait.Sleep(t.Context(), fault.pause))
		testenv.Must(t, step(load.AwaitFlow))
		kinds[fault.kind]++
		if injected++; injected >= *faults && load.Messages() >= *messages {
			break
		}
	}
	err = step(load.Settle)

	var table strings.Builder
	load.WriteTally(&table)
	t.Logf("seed %d, RabbitMQ %s on the %s runtime: %d messages and %d faults in %v\n%v\n%s", *seed, vhost.Broker.Version(),
		vhost.Broker.Runtime(), load.Messages(), injected, time.Since(began).Round(time.Second), kinds, &table)
	testenv.Must(t, err)
	for pattern, tally := range load.Tallies() {
		if tally.Parked > 0 {
			t.Errorf("%s parked %d sound messages", pattern, tally.Parked)
		}
	}
}
