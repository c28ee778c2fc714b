package store

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// SQLite's own clock stops at milliseconds, which would let a delay end a little early.
func init() {
	sqlite.MustRegisterScalarFunction("now_micros", 0, func(*sqlite.FunctionContext, []driver.Value) (driver.Value, error) {
		return time.Now().UnixMicro(), nil
	})
}

func sqliteFile(path string) (engine, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = createPrivately(path)
	}
	if err != nil {
		return engine{}, fmt.Errorf("%w: %w", ErrBadURL, err)
	}
	host, _ := os.Hostname()
	e := engine{
		dialect: goose.DialectSQLite3,
		place:   "sqlite:" + host + ":" + path,
		words:   strings.NewReplacer("{now}", "now_micros()", "{for update}", "", "{skip locked}", ""),
		prepare: "PRAGMA journal_mode = WAL", // so that readers never wait for the writer
		passing: func(err error) bool {
			e, ok := errors.AsType[*sqlite.Error](err)
			return ok && e.Code()&0xff == sqlite3.SQLITE_BUSY
		},
	}
	// A command is acknowledged once it is committed, so a commit must survive a power cut.
	source := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() +
		"?_txlock=immediate&_pragma=busy_timeout(5000)&_pragma=synchronous(FULL)"
	if e.reader, err = sql.Open("sqlite", source); err != nil {
		return engine{}, err
	}
	if e.writer, err = sql.Open("sqlite", source+"&_pragma=cache_size(-16000)&_pragma=wal_autocheckpoint(8000)"); err != nil {
		return engine{}, errors.Join(err, e.reader.Close())
	}
	e.reader.SetMaxOpenConns(4)
	e.writer.SetMaxOpenConns(1) // writers queue here, which is quicker and fairer than polling for the file's lock
	return e, nil
}

// createPrivately makes a missing file readable by its owner alone, since it will hold others' messages.
func createPrivately(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return file.Close()
}
