package database

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// copyBatchSize is how many runs CopyFromSQLite copies in one transaction.
const copyBatchSize = 100

// CopyFromSQLite copies the runs of a SQLite database that this database does not have yet, and returns their number.
// Both databases must have been migrated. Each run is copied completely or not at all, so an interrupted copy can be
// repeated.
//
// It copies every table whose name begins with windlass_. Each of them must have the run's UID in a column named uid.
func (d *Database) CopyFromSQLite(ctx context.Context, source *Database) (int, error) {
	// Ordering by rowid gives the order of creation, in which a table comes after the tables that it refers to.
	tables, err := source.queryStrings(ctx, `SELECT name FROM sqlite_master
		WHERE type = 'table' AND name GLOB 'windlass_*' AND name <> $1 ORDER BY rowid`, migrationsTable)
	if err != nil {
		return 0, fmt.Errorf("listing the tables: %w", err)
	}
	allUIDsQuery := "SELECT uid FROM " + strings.Join(tables, " UNION SELECT uid FROM ")
	sourceUIDs, err := source.queryStrings(ctx, allUIDsQuery)
	if err != nil {
		return 0, fmt.Errorf("listing the runs to copy: %w", err)
	}
	targetUIDs, err := d.queryStrings(ctx, allUIDsQuery)
	if err != nil {
		return 0, fmt.Errorf("listing the runs that need no copy: %w", err)
	}
	missingUIDs := slices.DeleteFunc(sourceUIDs, sets.New(targetUIDs...).Has)
	for batch := range slices.Chunk(missingUIDs, copyBatchSize) {
		if err := d.copyRuns(ctx, source, tables, batch); err != nil {
			return 0, err
		}
	}
	return len(missingUIDs), nil
}

func (d *Database) copyRuns(ctx context.Context, source *Database, tables, uids []string) error {
	return d.inTransaction(ctx, func(tx *sql.Tx) error {
		for _, uid := range uids {
			for _, table := range tables {
				if err := copyRows(ctx, tx, source, table, uid); err != nil {
					return fmt.Errorf("copying run %s of table %s: %w", uid, table, err)
				}
			}
		}
		return nil
	})
}

// copyRows copies the rows that one run has in one table, whatever the table's columns are.
func copyRows(ctx context.Context, tx *sql.Tx, source *Database, table, uid string) error {
	return source.forEachRow(ctx, "SELECT * FROM "+table+" WHERE uid = $1", []any{uid}, func(rows *sql.Rows) error {
		columns, err := rows.Columns()
		if err != nil {
			return err
		}
		values := make([]any, len(columns))
		pointers := make([]any, len(columns))
		placeholders := make([]string, len(columns))
		for i := range columns {
			pointers[i] = &values[i]
			placeholders[i] = fmt.Sprintf("$%d", i+1)
		}
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		statement := fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)",
			table, strings.Join(columns, ", "), strings.Join(placeholders, ", "))
		_, err = tx.ExecContext(ctx, statement, values...)
		return err
	})
}
