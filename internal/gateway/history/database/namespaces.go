package database

import (
	"context"
	"fmt"
	"strings"
	"time"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

// inNamespace returns a condition on windlass_runs that takes a namespace's records, those that were handed back
// included. It appends the condition's arguments to those of the statement.
func inNamespace(namespace namespaces.Identity, arguments []any) (string, []any) {
	arguments = append(arguments, namespace.Name)
	name := len(arguments)
	var placeholders []string
	for _, uid := range namespace.UIDs() {
		arguments = append(arguments, uid)
		placeholders = append(placeholders, fmt.Sprintf("$%d", len(arguments)))
	}
	return fmt.Sprintf("namespace = $%d AND namespace_uid IN (%s)", name, strings.Join(placeholders, ", ")), arguments
}

// Usage is how many records are stored under one namespace's name and UID.
type Usage struct {
	Namespace, NamespaceUID string
	Records                 int
	LastFinished            time.Time
}

// ListUsage returns that of each namespace that has records.
func (d *Database) ListUsage(ctx context.Context) ([]Usage, error) {
	rows, err := d.sql.QueryContext(ctx, `SELECT namespace, namespace_uid, count(*), max(finished)
		FROM windlass_runs GROUP BY namespace, namespace_uid`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []Usage
	for rows.Next() {
		var (
			usage    Usage
			finished int64
		)
		if err := rows.Scan(&usage.Namespace, &usage.NamespaceUID, &usage.Records, &finished); err != nil {
			return nil, err
		}
		usage.LastFinished = time.Unix(finished, 0)
		all = append(all, usage)
	}
	return all, rows.Err()
}

// AdoptLegacyRecords gives an existing namespace the records of its name that have no known namespace, as those of version 0.1.0
// have not. It leaves the records of runs that began before the namespace was created.
func (d *Database) AdoptLegacyRecords(ctx context.Context, namespace namespaces.Identity) error {
	// A place has the start of the run in the 17 digits that follow the 12 of its end.
	_, err := d.sql.ExecContext(ctx, `UPDATE windlass_runs SET namespace_uid = $1
		WHERE namespace = $2 AND namespace_uid = $3 AND substr(place, 13, 17) >= $4`,
		namespace.UID, namespace.Name, keys.UnknownNamespace, fmt.Sprintf("%017d", namespace.Created.UnixMicro()))
	return err
}

// DeleteNamespace deletes all the records of a namespace.
func (d *Database) DeleteNamespace(ctx context.Context, namespace namespaces.Identity) error {
	condition, arguments := inNamespace(namespace, nil)
	statement := fmt.Sprintf(`DELETE FROM windlass_runs WHERE uid IN (SELECT uid FROM windlass_runs WHERE %s LIMIT %d)`,
		condition, forgottenAtOnce)
	for {
		result, err := d.sql.ExecContext(ctx, statement, arguments...)
		if err != nil {
			return err
		}
		deleted, err := result.RowsAffected()
		if deleted < forgottenAtOnce || err != nil {
			return err
		}
	}
}
