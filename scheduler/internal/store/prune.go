package store

import (
	"context"
	"fmt"
	"time"
)

const (
	// retention is how long commands and finished schedules are remembered.
	retention  = 7 * 24 * time.Hour
	pruneEvery = time.Minute
	pruneRows  = 1000 // at a time, so that firing never waits long
)

// KeepPruning deletes what has been finished for seven days, until ctx ends.
func (s *Store) KeepPruning(ctx context.Context) {
	for {
		pause := pruneEvery
		if deleted, err := s.prune(ctx, retention); err == nil && deleted >= pruneRows {
			pause = 20 * time.Millisecond
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) prune(ctx context.Context, age time.Duration) (deleted int64, err error) {
	const statement = `DELETE FROM %[1]s WHERE id IN (SELECT id FROM %[1]s WHERE finished_at < $1 ORDER BY finished_at LIMIT $2)`
	err = s.write(ctx, "pruning", 0, func(ctx context.Context, tx *transaction) error {
		for _, table := range []string{"scheduler_schedules", "scheduler_commands"} {
			result, err := tx.ExecContext(ctx, fmt.Sprintf(statement, table), micros(tx.now.Add(-age)), pruneRows)
			if err != nil {
				return err
			}
			rows, _ := result.RowsAffected() // both drivers know it
			deleted += rows
		}
		return nil
	})
	return deleted, err
}
