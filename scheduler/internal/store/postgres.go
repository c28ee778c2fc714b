package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

// session sets up each connection. The timeouts free the locks of a replica that is paused or cut off.
// The rest keeps the planner on the indexes: a table can go from empty to huge and back faster than
// its statistics follow.
const session = `
	SET idle_in_transaction_session_timeout = '5s'; SET tcp_user_timeout = '5s';
	SET default_transaction_isolation = 'read committed';
	SET plan_cache_mode = force_custom_plan; SET jit = off;
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off`

func postgres(url string) (engine, error) {
	// A password with a bare /, ?, # or @ is read in part as the host or database, which errors quote.
	// So is one after an & that should have been a ?.
	_, rest, _ := strings.Cut(url, "://")
	login := rest[:max(strings.LastIndex(rest, "@"), 0)]
	config, err := pgx.ParseConfig(url)
	if err != nil || strings.ContainsAny(login, "/?#@") || strings.Contains(config.Database+config.Host, "password=") {
		return engine{}, fmt.Errorf("%w: it is not of the form postgres://user:password@host:port/database?option=value, "+
			"with valid options and readable certificates; percent-encode special characters, or put the password in PGPASSWORD", ErrBadURL)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, session)
		return err
	}))
	const connections = 4 // for intake, claims, records and the rest
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return engine{
		writer: db, reader: db, dialect: goose.DialectPostgres, arrays: true, passing: postgresIsDown,
		place: fmt.Sprintf("postgres:%s:%d/%s", config.Host, config.Port, config.Database),
		words: strings.NewReplacer(
			"{now}", "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint",
			"{for update}", "FOR UPDATE OF s",
			"{skip locked}", "FOR UPDATE SKIP LOCKED",
		),
	}, nil
}

func postgresIsDown(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const connection, resources, operator = "08", "53", "57" // classes of SQLSTATE
		class := refusal.Code[:min(2, len(refusal.Code))]
		return class == connection || class == resources || class == operator
	}
	return errors.As(err, new(net.Error)) || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err)
}
