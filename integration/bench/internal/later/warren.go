package later

import (
	"context"
	"fmt"
	"time"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/shell"
	"example.com/warren/integration/bench/internal/stream"
	"example.com/warren/integration/internal/program"
	"example.com/warren/shared/message"
	"example.com/warren/shared/rabbit"
	"example.com/warren/shared/schedule"
)

// inFlight is as many commands as `scheduler add` keeps unanswered.
const inFlight = 4096

// Warren is the scheduler program with its default settings, and a schedule.Client that streams commands to it.
func Warren(ctx context.Context, t *measure.Trial, databaseURL string) (Add, error) {
	if _, err := shell.Serve(ctx, t, program.Settings{"STORE_URL": databaseURL}, program.Scheduler); err != nil {
		return nil, err
	}
	client := rabbit.New(rabbit.Config{URL: t.URL})
	t.Defer(client.Close)
	scheduler := schedule.NewClient(client.Caller(rabbit.Route{Exchange: rabbit.Exchange{Name: string(schedule.DefaultName)}}))

	return func(ids []string, due time.Time) error {
		start := func(id string) (*schedule.Pending, error) {
			order := message.Message{ID: id, Type: stream.OrderType, ContentType: message.JSON, Key: queue, Body: body}
			return scheduler.Start(ctx, schedule.Schedule{At: due, Message: order}), nil
		}
		return measure.Windowed(inFlight, ids, start, func(command *schedule.Pending) error {
			answer, err := command.Wait()
			if err == nil && answer.Status != schedule.Scheduled {
				return fmt.Errorf("schedule %s was answered %s: %s", answer.ID, answer.Status, answer.Reason)
			}
			return err
		})
	}, nil
}
