package main

import (
	"context"

	"example.com/warren/integration/bench/internal/call"
	"example.com/warren/integration/bench/internal/later"
	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/shell"
	"example.com/warren/integration/bench/internal/stream"
	"example.com/warren/integration/internal/program"
	"example.com/warren/shared/rabbit"
)

type settings = measure.Settings

// rivals makes the rows that set Warren against others. The peers' settings are the best of those tried with -tune.
type rivals struct {
	receiver, server settings // the programs' defaults
	database         later.Database
}

func (r *rivals) rows(ctx context.Context, programs *program.Catalog) (_ []measure.Row, err error) {
	if r.receiver, err = shell.Defaults(ctx, programs, program.SimpleReceive); err != nil {
		return nil, err
	}
	if r.server, err = shell.Defaults(ctx, programs, program.RPCServer); err != nil {
		return nil, err
	}
	return []measure.Row{
		small(rabbit.Quorum), small(rabbit.Classic), large(), r.defaults(), fanout(),
		r.calls(rabbit.Quorum), r.calls(rabbit.Classic), r.oneMessage(), r.oneCall(), r.scheduler(), r.binaries(),
	}, nil
}

func atLeast(times float64, against ...string) measure.Target {
	return measure.Target{Subject: "warren", Metric: measure.Rate, Bound: times, Against: against}
}

func atMost(times float64, metric measure.Metric, against ...string) measure.Target {
	return measure.Target{Subject: "warren", Metric: metric, Bound: times, Against: against}
}

const (
	streamMethod = "From the first publish until every message is both stored and handled."
	tunedMethod  = streamMethod + " watermill-tx sends batches in transactions, and the others single messages with confirms."
)

// A peer that publishes with confirms takes one message in each call, as Warren does. Watermill's transactions store as
// safely and are faster, but need a caller with a batch in hand, so they get a verdict of their own.
var confirming = []string{"watermill", "gocdk"}

const transactional = "watermill-tx"

// tuning has the settings of each contestant in a row of streams.
type tuning struct{ warren, ceiling, watermill, watermillTx, gocdk settings }

func (t tuning) contestants(shape stream.Shape) []measure.Contestant {
	return []measure.Contestant{
		{Name: "warren", Role: measure.Warren, Work: shape.Throughput(stream.Warren), Settings: t.warren},
		{Name: "ceiling", Role: measure.Bare, Work: shape.Throughput(stream.Bare), Settings: t.ceiling},
		{Name: "watermill", Role: measure.Peer, Work: shape.Throughput(stream.Watermill), Settings: t.watermill},
		{Name: transactional, Role: measure.Peer, Work: shape.Throughput(stream.Watermill), Settings: t.watermillTx},
		{Name: "gocdk", Role: measure.Peer, Work: shape.Throughput(stream.GoCDK), Settings: t.gocdk},
	}
}

var forSmall = tuning{
	warren:      settings{"senders": 0, "workers": 8, "prefetch": 1024},
	ceiling:     settings{"window": 2048, "prefetch": 1024, "acks": 256, "coalesce": 1},
	watermill:   settings{"senders": 256, "pool": 1, "consumers": 1, "prefetch": 1024},
	watermillTx: settings{"senders": 4, "pool": 1, "batch": 256, "consumers": 1, "prefetch": 1024},
	gocdk:       settings{"senders": 1024, "topics": 2, "consumers": 1, "prefetch": 0},
}

func small(queueType rabbit.QueueType) measure.Row {
	best := forSmall
	if queueType == rabbit.Quorum {
		best.watermill, best.gocdk = best.watermill.With(settings{"consumers": 4}), best.gocdk.With(settings{"consumers": 4})
	}
	return measure.Row{
		Name: string(queueType), Title: "Work queue, 256 B, " + string(queueType), Method: tunedMethod, Count: 50_000,
		Contestants: best.contestants(stream.Shape{QueueType: queueType, Size: 256}),
		Targets: []measure.Target{
			atLeast(2, confirming...), atLeast(2, transactional), atLeast(0.9, "ceiling"),
			atMost(0.5, measure.CPU, confirming...), atMost(0.5, measure.CPU, transactional),
		},
	}
}

