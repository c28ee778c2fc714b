// Fill puts schedules straight into an existing store, for the benchmark in integration/scheduling.
// It writes what intake would, without the time that a million commands take to cross a broker.
package main

import (
	"context"
	"fmt"
	"time"

	"example.com/warren/scheduler/internal/store"
	"example.com/warren/shared/message"
	"example.com/warren/shared/schedule"
	"example.com/warren/shared/service"
)

type config struct {
	StoreURL string `envconfig:"STORE_URL" required:"true" desc:"the store to fill"`
	Count    int    `envconfig:"COUNT" default:"1000000" min:"1" desc:"how many schedules to add"`
}

const batchSize = 50000

func main() {
	service.Main(service.Help{About: "Adds schedules of 256 bytes, due from tomorrow on, one a second."}, run)
}

func run(ctx context.Context, _ *service.App, cfg config) error {
	db, err := store.Open(ctx, cfg.StoreURL, "the benchmark")
	if err != nil {
		return err
	}
	defer db.Close()

	m := message.Message{Type: "filler", Key: "nowhere", Body: make([]byte, 256)}
	var batch []store.Command
	for i := range cfg.Count {
		m.ID = fmt.Sprintf("filler-%09d", i)
		add, err := store.Add(schedule.Schedule{ID: m.ID, CommandID: m.ID, In: 24*time.Hour + time.Duration(i)*time.Second, Message: m})
		if batch = append(batch, add); err == nil && (len(batch) == batchSize || i == cfg.Count-1) {
			_, err = db.Apply(ctx, batch)
			batch = batch[:0]
		}
		if err != nil {
			return err
		}
	}
	return nil
}
