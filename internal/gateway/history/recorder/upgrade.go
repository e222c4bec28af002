package recorder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// movedSuffix ends the name of a SQLite database whose records have been copied to PostgreSQL.
const movedSuffix = ".moved"

// prepareDatabase migrates the tables, and takes in the records of an earlier database or an earlier version.
func (r *Recorder) prepareDatabase(ctx context.Context) error {
	if err := r.database.Migrate(ctx); err != nil {
		return err
	}
	if err := r.moveFromSQLite(ctx); err != nil {
		return fmt.Errorf("moving the records of %s to PostgreSQL: %w", r.replacedSQLite, err)
	}
	if err := r.adoptRecords(ctx); err != nil {
		return fmt.Errorf("giving earlier records to their namespaces: %w", err)
	}
	return nil
}

// moveFromSQLite copies the records of the database that PostgreSQL has replaced, if there is one. It then renames
// the file, so that records which are deleted later do not come back.
func (r *Recorder) moveFromSQLite(ctx context.Context) error {
	if r.replacedSQLite == "" {
		return nil
	}
	if _, err := os.Stat(r.replacedSQLite); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	source, err := database.OpenSQLite(r.replacedSQLite)
	if err != nil {
		return err
	}
	copied := 0
	err = source.Migrate(ctx)
	if err == nil {
		copied, err = r.database.CopyFromSQLite(ctx, source)
	}
	// Closing writes SQLite's journal into the file.
	if err := errors.Join(err, source.Close()); err != nil {
		return err
	}
	if err := os.Rename(r.replacedSQLite, r.replacedSQLite+movedSuffix); err != nil {
		return err
	}
	r.log.Info("The records have been moved from SQLite to PostgreSQL", "runs", copied)
	return nil
}

func (r *Recorder) adoptRecords(ctx context.Context) error {
	usages, err := r.database.ListUsage(ctx)
	if err != nil {
		return err
	}
	for _, usage := range usages {
		if usage.NamespaceUID != keys.UnknownNamespace {
			continue
		}
		namespace, err := r.namespaces.Current(ctx, usage.Namespace)
		if err == nil {
			err = r.database.AdoptLegacyRecords(ctx, namespace)
		}
		if err != nil && !protocol.IsNotFound(err) {
			return err
		}
	}
	return nil
}
