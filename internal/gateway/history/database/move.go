package database

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// copiedAtOnce is how many runs one transaction of CopyFromSQLite takes.
const copiedAtOnce = 100

// CopyFromSQLite adds the runs of a OpenSQLite database that this one does not have, and returns their number. Both must
// have been migrated. Each run is copied whole or not at all, so a copy that was interrupted can be repeated.
//
// It copies every table whose name begins with windlass_. Each must have the run's UID in a column `uid`.
func (d *Database) CopyFromSQLite(ctx context.Context, source *Database) (int, error) {
	// In the order of their creation, a table comes after those that it refers to.
	tables, err := source.column(ctx, `SELECT name FROM sqlite_master
		WHERE type = 'table' AND name GLOB 'windlass_*' AND name <> $1 ORDER BY rowid`, migrationsTable)
	if err != nil {
		return 0, fmt.Errorf("listing the tables: %w", err)
	}
	allUIDs := "SELECT uid FROM " + strings.Join(tables, " UNION SELECT uid FROM ")
	wanted, err := source.column(ctx, allUIDs)
	if err != nil {
		return 0, fmt.Errorf("listing the runs to copy: %w", err)
	}
	present, err := d.column(ctx, allUIDs)
	if err != nil {
		return 0, fmt.Errorf("listing the runs that need no copy: %w", err)
	}
	slices.Sort(present)
	wanted = slices.DeleteFunc(wanted, func(uid string) bool {
		_, found := slices.BinarySearch(present, uid)
		return found
	})
	for uids := range slices.Chunk(wanted, copiedAtOnce) {
		if err := d.copyRuns(ctx, source, tables, uids); err != nil {
			return 0, err
		}
	}
	return len(wanted), nil
}

// column returns the result of a query for one column of text.
func (d *Database) column(ctx context.Context, query string, arguments ...any) ([]string, error) {
	rows, err := d.sql.QueryContext(ctx, query, arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []string
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func (d *Database) copyRuns(ctx context.Context, source *Database, tables, uids []string) error {
	tx, err := d.sql.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it does nothing after a commit
	for _, uid := range uids {
		for _, table := range tables {
			if err := copyRows(ctx, tx, source, table, uid); err != nil {
				return fmt.Errorf("copying run %s of table %s: %w", uid, table, err)
			}
		}
	}
	return tx.Commit()
}

func copyRows(ctx context.Context, tx *sql.Tx, source *Database, table, uid string) error {
	rows, err := source.sql.QueryContext(ctx, "SELECT * FROM "+table+" WHERE uid = $1", uid)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values := make([]any, len(columns))
	var (
		targets      []any
		placeholders []string
	)
	for i := range values {
		targets = append(targets, &values[i])
		placeholders = append(placeholders, fmt.Sprintf("$%d", i+1))
	}
	insert := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)",
		table, strings.Join(columns, ", "), strings.Join(placeholders, ", "))
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, insert, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}
