package runtree

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
)

// RoundHistory is a History that also has the rounds before a run's last rerun.
type RoundHistory interface {
	History
	// ListRounds takes a name or a UID, and returns the summary of each recorded round, the earliest first.
	ListRounds(ctx context.Context, namespace, run string) ([]v1alpha1.WorkflowRun, error)
	// GetRoundRecord returns nil if the round has no record.
	GetRoundRecord(ctx context.Context, namespace, run string, round int32) (*history.Record, error)
}

// FindRunOrRecord returns a run from the cluster, or else the summary of its record, where a UID may stand for its name.
func FindRunOrRecord(
	ctx context.Context, reader client.Reader, past RoundHistory, namespace, name string,
) (*v1alpha1.WorkflowRun, error) {
	run, missing := FindRun(ctx, reader, namespace, name)
	if !IsNotFound(missing) {
		return run, missing
	}
	recorded, err := recordedSummaries(ctx, past, namespace, bareName(name))
	if err != nil {
		//nolint:errorlint // The run may well exist, so the error must not say that it is absent.
		return nil, fmt.Errorf("%v; history could not be asked: %w", missing, err)
	}
	if len(recorded) == 0 {
		return nil, missing
	}
	return &recorded[len(recorded)-1], nil
}

func recordedSummaries(ctx context.Context, past RoundHistory, namespace, name string) ([]v1alpha1.WorkflowRun, error) {
	if name == Latest {
		page, err := past.ListRecords(ctx, history.Query{Filter: history.Filter{Namespace: namespace}, Limit: 1})
		if err != nil {
			return nil, err
		}
		return page.Items, nil
	}
	if validation.IsDNS1123Subdomain(name) != nil {
		return nil, nil
	}
	return past.ListRounds(ctx, namespace, name)
}

// FindRoundSnapshot is Look for one round of a run. Round 0 is the first, and a rerun has the number of its `rerun.count`.
// Any round but the latest comes from history.
func FindRoundSnapshot(
	ctx context.Context, reader client.Reader, past RoundHistory, namespace, name string, round int32,
) (*Snapshot, error) {
	run, err := FindRunOrRecord(ctx, reader, past, namespace, name)
	if err != nil {
		return nil, err
	}
	if run.Status.Round.Number == round {
		return FindSnapshot(ctx, reader, past, namespace, name)
	}
	record, err := past.GetRoundRecord(ctx, namespace, string(v1alpha1.OriginalUID(run)), round)
	if err != nil {
		return nil, fmt.Errorf("reading round %d of run %s from history: %w", round, run.Name, err)
	}
	if record == nil {
		return nil, UserErrorf("history has no round %d of run %s: the first is 0, and the latest is %d",
			round, run.Name, run.Status.Round.Number)
	}
	return snapshotOf(record), nil
}
