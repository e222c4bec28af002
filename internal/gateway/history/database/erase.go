package database

import (
	"context"
	"time"

	"windlass.dev/windlass/internal/gateway/namespaces"
)

const erasedQuery = `SELECT EXISTS (SELECT uid FROM windlass_erased WHERE namespace = $1 AND uid = $2)`

// MarkErased notes that someone is deleting the history of a namespace's run. From then on, Put stores nothing of it.
func (d *Database) MarkErased(ctx context.Context, namespace, uid string, now time.Time) error {
	d.erasing.Lock()
	defer d.erasing.Unlock()
	_, err := d.sql.ExecContext(ctx, `INSERT INTO windlass_erased (namespace, uid, erased) VALUES ($1, $2, $3)
		ON CONFLICT (uid, namespace) DO NOTHING`, namespace, uid, now.Unix())
	return err
}

// IsErased reports whether MarkErased has been called for a run. The mark expires as a record does.
func (d *Database) IsErased(ctx context.Context, namespace, uid string) (erased bool, err error) {
	err = d.sql.QueryRowContext(ctx, erasedQuery, namespace, uid).Scan(&erased)
	return erased, err
}

// Delete deletes the record of each round of a namespace's run.
func (d *Database) Delete(ctx context.Context, namespace namespaces.Identity, uid string) error {
	condition, arguments := inNamespace(namespace, []any{uid})
	_, err := d.sql.ExecContext(ctx, `DELETE FROM windlass_runs WHERE uid = $1 AND `+condition, arguments...)
	return err
}
