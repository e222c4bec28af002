package runtree

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/definitions"
)

// History has the runs that have been recorded.
type History interface {
	ListRecords(ctx context.Context, query history.Query) (*v1alpha1.WorkflowRunList, error)
	// GetRecord takes a name or a UID, and returns nil if there is no such run.
	GetRecord(ctx context.Context, namespace, run string) (*history.Record, error)
}

// absence is the Mistake of naming what the cluster does not have.
type absence struct{ error }

func absent(format string, args ...any) error { return UserError{absence{fmt.Errorf(format, args...)}} }

// IsNotFound reports whether an error says that there is no such run or Workflow.
func IsNotFound(err error) bool {
	mistake, found := errors.AsType[UserError](err)
	return found && errors.As(mistake.error, new(absence))
}

// FindSnapshot returns a run from the cluster, or else from history, where a UID may stand for its name.
func FindSnapshot(ctx context.Context, reader client.Reader, past History, namespace, name string) (*Snapshot, error) {
	run, err := FindRun(ctx, reader, namespace, name)
	if IsNotFound(err) {
		recorded, failure := LoadFromHistory(ctx, past, namespace, name, err)
		if failure != nil {
			return nil, failure
		}
		if run, _ = FindRun(ctx, reader, namespace, recorded.Run.Name); run == nil || run.UID != recorded.Run.UID {
			return recorded, nil
		}
	} else if err != nil {
		return nil, err
	}
	if recorded := LoadOriginal(ctx, past, run); recorded != nil {
		return recorded, nil
	}
	snapshot, err := LoadFromCluster(ctx, reader, run)
	// To read history takes no right to Stages.
	if apierrors.IsForbidden(err) && run.IsFinished() {
		if recorded, _ := LoadFromHistory(ctx, past, namespace, string(run.UID), err); recorded != nil && recorded.Run.Status.Round.Number == run.Status.Round.Number {
			return recorded, nil
		}
	}
	return snapshot, err
}

// LoadFromHistory returns a run from history. If that has none either, the error is missing.
func LoadFromHistory(ctx context.Context, past History, namespace, name string, missing error) (*Snapshot, error) {
	record, err := findRecord(ctx, past, namespace, bareName(name))
	switch {
	case gatewayclient.IsUnavailable(err):
		return nil, fmt.Errorf("%v; history could not be asked: %w", missing, err) //nolint:errorlint // the run may well exist
	case err != nil && !gatewayclient.IsHistoryDisabled(err):
		return nil, UserErrorf("%w; history could not be asked: %v", missing, err)
	case record == nil:
		return nil, missing
	}
	return snapshotOf(record), nil
}

func snapshotOf(record *history.Record) *Snapshot {
	s := NewSnapshot(record.Run)
	s.FromHistory = true
	for _, stage := range record.Stages {
		s.Put(stage)
	}
	for _, run := range record.Nested {
		s.Put(run)
	}
	if s.Run.Status.Frozen != nil {
		s.adopt(definitions.DecodeFrozen(s.Run, record.Revision))
	}
	return s
}

func findRecord(ctx context.Context, past History, namespace, name string) (*history.Record, error) {
	if name == Latest {
		page, err := past.ListRecords(ctx, history.Query{Filter: history.Filter{Namespace: namespace}, Limit: 1})
		if err != nil || len(page.Items) == 0 {
			return nil, err
		}
		name = string(page.Items[0].UID)
	}
	if validation.IsDNS1123Subdomain(name) != nil {
		return nil, nil
	}
	return past.GetRecord(ctx, namespace, name)
}

// ListRecordedRuns returns the summaries that a query asks for, over as many pages as that takes, and what to
// continue with if there may be more. A limit of zero takes all. With any other, it gives up after a few
// pages that are not full, so that a filter which few runs pass costs no more in a long history.
func ListRecordedRuns(ctx context.Context, past History, query history.Query) (runs []v1alpha1.WorkflowRun, next string, err error) {
	const maxShort = 5
	for wanted, short := query.Limit, 0; ; {
		if query.Limit = history.MaxLimit; wanted > 0 {
			query.Limit = min(wanted-len(runs), history.MaxLimit)
		}
		page, err := past.ListRecords(ctx, query)
		if err != nil {
			return nil, "", err
		}
		if len(page.Items) < query.Limit {
			short++
		}
		if runs, query.Continue = append(runs, page.Items...), page.Continue; page.Continue == "" || wanted > 0 && (len(runs) >= wanted || short == maxShort) {
			return runs, page.Continue, nil
		}
	}
}
