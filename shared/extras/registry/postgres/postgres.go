// Package postgres keeps the registry in PostgreSQL, for workers on any number of hosts.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"example.com/warren/shared/extras/registry/sqlstore"
)

// writers leaves room for several processes within PostgreSQL's default of 100 connections.
const writers = 16

// misplaced finds an @ that does not end the login, or a password before the ?. Part of a password would
// then be taken for the host or the database, and errors name those.
var misplaced = regexp.MustCompile(`^[^/]*://([^/?#@]*[/?#@].*@|[^?]*password=)`)

// session has the server find a client that vanished within seconds, not hours: the rows that it had
// claimed stay locked until then, and hold up the workers that its messages go to next.
const session = `SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5; SET tcp_user_timeout = '15s'`

// Open opens or creates the registry in the database at a postgres:// URL. Each running handler holds
// a connection, and sixteen run at most.
func Open(ctx context.Context, url string) (*sqlstore.Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil || misplaced.MatchString(url) { // err may quote the password
		return nil, fmt.Errorf("%w: write postgres://user:password@host:port/database, check its options and the files that they name, "+
			"and percent-encode special characters (? is %%3F, # is %%23, / is %%2F, @ is %%40, %% is %%25)", sqlstore.ErrAddress)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, session)
		return err
	}))
	db.SetMaxIdleConns(writers + 1)
	store, err := sqlstore.New(ctx, db, sqlstore.Engine{Dialect: goose.DialectPostgres, Writers: writers})
	if err != nil {
		return nil, fmt.Errorf("opening the registry in database %q on %s: %w", config.Database, config.Host, err)
	}
	return store, nil
}