func large() measure.Row {
	return measure.Row{
		Name: "large", Title: "Work queue, 64 KiB, quorum", Method: tunedMethod, Count: 8_000,
		Contestants: tuning{
			warren:      settings{"senders": 0, "workers": 64, "prefetch": 256},
			ceiling:     settings{"window": 128, "prefetch": 128, "acks": 32, "coalesce": 1},
			watermill:   settings{"senders": 256, "pool": 1, "consumers": 1, "prefetch": 128},
			watermillTx: settings{"senders": 4, "pool": 1, "batch": 32, "consumers": 1, "prefetch": 512},
			gocdk:       settings{"senders": 512, "topics": 4, "consumers": 1, "prefetch": 0},
		}.contestants(stream.Shape{QueueType: rabbit.Quorum, Size: 64 << 10}),
		Targets: []measure.Target{atLeast(1.4, confirming...), atLeast(1.4, transactional)},
	}
}

func fanout() measure.Row {
	return measure.Row{
		Name: "fanout", Title: "Fanout to 4 subscribers, 256 B", Count: 15_000,
		Method:      tunedMethod + " Each subscriber has its own connection and durable classic queue, and a message counts once.",
		Contestants: forSmall.contestants(stream.Shape{QueueType: rabbit.Classic, Size: 256, Subscribers: 4}),
		Targets:     []measure.Target{atLeast(2, confirming...), atLeast(2, transactional)},
	}
}

func (r *rivals) defaults() measure.Row {
	shape := stream.Shape{QueueType: rabbit.Quorum, Size: 256}
	return measure.Row{
		Name: "defaults", Title: "Work queue, 256 B, quorum, default settings", Count: 800,
		Method: streamMethod + " Each sends from one goroutine, and the peers are as they come, plus confirms and persistence. " +
			"Warren has simple-receive's settings and streams as simple-send does; warren-blocking awaits each confirm, as the peers must.",
		Contestants: []measure.Contestant{
			{Name: "warren", Role: measure.Warren, Work: shape.Throughput(stream.Warren), Settings: r.receiver, Count: 30_000},
			{Name: "warren-blocking", Role: measure.Warren, Work: shape.Throughput(stream.Warren), Settings: r.blocking()},
			{Name: "watermill", Role: measure.Peer, Work: shape.Throughput(stream.Watermill), Count: 400},
			{Name: "gocdk", Role: measure.Peer, Work: shape.Throughput(stream.GoCDK)},
			{Name: "tutorial", Role: measure.Peer, Work: shape.Throughput(stream.Bare), Settings: settings{"window": 1, "prefetch": 1}},
		},
		Targets: []measure.Target{atLeast(10, "watermill"), atLeast(10, "gocdk"), atLeast(10, "tutorial")},
	}
}

func (r *rivals) calls(queueType rabbit.QueueType) measure.Row {
	shape := call.Shape{QueueType: queueType, Callers: 64}
	return measure.Row{
		Name: "rpc-" + string(queueType), Title: "RPC, 64 callers, " + string(queueType), Count: 20_000,
		Method: "Calls of 256 B, each with a deadline, decoded and answered in JSON. warren-defaults has rpc-server's settings.",
		Contestants: []measure.Contestant{
			{Name: "warren", Role: measure.Warren, Work: shape.Work(call.Warren), Settings: settings{"workers": 64, "prefetch": 256}},
			{Name: "warren-defaults", Role: measure.Warren, Work: shape.Work(call.Warren), Settings: r.server},
			{Name: "ceiling", Role: measure.Bare, Work: shape.Work(call.Direct), Settings: settings{"prefetch": 256, "acks": 64, "coalesce": 1}},
			{Name: "tutorial", Role: measure.Peer, Work: shape.Work(call.Tutorial), Settings: settings{"prefetch": 1}, Count: 2_000},
		},
		Targets: []measure.Target{atLeast(4, "tutorial"), atLeast(0.9, "ceiling")},
	}
}

