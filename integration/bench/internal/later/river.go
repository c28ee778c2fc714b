package later

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"example.com/warren/integration/bench/internal/bare"
	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/bench/internal/stream"
	"example.com/warren/shared/message"
)

// RiverNotice is how far ahead River looks for due jobs, and how often. With less notice it would start late.
const RiverNotice = 5 * time.Second

// publication is a job that publishes a message.
type publication struct {
	ID   string          `json:"id"`
	Body json.RawMessage `json:"body"`
}

func (publication) Kind() string { return "publication" }

// River runs workers that each publish one message and await its confirm, on one shared channel. So many senders insert
// jobs: one at a time, or with the setting batch through COPY. cooldown is the least milliseconds between two fetches.
//
// It does less than Warren at intake. Its callers write straight to the database, where Warren's commands cross a quorum
// queue, and can so be given while the database is down. It does not recognise a repeated command either: COPY fails on
// a duplicate of a unique job, so the jobs here are not unique.
func River(ctx context.Context, t *measure.Trial, databaseURL string) (Add, error) {
	client, err := startRiver(ctx, t, databaseURL)
	if err != nil {
		return nil, err
	}
	return func(ids []string, due time.Time) error {
		options := &river.InsertOpts{}
		if time.Now().Before(due) { // else the warm-up would wait for River's next look at its schedule
			options.ScheduledAt = due
		}
		if t.Settings["batch"] == 0 {
			return measure.Share(t.Settings["senders"], ids, func(_ int, id string) error {
				_, err := client.Insert(ctx, publication{id, body}, options)
				return err
			})
		}
		return measure.Share(t.Settings["senders"], slices.Collect(slices.Chunk(ids, t.Settings["batch"])), func(_ int, batch []string) error {
			jobs := make([]river.InsertManyParams, len(batch))
			for i, id := range batch {
				jobs[i] = river.InsertManyParams{Args: publication{id, body}, InsertOpts: options}
			}
			_, err := client.InsertManyFast(ctx, jobs)
			return err
		})
	}, nil
}

func startRiver(ctx context.Context, t *measure.Trial, databaseURL string) (*river.Client[pgx.Tx], error) {
	pool, err := pgxpool.New(ctx, databaseURL)
	if err != nil {
		return nil, err
	}
	t.Defer(func() error { pool.Close(); return nil })
	driver, quiet := riverpgxv5.New(pool), slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}

	publisher, err := bare.OpenPublisher(t)
	if err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[publication]) error {
		order := amqp.Publishing{MessageId: job.Args.ID, Type: stream.OrderType, ContentType: message.JSON, Body: job.Args.Body}
		err := publisher.Store(ctx, "", queue, order)
		t.Check(err)
		return err
	}))
	cooldown := time.Duration(t.Settings["cooldown"]) * time.Millisecond // zero leaves River's defaults
	client, err := river.NewClient(driver, &river.Config{
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: t.Settings["workers"]}},
		Workers: workers, FetchCooldown: cooldown, FetchPollInterval: cooldown, Logger: quiet,
	})
	if err != nil {
		return nil, err
	}
	if err := client.Start(ctx); err != nil {
		return nil, err
	}
	t.Defer(func() error { return client.Stop(context.WithoutCancel(ctx)) })
	return client, nil
}
