package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
)

// commandsInFlight is more than a scheduler's prefetch, so that it never waits for us.
const commandsInFlight = 4096

type cancelCommand struct {
	IDs []string `arg:"" name:"id" help:"The schedules to cancel."`
}

func (c *cancelCommand) Run(ctx context.Context, env *environment) error {
	left := c.IDs
	err := env.send(ctx, schedule.Cancelled, func(ctx context.Context, send func(schedule.Command)) {
		for ; len(left) > 0 && ctx.Err() == nil; left = left[1:] {
			send(schedule.Cancel(left[0]))
		}
	})
	if err == nil && len(left) > 0 {
		return fmt.Errorf("stopped before %s, with %d not cancelled", left[0], len(left))
	}
	return err
}

type listCommand struct{}

func (listCommand) Run(ctx context.Context, env *environment) error {
	scheduler, err := env.connect(ctx)
	if err != nil {
		return err
	}
	if scheduler.Unattended() {
		return fmt.Errorf("no scheduler is running on queue %q, and only one that is can list: start `scheduler`", env.Name.Queue())
	}
	for entry, err := range scheduler.List(ctx, env.Timeout) {
		if err == nil {
			err = env.out.Print(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// connect returns a client, once the queue of commands is there.
func (env *environment) connect(ctx context.Context) (*schedule.Client, error) {
	env.app.ReadyWhen(env.client.Ready)
	if err := env.Await(ctx, func(ctx context.Context) error { return env.client.Declare(ctx, env.route()) }); err != nil {
		return nil, err
	}
	scheduler := schedule.NewClient(env.client.Caller(env.route()))
	scheduler.Unattended = watchAttendance(ctx, env.client, env.Name.Queue())
	return scheduler, nil
}

type sent struct {
	*schedule.Pending
	release context.CancelFunc
}

// send sends the commands that produce makes, many at a time, and prints their answers in order. It
// fails unless every answer is the one wanted. After SIGTERM those in flight may still finish.
func (env *environment) send(ctx context.Context, want schedule.Status, produce func(context.Context, func(schedule.Command))) error {
	scheduler, err := env.connect(ctx)
	if err != nil {
		return err
	}
	work, stop := message.Graceful(ctx)
	defer stop()
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()

	inFlight := make(chan sent, commandsInFlight)
	go func() {
		defer close(inFlight)
		produce(reading, func(command schedule.Command) {
			ctx, release := context.WithTimeout(work, env.Timeout)
			inFlight <- sent{scheduler.Start(ctx, command), release}
		})
	}()

	var all tally
	for command := range inFlight {
		answer, err := command.Wait()
		command.release()
		if err != nil {
			slog.Error("the command failed", "id", answer.ID, "cause", err)
		} else {
			err = env.out.Print(answer)
			all.fatal = cmp.Or(all.fatal, err)
		}
		if errors.Is(err, message.ErrNotSent) || errors.Is(err, message.ErrMisconfigured) {
			// The broker took nothing for a whole timeout. Each further command would wait as long.
			all.fatal = cmp.Or(all.fatal, fmt.Errorf("gave up at %s: %w", answer.ID, err))
		}
		if all.add(answer, want); all.fatal != nil {
			stopReading()
		}
	}
	return all.conclude(want)
}

// tally counts answers.
type tally struct {
	total, unwanted, queued, repeats int
	fatal                            error
}

func (t *tally) add(answer schedule.Answer, want schedule.Status) {
	t.total++
	if answer.Status != want {
		t.unwanted++
	}
	if answer.Status == schedule.Queued {
		t.queued++
	}
	if answer.Repeat {
		t.repeats++
	}
}

func (t *tally) conclude(want schedule.Status) error {
	if t.repeats > 0 && want == schedule.Scheduled {
		slog.Warn(`some commands repeated an id of the last seven days, and changed nothing; to replace a schedule, give the line a new "id" and name the old one in "schedule"`, "count", t.repeats)
	}
	switch {
	case t.fatal != nil || t.unwanted == 0:
		return t.fatal
	case t.queued > 0:
		return fmt.Errorf("%d of %d not %s; no scheduler answered %d, which wait in the queue and apply when one runs", t.unwanted, t.total, want, t.queued)
	default:
		return fmt.Errorf("%d of %d not %s", t.unwanted, t.total, want)
	}
}
