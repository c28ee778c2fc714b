package scenario

import (
	"context"
	"slices"
	"strconv"
	"time"

	"example.com/warren/integration/internal/program"
)

var rpc = []Scenario{
	{Name: "rpc/run bare, the client asks for sample quotes", play: bareClient},
	{Name: "rpc/many calls in flight each get their own reply", play: manyCalls},
	{Name: "rpc/several servers take turns", play: severalServers},
	{Name: "rpc/replies come in several types", play: replyTypes},
	{Name: "rpc/a remote error is not a timeout, and is not retried", play: remoteErrors},
	{Name: "rpc/a call times out, and later ones work", play: timeout},
	{Name: "rpc/a request carries its deadline and expires with it", play: requestExpires},
	{Name: "rpc/a call to no queue is unroutable", play: unroutable},
	{Name: "rpc/another server answers for one that was killed", play: killedServer, Disruptive: true},
	{Name: "rpc/calls work again after a cut", play: cutRPC, Disruptive: true},
}

// quotes returns n requests, for the quantities 1 to n.
func quotes(n int) []program.Input {
	inputs := make([]program.Input, n)
	for i := range inputs {
		inputs[i] = program.Quote("call-"+strconv.Itoa(i), "tea", i+1)
	}
	return inputs
}

// offered requires that each request has an offer for its own quantity, at one price.
func offered(e *Env, answers []program.Line, requests []program.Input) {
	price := find(answers, requests[0].ID).Body.TotalCents / requests[0].Body.Quantity
	for _, request := range requests {
		answer := find(answers, request.ID)
		e.require(answer.Type == "quote.offered" && price > 0 && answer.Body.TotalCents == price*request.Body.Quantity,
			"%s, for %d at %d cents, was answered %s", request.ID, request.Body.Quantity, price, answer.Text)
	}
}

func bareClient(ctx context.Context, e *Env) error {
	e.serve(ctx, program.RPCServer, nil)
	answers := e.finish(ctx, e.start(ctx, program.RPCClient, nil), 0)
	e.require(hasType(answers, "quote.offered"), "it printed %v, want an offer", answers)
	return e.err
}

// manyCalls makes the first call the slowest, so that replies come in another order than requests.
func manyCalls(ctx context.Context, e *Env) error {
	e.serve(ctx, program.RPCServer, program.Settings{"WORKERS": "32", "PREFETCH": "64"})
	requests := quotes(200)
	for i := range requests {
		requests[i].Body.WorkMS = i * 7 % 20
	}
	requests[0].Body.WorkMS = 1000
	answers := e.send(ctx, program.RPCClient, nil, requests...)
	offered(e, answers, requests)
	e.require(slices.Index(program.IDs(answers), requests[0].ID) > 0, "the other calls waited for the slow one")
	return e.err
}

func severalServers(ctx context.Context, e *Env) error {
	e.serve(ctx, program.RPCServer, nil)
	e.serve(ctx, program.RPCServer, nil)
	requests := taking(5, quotes(200)...)
	answers := e.send(ctx, program.RPCClient, nil, requests...)
	offered(e, answers, requests)
	served := map[string]int{}
	for _, answer := range answers {
		served[answer.Body.Server]++
	}
	e.require(len(served) == 2, "the answers came from %v, want two servers", served)
	return e.err
}

func replyTypes(ctx context.Context, e *Env) error {
	e.serve(ctx, program.RPCServer, nil)
	answers := e.send(ctx, program.RPCClient, nil, program.Quote("coffee", "coffee", 2), program.Quote("gravel", "gravel", 2))
	e.require(find(answers, "coffee").Type == "quote.offered" && find(answers, "gravel").Type == "quote.declined",
		"got %v, want coffee offered and gravel declined", answers)
	return e.err
}

