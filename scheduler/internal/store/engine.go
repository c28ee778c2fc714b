package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pressly/goose/v3"
)

// ErrBadURL is the error for a STORE_URL that cannot be used. It never quotes the URL.
var ErrBadURL = errors.New("STORE_URL")

// engine is all that differs between SQLite and PostgreSQL.
type engine struct {
	writer, reader *sql.DB
	dialect        goose.Dialect
	place          string // where the store is, without any password

	words  *strings.Replacer // fills in {now}, {for update} and {skip locked}
	arrays bool              // whether a statement can take a whole batch as arrays
	// passing reports whether an error on opening may go away by itself.
	passing func(error) bool
	// prepare runs once the store is known to be one that may be written.
	prepare string
}

// notAFile matches what was meant for some other database, and may hold a password.
var notAFile = regexp.MustCompile(`(?i):/{2}|:.*@|(password|host|dbname)\s*=|^:memory:|\?`)

func newEngine(url string) (engine, error) {
	url = strings.TrimSpace(url)
	if strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://") {
		return postgres(url)
	}
	for _, scheme := range []string{"sqlite://", "sqlite:", "file://", "file:"} {
		url = strings.TrimPrefix(url, scheme)
	}
	if url == "" || notAFile.MatchString(url) {
		return engine{}, fmt.Errorf("%w: give the path of a SQLite file, or postgres://user:password@host/database", ErrBadURL)
	}
	return sqliteFile(url)
}

func (e *engine) sql(statement string) string { return e.words.Replace(statement) }

// batch is rows of values that a statement reads as the table {batch}, under the name b.
type batch struct {
	columns []string // each a name and a type
	rows    [][]any
}

func newBatch(columns ...string) *batch { return &batch{columns: columns} }

func (b *batch) add(values ...any) { b.rows = append(b.rows, values) }

// run runs a statement on a batch, and calls scan for each row that it returns. PostgreSQL gets the
// whole batch in one round trip. SQLite, which has no round trips to save, gets a row at a time.
func (tx *transaction) run(ctx context.Context, statement string, b *batch, scan func(*sql.Rows) error) error {
	if len(b.rows) == 0 {
		return nil
	}
	statement = tx.engine.sql(statement)
	if tx.engine.arrays {
		table, arrays := b.asArrays()
		return each(ctx, tx, strings.Replace(statement, "{batch}", table, 1), arrays, scan)
	}
	prepared, err := tx.PrepareContext(ctx, strings.Replace(statement, "{batch}", b.asOneRow(), 1))
	if err != nil {
		return err
	}
	defer prepared.Close()
	brief := context.WithoutCancel(ctx) // watching a context costs a goroutine for each row, and ctx still ends tx
	for _, row := range b.rows {
		rows, err := prepared.QueryContext(brief, row...)
		if err := scanAll(rows, err, scan); err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) asArrays() (table string, arrays []any) {
	var names, params []string
	for i, column := range b.columns {
		name, kind, _ := strings.Cut(column, " ")
		names, params = append(names, name), append(params, fmt.Sprintf("$%d::%s[]", i+1, kind))
		array := make([]any, len(b.rows))
		for j, row := range b.rows {
			array[j] = row[i]
		}
		arrays = append(arrays, array)
	}
	return fmt.Sprintf("unnest(%s) AS b(%s)", strings.Join(params, ", "), strings.Join(names, ", ")), arrays
}

func (b *batch) asOneRow() string {
	var params []string
	for _, column := range b.columns {
		name, _, _ := strings.Cut(column, " ")
		params = append(params, "? AS "+name)
	}
	return fmt.Sprintf("(SELECT %s) AS b", strings.Join(params, ", "))
}
