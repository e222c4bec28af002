package database

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

const (
	partSize = 256 << 10
	// forgottenAtOnce keeps each of Forget's transactions short.
	forgottenAtOnce = 200
)

// RecordInfo is what is known of a record without reading it.
type RecordInfo struct {
	NamespaceUID string
	Round        int32
	Finished     time.Time
}

// Stat returns that of a run, or nil.
func (d *Database) Stat(ctx context.Context, uid string) (*RecordInfo, error) {
	var (
		entry    RecordInfo
		finished int64
	)
	err := d.sql.QueryRowContext(ctx, `SELECT namespace_uid, round, finished FROM windlass_runs WHERE uid = $1`, uid).
		Scan(&entry.NamespaceUID, &entry.Round, &finished)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entry.Finished = time.Unix(finished, 0)
	return &entry, nil
}

// Put stores the record of a run, whole or not at all. The record of an earlier round is set aside.
// It stores nothing if the run has a record of this round or of a later one, or if its history has been erased.
func (d *Database) Put(ctx context.Context, namespaceUID string, run *v1alpha1.WorkflowRun, record io.Reader) error {
	d.erasing.RLock()
	defer d.erasing.RUnlock()
	tx, err := d.sql.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // it does nothing after a commit
	uid, round := string(run.UID), run.Status.Round.Number
	var erased bool
	if err := tx.QueryRowContext(ctx, erasedQuery, run.Namespace, uid).Scan(&erased); err != nil || erased {
		return err
	}
	if err := setAside(ctx, tx, uid, round); err != nil {
		return err
	}
	if added, err := insert(ctx, tx, namespaceUID, run); !added {
		return err
	}
	for number := 0; ; number++ {
		part, err := io.ReadAll(io.LimitReader(record, partSize))
		if err != nil {
			return err
		}
		if len(part) == 0 {
			return tx.Commit()
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO windlass_parts (uid, number, data) VALUES ($1, $2, $3)`, uid, number, part); err != nil {
			return err
		}
	}
}

// insert adds a run's row or replaces that of an earlier round, and reports whether it did.
func insert(ctx context.Context, tx *sql.Tx, namespaceUID string, run *v1alpha1.WorkflowRun) (bool, error) {
	summary, err := json.Marshal(history.Summary(run))
	if err != nil {
		return false, err
	}
	result, err := tx.ExecContext(ctx, `INSERT INTO windlass_runs (uid, namespace, name, workflow, phase, round, finished, place, summary, namespace_uid)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT (uid) DO UPDATE
		SET phase = excluded.phase, round = excluded.round, finished = excluded.finished, place = excluded.place,
			summary = excluded.summary
		WHERE windlass_runs.round < excluded.round`,
		string(run.UID), run.Namespace, run.Name, history.WorkflowOf(run), string(run.Status.Phase), run.Status.Round.Number,
		history.FinishedAt(run).Unix(), placeOf(run), summary, namespaceUID)
	if err != nil {
		return false, err
	}
	added, err := result.RowsAffected()
	return added > 0, err
}

// CopyRecord writes a namespace's record of the run that has a UID, or else of the last to end with that
// name. It writes nothing if there is none.
func (d *Database) CopyRecord(ctx context.Context, w io.Writer, namespace namespaces.Identity, run string) (written int, err error) {
	uid, round, err := d.find(ctx, namespace, run)
	if err != nil {
		return 0, err
	}
	return d.copyParts(ctx, w, uid, round)
}

// DeleteExpired deletes the records of the runs that ended before a time.
func (d *Database) DeleteExpired(ctx context.Context, before time.Time) error {
	if _, err := d.sql.ExecContext(ctx, `DELETE FROM windlass_erased WHERE erased < $1`, before.Unix()); err != nil {
		return err
	}
	for _, phase := range endings {
		for deleted := int64(forgottenAtOnce); deleted == forgottenAtOnce; {
			result, err := d.sql.ExecContext(ctx, `DELETE FROM windlass_runs WHERE uid IN (
				SELECT uid FROM windlass_runs WHERE phase = $1 AND place < $2 ORDER BY place LIMIT $3)`, string(phase), placeAt(before), forgottenAtOnce)
			if err == nil {
				deleted, err = result.RowsAffected()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
