package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// maxConfirmRequestSize is far more than a protocol.FinishedRound takes.
const maxConfirmRequestSize = 1 << 10

// openHistory returns history's database, if the caller may use it for this request. Readers may, because their token
// is for the request's namespace. The manager may, because it looks up how a restored run ended.
func (g *Gateway) openHistory(r *http.Request, from caller) (*database.Database, error) {
	namespace := r.PathValue("namespace")
	switch {
	case !from.isReader && !from.isManager:
		return nil, protocol.Errorf(http.StatusForbidden,
			"this takes a token of the account %s, for the audience %s", protocol.ReaderAccount, readerAudienceFor(r))
	case namespace != "" && validation.IsDNS1123Label(namespace) != nil:
		return nil, protocol.Errorf(http.StatusBadRequest, "%.80q is not the name of a namespace", namespace)
	case g.recorder == nil:
		return nil, protocol.Errorf(protocol.StatusNoHistory,
			"this installation keeps no history: its gateway has --no-history, or neither a volume nor a database")
	}
	return g.recorder.Database()
}

// openHistoryOfRun is like openHistory, for a request about one run. It also returns the run's namespace.
func (g *Gateway) openHistoryOfRun(r *http.Request, from caller) (*database.Database, namespaces.Identity, error) {
	db, err := g.openHistory(r, from)
	if err != nil {
		return nil, namespaces.Identity{}, err
	}
	if run := r.PathValue("run"); validation.IsDNS1123Subdomain(run) != nil {
		return nil, namespaces.Identity{}, protocol.Errorf(http.StatusBadRequest,
			"%.300q is neither the name of a run nor a UID", run)
	}
	namespace, err := g.resolveNamespace(r.Context(), from, r.PathValue("namespace"))
	return db, namespace, err
}

// listRecords responds with a page of summaries of recorded runs.
func (g *Gateway) listRecords(w http.ResponseWriter, r *http.Request, from caller) error {
	db, err := g.openHistory(r, from)
	if err != nil {
		return err
	}
	query, err := history.ParseQuery(r.PathValue("namespace"), r.URL.Query())
	if err != nil {
		return protocol.Errorf(http.StatusBadRequest, "%v", err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	scope, err := g.listScope(ctx, from, query.Namespace)
	if err != nil {
		return err
	}
	page, err := db.List(ctx, query, scope)
	if err != nil {
		return recorder.WrapDatabaseError(err)
	}
	writeRunList(w, page)
	return nil
}

// listScope returns the scope that keeps the records of deleted namespaces out of a list. The empty name stands for all
// namespaces.
func (g *Gateway) listScope(ctx context.Context, from caller, namespaceName string) (database.Scope, error) {
	if namespaceName == "" {
		snapshot := g.namespaces.Snapshot()
		isVisible := func(name, uid string) (bool, error) {
			owner, err := snapshot.DataOwner(ctx, name, uid)
			return owner.Exists, err
		}
		return database.Scope{IsVisible: isVisible}, nil
	}
	namespace, err := g.resolveNamespace(ctx, from, namespaceName)
	if err != nil {
		// A namespace that does not exist has an empty list.
		return database.Scope{}, protocol.IgnoreNotFound(err)
	}
	return database.Scope{UIDs: namespace.UIDs()}, nil
}

// listRounds responds with the summary of each recorded round of a run. The list is empty if the run has no record.
func (g *Gateway) listRounds(w http.ResponseWriter, r *http.Request, from caller) error {
	db, namespace, err := g.openHistoryOfRun(r, from)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	rounds, err := db.ListRounds(ctx, namespace, r.PathValue("run"))
	if err != nil {
		return recorder.WrapDatabaseError(err)
	}
	writeRunList(w, &v1alpha1.WorkflowRunList{Items: rounds})
	return nil
}

func writeRunList(w http.ResponseWriter, list *v1alpha1.WorkflowRunList) {
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun + "List"))
	writeJSON(w, http.StatusOK, list)
}

// getRecord responds with the record of the round that the path names, or of the latest round if it names none.
func (g *Gateway) getRecord(w http.ResponseWriter, r *http.Request, from caller) error {
	db, namespace, err := g.openHistoryOfRun(r, from)
	if err != nil {
		return err
	}
	run := r.PathValue("run")
	w.Header().Set("Content-Type", "application/zstd")

	var written int
	if roundText := r.PathValue("round"); roundText == "" {
		written, err = db.CopyRecord(r.Context(), stallWriter{w}, namespace, run)
	} else {
		round, parseErr := strconv.ParseInt(roundText, 10, 32)
		if parseErr != nil {
			return protocol.Errorf(http.StatusBadRequest, "%.40q is not the number of a round", roundText)
		}
		written, err = db.CopyRound(r.Context(), stallWriter{w}, namespace, run, int32(round))
	}
	if err != nil && written > 0 {
		abortResponse()
	}
	if err == nil && written == 0 {
		return protocol.Errorf(http.StatusNotFound, "namespace %s has no such record of a run %s", namespace.Name, run)
	}
	return recorder.WrapDatabaseError(err)
}

// confirmRecord succeeds if a run can be deleted without any loss to history.
func (g *Gateway) confirmRecord(w http.ResponseWriter, r *http.Request, _ caller) error {
	run, err := ownerFromPath(r, protocol.OwnerKindRun)
	if err != nil {
		return err
	}
	var round protocol.FinishedRound
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxConfirmRequestSize)).Decode(&round); err != nil {
		return protocol.Errorf(http.StatusBadRequest, "the body is not a round: %v", err)
	}
	if g.recorder != nil {
		key := types.NamespacedName{Namespace: run.Namespace, Name: run.Name}
		if err := g.recorder.Confirm(r.Context(), key, run.UID, round); err != nil {
			// Returning the error would log it for every run and every retry. The recorder logs the cause once.
			status := http.StatusServiceUnavailable
			if errors.Is(err, recorder.ErrBacklog) {
				status = protocol.StatusBacklog
			}
			http.Error(w, err.Error(), status)
			return nil
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
