package postgres_test

import (
	"errors"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"example.com/warren/integration/brokertest/postgres"
)

func TestDatabasesAreSeparateAndSurviveARestart(t *testing.T) {
	ctx := t.Context()
	server, err := postgres.Start(ctx, "fsync=on")
	if errors.Is(err, postgres.ErrUnavailable) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	exec := func(url, sql string) (rows int64, err error) {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return 0, err
		}
		defer conn.Close(ctx)
		tag, err := conn.Exec(ctx, sql)
		return tag.RowsAffected(), err
	}

	first, err := server.NewDatabase(ctx)
	require.NoError(t, err)
	second, err := server.NewDatabase(ctx)
	require.NoError(t, err)
	_, err = exec(first, "CREATE TABLE kept AS SELECT 1")
	require.NoError(t, err)
	_, err = exec(second, "SELECT * FROM kept")
	require.ErrorContains(t, err, "does not exist")

	rows, err := exec(first, "SELECT WHERE current_setting('fsync') = 'on'")
	require.NoError(t, err)
	require.EqualValues(t, 1, rows, "the setting did not override the default")

	require.NoError(t, server.Stop(ctx))
	_, err = exec(first, "SELECT 1")
	require.Error(t, err, "a stopped server answered")

	require.NoError(t, server.Start(ctx))
	require.NoError(t, server.Restart(ctx))
	rows, err = exec(first, "SELECT * FROM kept")
	require.NoError(t, err)
	require.EqualValues(t, 1, rows)

	require.NoError(t, server.Close())
	_, err = exec(first, "SELECT 1")
	require.Error(t, err, "a closed server answered")
}
