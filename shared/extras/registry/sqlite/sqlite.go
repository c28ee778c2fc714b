// Package sqlite keeps the registry in a SQLite file, with no cgo. Processes on one host may share it.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pressly/goose/v3"
	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"example.com/warren/shared/extras/registry/sqlstore"
)

// A commit is on disk before its message is acknowledged. A transaction takes the write lock as it
// begins. SQLite's wait for it ignores contexts, so it is short, and the store waits again.
const options = "_txlock=immediate&_pragma=busy_timeout(2000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"

var (
	scheme = regexp.MustCompile(`^(sqlite3?|file):(//)?`)
	// notAFile matches what was meant for another database, and may hold its password.
	notAFile = regexp.MustCompile(`(?i)^$|^:memory:|\?|^[^/\\]{2,}:.*@|://|(password|host|dbname)\s*=`)
)

// Open opens or creates the registry in a file. The path may begin with sqlite:// or file:.
func Open(ctx context.Context, path string) (*sqlstore.Store, error) {
	if path = scheme.ReplaceAllString(path, ""); notAFile.MatchString(path) {
		return nil, fmt.Errorf("%w: give the path of a SQLite file, with no options, or a postgres:// URL", sqlstore.ErrAddress)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("finding the registry's file: %w", err)
	}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxIdleConns(16)
	store, err := sqlstore.New(ctx, db, sqlstore.Engine{Dialect: goose.DialectSQLite3, Writers: 1, Busy: busy})
	if err != nil {
		return nil, fmt.Errorf("opening the registry in %s: %w", path, err)
	}
	return store, nil
}

func busy(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && failure.Code()&0xff == sqlite3.SQLITE_BUSY
}