func remoteErrors(ctx context.Context, e *Env) error {
	e.serve(ctx, program.RPCServer, nil)
	flaky, sound := program.Quote("flaky", "tea", 1), program.Quote("sound", "tea", 1)
	flaky.Body.FailAttempts = 1
	client := e.start(ctx, program.RPCClient, nil, "-")
	e.write(client, program.Quote("none", "tea", 0), flaky, program.Input{ID: "strange", Type: "quote.haggle"}, sound)
	answers := e.finish(ctx, client, 1)
	for _, id := range []string{"none", "flaky"} {
		failure := find(answers, id).Error
		e.require(failure.Code != "" && failure.Code != "timeout" && failure.Message != "", "%s failed with %+v, want the handler's error", id, failure)
	}
	e.require(find(answers, "strange").Error.Code == "unknown_type", "an unknown type was answered %s", find(answers, "strange").Text)
	offered(e, answers, []program.Input{sound})
	return e.err
}

// timeout gives the server one worker, so the later call is answered only if the deadline also ended the handler.
func timeout(ctx context.Context, e *Env) error {
	e.serve(ctx, program.RPCServer, program.Settings{"WORKERS": "1"})
	client := e.start(ctx, program.RPCClient, program.Settings{"TIMEOUT": "10s"}, "-")
	e.write(client, taking(forever, program.Quote("slow", "tea", 1))...)
	slow := find(e.lines(ctx, client, 1), "slow")
	e.require(slow.Error.Code == "timeout", "the slow call ended %s", slow.Text)
	later := quotes(3)
	e.write(client, later...)
	offered(e, e.finish(ctx, client, 1), later)
	return e.err
}

func requestExpires(ctx context.Context, e *Env) error {
	e.stop(ctx, e.serve(ctx, program.RPCServer, nil))
	e.write(e.start(ctx, program.RPCClient, program.Settings{"TIMEOUT": "1h"}, "-"), quotes(1)...)
	m := e.takeOne(ctx, e.rpcQueue())
	text, _ := m.Headers["deadline"].(string)
	deadline, _ := time.Parse(time.RFC3339, text)
	lifetime, _ := time.ParseDuration(m.Expiration + "ms")
	e.require((time.Until(deadline)-time.Hour).Abs() < limit, "deadline %q, want an hour from now", text)
	e.require((lifetime-time.Hour).Abs() < limit, "expiration %q, want an hour", m.Expiration)
	e.require(m.ReplyTo != "" && m.CorrelationId != "", "reply_to %q, correlation_id %q", m.ReplyTo, m.CorrelationId)
	return e.err
}

func unroutable(ctx context.Context, e *Env) error {
	client := e.start(ctx, program.RPCClient, nil, "-")
	e.write(client, program.Quote("nowhere", "tea", 1))
	answer := find(e.finish(ctx, client, 1), "nowhere")
	e.require(answer.Error.Code == "unroutable", "the call ended %q", answer.Text)
	return e.err
}

func killedServer(ctx context.Context, e *Env) error {
	first := e.serve(ctx, program.RPCServer, program.Settings{"WORKERS": "1", "PREFETCH": "20"})
	requests := taking(200, quotes(20)...)
	client := e.start(ctx, program.RPCClient, nil, "-")
	e.write(client, requests...)
	e.lines(ctx, client, 1)
	e.kill(first)
	e.serve(ctx, program.RPCServer, program.Settings{"WORKERS": "20", "PREFETCH": "20"})
	answers := e.finish(ctx, client, 0)
	e.sameIDs("the client printed", answers, requests)
	offered(e, answers, requests)
	return e.err
}

// cutRPC has a call in flight at the cut: its failure shows that the client has noticed.
func cutRPC(ctx context.Context, e *Env) error {
	server := e.serve(ctx, program.RPCServer, program.Settings{"WORKERS": "4", "PREFETCH": "4"})
	requests := quotes(10)
	client := e.start(ctx, program.RPCClient, nil, "-")
	e.write(client, taking(forever, program.Quote("cut", "tea", 1))...)
	e.write(client, requests[0])
	e.lines(ctx, client, 1)
	e.cut(ctx, server)
	cut := find(e.lines(ctx, client, 2), "cut")
	e.require(cut.Error.Code == "outcome_unknown", "the call in flight ended %s", cut.Text)
	e.write(client, requests[1:]...)
	offered(e, e.finish(ctx, client, 1), requests)
	return e.err
}
