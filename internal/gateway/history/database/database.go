// Package database decides how recorded runs lie in OpenSQLite or OpenPostgreSQL, and how a page of them is
// found at a cost that does not grow with their number.
package database

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"net/url"
	"sync"

	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the driver
)

const (
	migrationsTable = "windlass_migrations"

	connections = 8
)

//go:embed migrations/*.sql
var migrations embed.FS

// Database holds records. It connects when it is used, and is of use once it has been migrated.
type Database struct {
	sql     *sql.DB
	dialect goose.Dialect
	// erasing keeps a run from being marked as erased between Put's look at the marks and its commit.
	erasing sync.RWMutex
}

// OpenSQLite returns the database in a file.
func OpenSQLite(file string) (*Database, error) {
	// A run is deleted as soon as its record is committed, so a commit has to last through a loss of power.
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(10000)", "journal_mode(WAL)", "journal_size_limit(16777216)", "synchronous(FULL)", "foreign_keys(ON)",
	}}
	pool, err := sql.Open("sqlite", (&url.URL{Scheme: "file", OmitHost: true, Path: file, RawQuery: settings.Encode()}).String())
	if err != nil {
		return nil, err
	}
	return pooled(pool, goose.DialectSQLite3), nil
}

// OpenPostgreSQL returns the database at a URL. The program must import package postgres, which registers the driver.
func OpenPostgreSQL(address string) (*Database, error) {
	pool, err := sql.Open("postgres", address)
	if err != nil {
		return nil, err
	}
	return pooled(pool, goose.DialectPostgres), nil
}

func pooled(pool *sql.DB, dialect goose.Dialect) *Database {
	pool.SetMaxOpenConns(connections)
	return &Database{sql: pool, dialect: dialect}
}

// Close closes the connections.
func (d *Database) Close() error { return d.sql.Close() }

// Migrate brings the tables up to date. It refuses those of a later Windlass, and leaves them as they are.
func (d *Database) Migrate(ctx context.Context) error {
	steps, _ := fs.Sub(migrations, "migrations") // the name is valid
	provider, err := goose.NewProvider(d.dialect, d.sql, steps, goose.WithTableName(migrationsTable))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	current, known, err := provider.GetVersions(ctx)
	if err == nil && current > known {
		return fmt.Errorf("its tables have version %d, and this gateway knows only %d: run the later Windlass that wrote them", current, known)
	}
	return err
}