var (
	percentiles = []measure.Metric{measure.P50, measure.P99}
	noAddedWait = []measure.Target{atMost(1.1, measure.P50, "bare"), atMost(1.1, measure.P99, "bare")}
)

func (r *rivals) oneMessage() measure.Row {
	shape := stream.Shape{QueueType: rabbit.Quorum, Size: 256}
	return measure.Row{
		Name: "one-message", Title: "One message at a time, quorum", Count: 1_500, Targets: noAddedWait, Charted: percentiles,
		Method: "Each message is both confirmed and handled before the next is sent.",
		Contestants: []measure.Contestant{
			{Name: "warren", Role: measure.Warren, Work: shape.Latency(stream.Warren), Settings: r.blocking()},
			{Name: "bare", Role: measure.Bare, Work: shape.Latency(stream.Bare), Settings: settings{"prefetch": r.receiver["prefetch"]}},
		},
	}
}

func (r *rivals) oneCall() measure.Row {
	shape := call.Shape{QueueType: rabbit.Quorum, Callers: 1}
	return measure.Row{
		Name: "one-call", Title: "One call at a time, quorum", Count: 1_500, Targets: noAddedWait, Charted: percentiles,
		Method: "Each call is answered before the next is made.",
		Contestants: []measure.Contestant{
			{Name: "warren", Role: measure.Warren, Work: shape.Work(call.Warren), Settings: r.server},
			{Name: "bare", Role: measure.Bare, Work: shape.Work(call.Direct), Settings: settings{"prefetch": r.server["prefetch"]}},
		},
	}
}

func (r *rivals) scheduler() measure.Row {
	river := r.database.Work(later.River, later.RiverNotice)
	return measure.Row{
		Name: "scheduler", Title: "Scheduler on PostgreSQL", Count: 100_000, Phases: later.Phases, MaxRounds: 3,
		Method: "Messages of 256 B, all due at one moment. Taking in lasts until the last is committed, and firing from the due time " +
			"until the last has come out of a quorum queue. Warren answers each command and recognises a repeat; river is given " +
			"batches to COPY, and river-plain one job in each call, with the 100 workers of River's own examples.",
		Contestants: []measure.Contestant{
			{Name: "warren", Role: measure.Warren, Work: r.database.Work(later.Warren, 0)},
			{Name: "river", Role: measure.Peer, Work: river, Settings: settings{"senders": 2, "batch": 1000, "workers": 2000, "cooldown": 2, "coalesce": 1}},
			{Name: "river-plain", Role: measure.Peer, Work: river, Settings: settings{"senders": 64, "workers": 100}, Count: 3_000},
		},
		Targets: []measure.Target{atLeast(2, "river"), atLeast(2, "river-plain")},
	}
}

func (r *rivals) binaries() measure.Row {
	shape := stream.Shape{QueueType: rabbit.Quorum, Size: 256, Decode: true}
	pair := shell.Pair{Sender: program.SimpleSend, Receiver: program.SimpleReceive, Size: shape.Size}
	return measure.Row{
		Name: "binaries", Title: "The binaries, file to stdout, 256 B, quorum", Count: 50_000,
		Method: "From the start of simple-send on a file until simple-receive has printed every order to another. " +
			"The library has the same settings, and a handler that decodes each order.",
		Contestants: []measure.Contestant{
			{Name: "binaries", Role: measure.Warren, Work: pair.Work, Settings: r.receiver},
			{Name: "library", Role: measure.Warren, Work: shape.Throughput(stream.Warren), Settings: r.receiver},
		},
		Targets: []measure.Target{{Subject: "binaries", Metric: measure.Rate, Bound: 0.8, Against: []string{"library"}}},
	}
}

// blocking is simple-receive's settings, with one sender that awaits each confirm.
func (r *rivals) blocking() settings {
	return settings{"senders": 1, "workers": r.receiver["workers"], "prefetch": r.receiver["prefetch"]}
}
