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

// movedSuffix is added to the name of a SQLite database once its records have been copied to PostgreSQL.
const movedSuffix = ".moved"

// prepareDatabase migrates the tables, and takes over the records of an earlier database or an earlier version.
func (r *Recorder) prepareDatabase(ctx context.Context) error {
	if err := r.db.Migrate(ctx); err != nil {
		return err
	}
	if err := r.moveFromSQLite(ctx); err != nil {
		return fmt.Errorf("moving the records of %s to PostgreSQL: %w", r.oldSQLiteFile, err)
	}
	if err := r.adoptLegacyRecords(ctx); err != nil {
		return fmt.Errorf("giving earlier records to their namespaces: %w", err)
	}
	return nil
}

// moveFromSQLite copies the records of the SQLite database that PostgreSQL has replaced, if there is one. It then
// renames the file. Otherwise, records that are deleted from PostgreSQL later would be copied again.
func (r *Recorder) moveFromSQLite(ctx context.Context) error {
	if r.oldSQLiteFile == "" {
		return nil
	}
	if _, err := os.Stat(r.oldSQLiteFile); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	source, err := database.OpenSQLite(r.oldSQLiteFile)
	if err != nil {
		return err
	}
	var runCount int
	err = source.Migrate(ctx)
	if err == nil {
		runCount, err = r.db.CopyFromSQLite(ctx, source)
	}
	// Closing writes SQLite's journal into the main file, so it has to come before the rename.
	if err := errors.Join(err, source.Close()); err != nil {
		return err
	}
	if err := os.Rename(r.oldSQLiteFile, r.oldSQLiteFile+movedSuffix); err != nil {
		return err
	}
	r.log.Info("The records have been moved from SQLite to PostgreSQL", "runs", runCount)
	return nil
}

// adoptLegacyRecords assigns the records that have no namespace UID to the namespace that has their name now.
func (r *Recorder) adoptLegacyRecords(ctx context.Context) error {
	usages, err := r.db.ListUsage(ctx)
	if err != nil {
		return err
	}
	for _, usage := range usages {
		if usage.NamespaceUID != keys.UnknownNamespace {
			continue
		}
		namespace, err := r.namespaces.Current(ctx, usage.Namespace)
		if protocol.IsNotFound(err) {
			continue
		}
		if err != nil {
			return err
		}
		r.log.V(2).Info("Assigning records without a namespace UID", "namespace", namespace.Name, "uid", namespace.UID)
		if err := r.db.AdoptLegacyRecords(ctx, namespace); err != nil {
			return err
		}
	}
	return nil
}
