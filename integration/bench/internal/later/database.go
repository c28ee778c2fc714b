package later

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"example.com/warren/integration/bench/internal/measure"
	"example.com/warren/integration/brokertest/postgres"
)

// Database is one PostgreSQL for all trials, started when the first needs it. The zero value is ready.
type Database struct {
	server *postgres.Server
	// Version describes the server, once it has been used.
	Version string
}

// Close ends the server, if it was started.
func (d *Database) Close() error {
	if d.server == nil {
		return nil
	}
	return d.server.Close()
}

// fresh returns the URL of an empty database. Its tables go with the trial, so that no later one pays for their vacuum,
// and a checkpoint comes first for the same reason.
func (d *Database) fresh(ctx context.Context, t *measure.Trial) (url string, err error) {
	if d.server == nil {
		if d.server, err = postgres.Start(ctx, "fsync=on"); err != nil {
			return "", err
		}
	}
	if url, err = d.server.NewDatabase(ctx); err != nil {
		return "", err
	}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", fmt.Errorf("connecting to PostgreSQL: %w", err)
	}
	t.Defer(func() error {
		after := context.WithoutCancel(ctx)
		defer conn.Close(after)
		_, err := conn.Exec(after, "DROP SCHEMA public CASCADE")
		return err
	})
	if _, err := conn.Exec(ctx, "CHECKPOINT"); err != nil {
		return "", err
	}
	const describe = `SELECT format('PostgreSQL %s, fsync %s', split_part(current_setting('server_version'), ' ', 1), current_setting('fsync'))`
	return url, conn.QueryRow(ctx, describe).Scan(&d.Version)
}
