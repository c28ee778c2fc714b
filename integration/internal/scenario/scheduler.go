package scenario

import (
	"context"
	"slices"
	"time"

	"example.com/warren/integration/internal/program"
)

var scheduler = []Scenario{
	{Name: "scheduler/a message comes once, whole and never early", play: neverEarly},
	{Name: "scheduler/a sooner message overtakes a later one", play: overtakes},
	{Name: "scheduler/a cancelled message never comes", play: cancelled},
	{Name: "scheduler/a cancel says when it is too late or unknown", play: failedCancels},
	{Name: "scheduler/list shows what is pending, soonest first", play: listed},
	{Name: "scheduler/schedules survive a restart", play: survives(func(ctx context.Context, e *Env, p *program.Process) { e.stop(ctx, p) })},
	{Name: "scheduler/schedules survive a kill", play: survives(func(_ context.Context, e *Env, p *program.Process) { e.kill(p) }), Disruptive: true},
	{Name: "scheduler/firing goes on after a cut", play: cutScheduler, Disruptive: true},
}

// serveScheduler starts a scheduler, and a receiver on the queue to which schedule sends.
func serveScheduler(ctx context.Context, e *Env) (scheduler, receiver *program.Process) {
	return e.serve(ctx, program.Scheduler, nil), e.serve(ctx, program.SimpleReceive, nil)
}

// schedule adds each input, to come after the given delay.
func schedule(ctx context.Context, e *Env, in string, inputs ...program.Input) []program.Line {
	adder := e.start(ctx, program.Scheduler, nil, "add", "-")
	for _, input := range inputs {
		input.In, input.To = in, e.orders()
		e.write(adder, input)
	}
	answers := e.finish(ctx, adder, 0)
	e.sameIDs("add answered for", answers, inputs)
	for _, answer := range answers {
		e.require(answer.Status == "scheduled", "add answered %s", answer.Text)
	}
	return answers
}

// cancel requires the given answer to a cancel, and the exit status that goes with it.
func cancel(ctx context.Context, e *Env, id, want string) {
	status := 1
	if want == "cancelled" {
		status = 0
	}
	answer := find(e.finish(ctx, e.start(ctx, program.Scheduler, nil, "cancel", id), status), id)
	e.require(answer.Status == want, "cancelling %s was answered %q, want %s", id, answer.Text, want)
}

// pending requires that list shows these ids, in this order.
func pending(ctx context.Context, e *Env, want ...string) {
	got := program.IDs(e.finish(ctx, e.start(ctx, program.Scheduler, nil, "list"), 0))
	e.require(slices.Equal(got, want), "list shows %v, want %v", got, want)
}

func neverEarly(ctx context.Context, e *Env) error {
	_, receiver := serveScheduler(ctx, e)
	due := time.Now().Add(2 * time.Second).Truncate(time.Second)
	added := e.finish(ctx, e.start(ctx, program.Scheduler, nil, "add", "--at", due.Format(time.RFC3339), "--id", "tea-time",
		"--to", e.orders(), "--type", "order.placed", "--body", `{"order":"tea-time","item":"tea","quantity":1}`), 0)
	e.require(find(added, "tea-time").Status == "scheduled", "add answered %v", added)
	e.lines(ctx, receiver, 1)
	e.require(!time.Now().Before(due), "it came %v early", time.Until(due))
	lines := e.stop(ctx, receiver)
	e.require(len(lines) == 1 && lines[0].Body == program.Order("tea-time").Body, "the receiver got %v", lines)
	return e.err
}

func overtakes(ctx context.Context, e *Env) error {
	_, receiver := serveScheduler(ctx, e)
	schedule(ctx, e, "1h", program.Order("later"))
	sooner := orders("sooner", 20)
	e.account(ctx, schedule(ctx, e, "200ms", sooner...), receiver)
	e.intact("the receiver got", e.stop(ctx, receiver), sooner)
	return e.err
}

// cancelled waits for a message that is due after the cancelled one, which would have come by then.
func cancelled(ctx context.Context, e *Env) error {
	_, receiver := serveScheduler(ctx, e)
	schedule(ctx, e, "10s", program.Order("unwanted"))
	cancel(ctx, e, "unwanted", "cancelled")
	e.account(ctx, schedule(ctx, e, "10s", program.Order("wanted")), receiver)
	e.sameIDs("the receiver got", e.stop(ctx, receiver), []program.Input{program.Order("wanted")})
	return e.err
}

func failedCancels(ctx context.Context, e *Env) error {
	_, receiver := serveScheduler(ctx, e)
	e.account(ctx, schedule(ctx, e, "1ms", program.Order("gone")), receiver)
	cancel(ctx, e, "gone", "too-late")
	cancel(ctx, e, "never-added", "unknown")
	return e.err
}

func listed(ctx context.Context, e *Env) error {
	e.serve(ctx, program.Scheduler, nil)
	pending(ctx, e)
	for _, in := range []string{"2h", "3h", "1h"} {
		schedule(ctx, e, in, program.Order("in-"+in))
	}
	pending(ctx, e, "in-1h", "in-2h", "in-3h")
	cancel(ctx, e, "in-2h", "cancelled")
	pending(ctx, e, "in-1h", "in-3h")
	return e.err
}

// survives returns a scenario in which the scheduler is ended in the given way while schedules are pending.
func survives(end func(context.Context, *Env, *program.Process)) func(context.Context, *Env) error {
	return func(ctx context.Context, e *Env) error {
		first, receiver := serveScheduler(ctx, e)
		schedule(ctx, e, "1h", program.Order("distant"))
		soon := schedule(ctx, e, "1500ms", orders("soon", 20)...)
		end(ctx, e, first)
		e.serve(ctx, program.Scheduler, nil)
		e.account(ctx, soon, receiver)
		cancel(ctx, e, "distant", "cancelled")
		return e.err
	}
}

func cutScheduler(ctx context.Context, e *Env) error {
	server, receiver := serveScheduler(ctx, e)
	before := schedule(ctx, e, "1500ms", orders("before", 20)...)
	e.cut(ctx, server, receiver)
	e.account(ctx, slices.Concat(before, schedule(ctx, e, "1ms", orders("after", 20)...)), receiver)
	return e.err
}
