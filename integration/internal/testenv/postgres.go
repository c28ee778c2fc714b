package testenv

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"example.com/warren/integration/brokertest/postgres"
)

var (
	startedPostgres *postgres.Server
	sharedPostgres  = sync.OnceValues(func() (_ *postgres.Server, err error) {
		startedPostgres, err = postgres.Start(context.Background())
		return startedPostgres, err
	})
)

// WithoutPostgres reports whether this machine has no PostgreSQL and is excused, as it is outside CI.
func WithoutPostgres() bool {
	_, err := sharedPostgres()
	return errors.Is(err, postgres.ErrUnavailable) && os.Getenv("CI") == ""
}

// Postgres returns the package's PostgreSQL, which starts when a test first asks for it, or skips the test.
func Postgres(tb testing.TB) *postgres.Server {
	tb.Helper()
	server, err := sharedPostgres()
	if WithoutPostgres() {
		tb.Skip(err)
	}
	Must(tb, err)
	return server
}

// NewDatabase returns the URL of an empty database on the package's PostgreSQL.
func NewDatabase(tb testing.TB) string {
	tb.Helper()
	url, err := Postgres(tb).NewDatabase(Context(tb))
	Must(tb, err)
	return url
}

func closePostgres() error {
	if startedPostgres == nil {
		return nil
	}
	return startedPostgres.Close()
}
