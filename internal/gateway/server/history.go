package server

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/history/database"
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// database returns history's, to a caller who may read the namespace of a request.
func (g *Gateway) database(r *http.Request, from caller) (*database.Database, error) {
	switch namespace := r.PathValue("namespace"); {
	case !from.reader && !from.manager: // The manager reads how a restored run ended.
		return nil, protocol.Errorf(http.StatusForbidden,
			"this takes a token of the account %s, for the audience %s", protocol.ReaderAccount, readerAudience(r))
	case namespace != "" && validation.IsDNS1123Label(namespace) != nil:
		return nil, protocol.Errorf(http.StatusBadRequest, "%.80q is not the name of a namespace", namespace)
	case g.recorder == nil:
		return nil, protocol.Errorf(protocol.StatusNoHistory, "this installation keeps no history: its gateway has --no-history, or neither a volume nor a database")
	}
	return g.recorder.Database()
}

func (g *Gateway) listRecords(w http.ResponseWriter, r *http.Request, from caller) error {
	database, err := g.database(r, from)
	if err != nil {
		return err
	}
	query, err := history.ParseQuery(r.PathValue("namespace"), r.URL.Query())
	if err != nil {
		return protocol.Errorf(http.StatusBadRequest, "%v", err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	scope, err := g.scopeOf(ctx, from, query.Namespace)
	if err != nil {
		return err
	}
	page, err := database.List(ctx, query, scope)
	if err != nil {
		return recorder.WrapDatabaseError(err)
	}
	page.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun + "List"))
	reply(w, http.StatusOK, page)
	return nil
}

// scopeOf keeps the records of deleted namespaces out of the list of one namespace or, without a name, of all.
func (g *Gateway) scopeOf(ctx context.Context, from caller, name string) (database.Scope, error) {
	if name == "" {
		snapshot := g.namespaces.Snapshot()
		return database.Scope{IsVisible: func(name, uid string) (bool, error) {
			holder, err := snapshot.DataOwner(ctx, name, uid)
			return holder.Exists, err
		}}, nil
	}
	namespace, err := g.namespaceFor(ctx, from, name)
	if protocol.IsNotFound(err) {
		return database.Scope{}, nil
	}
	return database.Scope{UIDs: namespace.UIDs()}, err
}

// recordedRun checks a request about one run of history, and returns the run's namespace.
func (g *Gateway) recordedRun(r *http.Request, from caller) (*database.Database, namespaces.Identity, error) {
	database, err := g.database(r, from)
	if err != nil {
		return nil, namespaces.Identity{}, err
	}
	if run := r.PathValue("run"); validation.IsDNS1123Subdomain(run) != nil {
		return nil, namespaces.Identity{}, protocol.Errorf(http.StatusBadRequest,
			"%.300q is neither the name of a run nor a UID", run)
	}
	namespace, err := g.namespaceFor(r.Context(), from, r.PathValue("namespace"))
	return database, namespace, err
}

// listRounds answers with the summary of each recorded round of a run. The list is empty if the run has no record.
func (g *Gateway) listRounds(w http.ResponseWriter, r *http.Request, from caller) error {
	database, namespace, err := g.recordedRun(r, from)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), apiTimeout)
	defer cancel()
	rounds, err := database.ListRounds(ctx, namespace, r.PathValue("run"))
	if err != nil {
		return recorder.WrapDatabaseError(err)
	}
	list := v1alpha1.WorkflowRunList{Items: rounds}
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun + "List"))
	reply(w, http.StatusOK, list)
	return nil
}

// sendRecord answers with the record of the round that the path names, or else of the latest.
func (g *Gateway) sendRecord(w http.ResponseWriter, r *http.Request, from caller) error {
	database, namespace, err := g.recordedRun(r, from)
	if err != nil {
		return err
	}
	var written int
	run := r.PathValue("run")
	w.Header().Set("Content-Type", "application/zstd")
	if text := r.PathValue("round"); text == "" {
		written, err = database.CopyRecord(r.Context(), downloadBody{w}, namespace, run)
	} else {
		round, invalid := strconv.ParseInt(text, 10, 32)
		if invalid != nil {
			return protocol.Errorf(http.StatusBadRequest, "%.40q is not the number of a round", text)
		}
		written, err = database.CopyRound(r.Context(), downloadBody{w}, namespace, run, int32(round))
	}
	switch {
	case err != nil && written > 0:
		panic(http.ErrAbortHandler) // so that the client does not take a part for the whole
	case err == nil && written == 0:
		return protocol.Errorf(http.StatusNotFound, "namespace %s has no such record of a run %s", namespace.Name, run)
	default:
		return recorder.WrapDatabaseError(err)
	}
}

// confirmRecord succeeds if a run may be deleted without a loss to history.
func (g *Gateway) confirmRecord(w http.ResponseWriter, r *http.Request, _ caller) error {
	run, err := keys.ParseOwner(r.PathValue("namespace"), protocol.OwnerKindRun+"/"+r.PathValue("name")+"/"+r.PathValue("uid"))
	if err != nil {
		return err
	}
	var round protocol.FinishedRound
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&round); err != nil {
		return protocol.Errorf(http.StatusBadRequest, "the body is not a round: %v", err)
	}
	if g.recorder != nil {
		if err := g.recorder.Confirm(r.Context(), types.NamespacedName{Namespace: run.Namespace, Name: run.Name}, run.UID, round); err != nil {
			// The recorder has logged whatever is amiss.
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return nil
		}
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
