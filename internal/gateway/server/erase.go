package server

import (
	"context"
	"fmt"
	"net/http"

	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/retention"
)

// eraseRecord deletes every recorded round of a run and its archived logs, and keeps the run from being recorded again.
// It succeeds if there is nothing to delete. The record is deleted last, so that after a failure the user can still
// find the run and try again.
func (g *Gateway) eraseRecord(w http.ResponseWriter, r *http.Request, from caller) error {
	if from.isManager {
		return protocol.Errorf(http.StatusForbidden, "the manager deletes no history")
	}
	db, err := g.openHistory(r, from)
	if err != nil {
		return err
	}
	run, err := ownerFromPath(r, protocol.OwnerKindRun)
	if err != nil {
		return err
	}
	ctx := r.Context()
	namespace, err := g.resolveNamespace(ctx, from, run.Namespace)
	if err != nil {
		return err
	}

	if err := db.MarkErased(ctx, run.Namespace, run.UID, g.options.Clock.Now()); err != nil {
		return recorder.WrapDatabaseError(err)
	}
	if err := g.deleteLogs(ctx, namespace, run); err != nil {
		return err
	}
	if err := db.Delete(ctx, namespace, run.UID); err != nil {
		return recorder.WrapDatabaseError(err)
	}
	g.options.Log.Info("Deleted the history of a run", "namespace", run.Namespace, "run", run.Name, "uid", run.UID)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// deleteLogs deletes the archived logs of a run from every repository that its namespace may use.
func (g *Gateway) deleteLogs(ctx context.Context, namespace namespaces.Identity, run keys.Owner) error {
	isLog := func(key string) bool { return keys.Parse(key).Class == keys.Log }
	for _, name := range g.repositories.AllowedNames(namespace.Name) {
		files, err := g.repositories.Open(ctx, name, namespace)
		if err == nil {
			err = retention.DeleteAll(ctx, files, run.Folder(), isLog)
		}
		if err != nil {
			return fmt.Errorf("deleting the logs in repository %s: %w", name, err)
		}
	}
	return nil
}
