package runtree

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/definitions"
)

// maxShortPages is how many pages with fewer runs than requested ListRecordedRuns reads before it gives up.
const maxShortPages = 5

// History reads the records that the gateway keeps of finished runs.
type History interface {
	// ListRecords returns one page of run summaries.
	ListRecords(ctx context.Context, query history.Query) (*v1alpha1.WorkflowRunList, error)
	// GetRecord takes a run's name or UID. It returns nil if there is no such run.
	GetRecord(ctx context.Context, namespace, run string) (*history.Record, error)
}

// FindSnapshot loads a run from the cluster or, if it is not there, from history. The name may be Latest, or the UID
// of a recorded run.
func FindSnapshot(
	ctx context.Context, reader client.Reader, records History, namespace, name string,
) (*Snapshot, error) {
	run, err := FindRun(ctx, reader, namespace, name)
	if IsNotFound(err) {
		recorded, historyErr := LoadFromHistory(ctx, records, namespace, name, err)
		if historyErr != nil {
			return nil, historyErr
		}
		// If the name was a UID, the cluster may still have the run under its real name.
		run, _ = FindRun(ctx, reader, namespace, recorded.Run.Name)
		if run == nil || run.UID != recorded.Run.UID {
			return recorded, nil
		}
	} else if err != nil {
		return nil, err
	}
	if original := LoadOriginal(ctx, records, run); original != nil {
		return original, nil
	}
	snapshot, err := LoadFromCluster(ctx, reader, run)
	if apierrors.IsForbidden(err) && run.IsFinished() {
		// A user who may not list Stages may still read history.
		recorded, _ := LoadFromHistory(ctx, records, namespace, string(run.UID), err)
		if recorded != nil && recorded.Run.Status.Round.Number == run.Status.Round.Number {
			return recorded, nil
		}
	}
	return snapshot, err
}

// FindDefinitions is FindSnapshot for a caller that needs the run and its definitions, but none of its Stages.
func FindDefinitions(
	ctx context.Context, reader client.Reader, records History, namespace, name string,
) (*Snapshot, error) {
	run, err := FindRun(ctx, reader, namespace, name)
	if IsNotFound(err) {
		return LoadFromHistory(ctx, records, namespace, name, err)
	}
	if err != nil {
		return nil, err
	}
	if original := LoadOriginal(ctx, records, run); original != nil {
		return original, nil
	}
	snapshot := NewSnapshot(run)
	snapshot.Compile(ctx, reader)
	return snapshot, nil
}

// LoadOriginal returns what history recorded of a restored run before the backup was made. It returns nil if the run
// was not restored, if history has no such record, or if history cannot be read.
func LoadOriginal(ctx context.Context, records History, run *v1alpha1.WorkflowRun) *Snapshot {
	if !v1alpha1.IsRestored(run) {
		return nil
	}
	recorded, _ := LoadFromHistory(ctx, records, run.Namespace, string(v1alpha1.OriginalUID(run)), nil)
	if recorded == nil || !history.IsRecordOf(recorded.Run, run) {
		return nil
	}
	return recorded
}

// LoadFromHistory loads a run that could not be read from the cluster. clusterErr says why it could not, and is
// returned if history does not have the run either.
func LoadFromHistory(
	ctx context.Context, records History, namespace, name string, clusterErr error,
) (*Snapshot, error) {
	record, err := findRecord(ctx, records, namespace, trimResourcePrefix(name))
	switch {
	case gatewayclient.IsUnavailable(err):
		return nil, historyUnavailableError(clusterErr, err)
	case err != nil && !gatewayclient.IsHistoryDisabled(err):
		return nil, UserErrorf("%w; history could not be asked: %v", clusterErr, err)
	case record == nil:
		return nil, clusterErr
	}
	return snapshotFromRecord(record), nil
}

// historyUnavailableError does not wrap clusterErr: the run may well be in history, so IsNotFound must be false.
func historyUnavailableError(clusterErr, historyErr error) error {
	return fmt.Errorf("%v; history could not be asked: %w", clusterErr, historyErr) //nolint:errorlint // See above.
}

func snapshotFromRecord(record *history.Record) *Snapshot {
	snapshot := NewSnapshot(record.Run)
	snapshot.FromHistory = true
	for _, stage := range record.Stages {
		snapshot.Put(stage)
	}
	for _, run := range record.Nested {
		snapshot.Put(run)
	}
	if record.Run.Status.Frozen == nil {
		return snapshot
	}
	if frozen, err := definitions.DecodeFrozen(record.Run, record.Revision); err == nil {
		snapshot.setProgram(frozen)
	}
	return snapshot
}

// findRecord returns nil if history has no such run.
func findRecord(ctx context.Context, records History, namespace, name string) (*history.Record, error) {
	if name == Latest {
		latest, err := listLatestRecord(ctx, records, namespace)
		if err != nil || len(latest) == 0 {
			return nil, err
		}
		name = string(latest[0].UID)
	}
	if validation.IsDNS1123Subdomain(name) != nil {
		return nil, nil
	}
	return records.GetRecord(ctx, namespace, name)
}

// listLatestRecord returns the summary of the run that ended last, or nothing if history is empty.
func listLatestRecord(ctx context.Context, records History, namespace string) ([]v1alpha1.WorkflowRun, error) {
	page, err := records.ListRecords(ctx, history.Query{Filter: history.Filter{Namespace: namespace}, Limit: 1})
	if err != nil {
		return nil, err
	}
	return page.Items, nil
}

// ListRecordedRuns returns the run summaries that match a query, reading as many pages as that takes. It also returns
// the token to continue with, if there may be more.
//
// A limit of zero reads everything. With any other limit it stops after a few pages that are not full. A filter that
// matches few runs therefore costs no more in a long history than in a short one.
func ListRecordedRuns(
	ctx context.Context, records History, query history.Query,
) (runs []v1alpha1.WorkflowRun, continueToken string, err error) {
	limit := query.Limit
	shortPages := 0
	for {
		query.Limit = history.MaxLimit
		if limit > 0 {
			query.Limit = min(limit-len(runs), history.MaxLimit)
		}
		page, err := records.ListRecords(ctx, query)
		if err != nil {
			return nil, "", err
		}
		runs = append(runs, page.Items...)
		if len(page.Items) < query.Limit {
			shortPages++
		}
		hasReadEnough := limit > 0 && (len(runs) >= limit || shortPages == maxShortPages)
		if page.Continue == "" || hasReadEnough {
			return runs, page.Continue, nil
		}
		query.Continue = page.Continue
	}
}
