package database

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/namespaces"
)

// archivePreviousRound moves a run's record to the tables for earlier rounds, if its round is before newRound.
func archivePreviousRound(ctx context.Context, tx *sql.Tx, uid string, newRound int32) error {
	statements := []string{
		`INSERT INTO windlass_rounds (uid, round, summary)
			SELECT uid, round, summary FROM windlass_runs WHERE uid = $1 AND round < $2`,
		`INSERT INTO windlass_round_parts (uid, round, number, data)
			SELECT uid, round, number, data FROM windlass_parts JOIN windlass_runs USING (uid)
			WHERE uid = $1 AND round < $2`,
		`DELETE FROM windlass_parts WHERE uid IN (SELECT uid FROM windlass_runs WHERE uid = $1 AND round < $2)`,
	}
	for _, statement := range statements {
		if _, err := tx.ExecContext(ctx, statement, uid, newRound); err != nil {
			return fmt.Errorf("moving the record of the previous round of run %s: %w", uid, err)
		}
	}
	return nil
}

// ListRounds returns the summary of each recorded round of a run, earliest first. The run is given as for CopyRecord.
func (d *Database) ListRounds(
	ctx context.Context, namespace namespaces.Identity, run string,
) ([]v1alpha1.WorkflowRun, error) {
	uid, _, err := d.findRun(ctx, namespace, run)
	if err != nil {
		return nil, err
	}
	summaries, err := d.queryStrings(ctx, `SELECT summary FROM (
		SELECT round, summary FROM windlass_rounds WHERE uid = $1 UNION ALL
		SELECT round, summary FROM windlass_runs WHERE uid = $1) AS rounds ORDER BY round`, uid)
	if err != nil {
		return nil, fmt.Errorf("listing the rounds of run %s: %w", run, err)
	}
	rounds := make([]v1alpha1.WorkflowRun, len(summaries))
	for i, summary := range summaries {
		if err := json.Unmarshal([]byte(summary), &rounds[i]); err != nil {
			return nil, fmt.Errorf("a summary of run %s is damaged: %w", uid, err)
		}
	}
	return rounds, nil
}

// CopyRound is like CopyRecord, but writes the record of the given round.
func (d *Database) CopyRound(
	ctx context.Context, w io.Writer, namespace namespaces.Identity, run string, round int32,
) (written int, err error) {
	uid, _, err := d.findRun(ctx, namespace, run)
	if err != nil {
		return 0, err
	}
	return d.copyParts(ctx, w, uid, round)
}
