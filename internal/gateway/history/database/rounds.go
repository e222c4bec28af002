package database

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

// setAside moves a run's record to the tables of the earlier rounds, if it is of a round before the given one.
func setAside(ctx context.Context, tx *sql.Tx, uid string, round int32) error {
	for _, statement := range []string{
		`INSERT INTO windlass_rounds (uid, round, summary)
			SELECT uid, round, summary FROM windlass_runs WHERE uid = $1 AND round < $2`,
		`INSERT INTO windlass_round_parts (uid, round, number, data)
			SELECT uid, round, number, data FROM windlass_parts JOIN windlass_runs USING (uid)
			WHERE uid = $1 AND round < $2`,
		`DELETE FROM windlass_parts WHERE uid IN (SELECT uid FROM windlass_runs WHERE uid = $1 AND round < $2)`,
	} {
		if _, err := tx.ExecContext(ctx, statement, uid, round); err != nil {
			return fmt.Errorf("setting aside the earlier round of run %s: %w", uid, err)
		}
	}
	return nil
}

// find returns the UID and the latest round of a namespace's run that has a UID, or else of the last to end with that
// name. The UID is empty if there is none.
func (d *Database) find(
	ctx context.Context, namespace namespaces.Identity, run string,
) (uid string, round int32, err error) {
	condition, arguments := inNamespace(namespace, []any{run})
	err = d.sql.QueryRowContext(ctx, `SELECT uid, round FROM windlass_runs WHERE uid = COALESCE(
			(SELECT uid FROM windlass_runs WHERE uid = $1 AND `+condition+`),
			(SELECT uid FROM windlass_runs WHERE name = $1 AND `+condition+` ORDER BY place DESC LIMIT 1))`,
		arguments...).Scan(&uid, &round)
	if errors.Is(err, sql.ErrNoRows) {
		return "", 0, nil
	}
	return uid, round, err
}

// ListRounds returns the summary of each recorded round of a run, the earliest first. The run is chosen as for Copy.
func (d *Database) ListRounds(
	ctx context.Context, namespace namespaces.Identity, run string,
) ([]v1alpha1.WorkflowRun, error) {
	uid, _, err := d.find(ctx, namespace, run)
	if err != nil {
		return nil, err
	}
	summaries, err := d.column(ctx, `SELECT summary FROM (
		SELECT round, summary FROM windlass_rounds WHERE uid = $1 UNION ALL
		SELECT round, summary FROM windlass_runs WHERE uid = $1) AS rounds ORDER BY round`, uid)
	if err != nil {
		return nil, err
	}
	rounds := make([]v1alpha1.WorkflowRun, len(summaries))
	for i, summary := range summaries {
		if err := json.Unmarshal([]byte(summary), &rounds[i]); err != nil {
			return nil, fmt.Errorf("a summary of run %s is damaged: %w", uid, err)
		}
	}
	return rounds, nil
}

// CopyRound is Copy for any of a run's rounds.
func (d *Database) CopyRound(
	ctx context.Context, w io.Writer, namespace namespaces.Identity, run string, round int32,
) (written int, err error) {
	uid, _, err := d.find(ctx, namespace, run)
	if err != nil {
		return 0, err
	}
	return d.copyParts(ctx, w, uid, round)
}

// copyParts makes a query for each part, so that a slow reader holds no connection.
// A record that is deleted meanwhile ends short, which its format shows.
func (d *Database) copyParts(ctx context.Context, w io.Writer, uid string, round int32) (written int, err error) {
	for number := 0; ; number++ {
		var part []byte
		err := d.sql.QueryRowContext(ctx, `
			SELECT data FROM windlass_parts JOIN windlass_runs USING (uid) WHERE uid = $1 AND round = $2 AND number = $3
			UNION ALL SELECT data FROM windlass_round_parts WHERE uid = $1 AND round = $2 AND number = $3`,
			uid, round, number).Scan(&part)
		if errors.Is(err, sql.ErrNoRows) {
			return written, nil
		}
		if err != nil {
			return written, err
		}
		written += len(part)
		if _, err := w.Write(part); err != nil {
			return written, err
		}
	}
}
