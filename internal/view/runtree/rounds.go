package runtree

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
)

// RoundHistory is a History that can also read the rounds before a run's last rerun.
type RoundHistory interface {
	History
	// ListRounds takes a run's name or UID, and returns a summary of each recorded round, the earliest first.
	ListRounds(ctx context.Context, namespace, run string) ([]v1alpha1.WorkflowRun, error)
	// GetRoundRecord returns nil if the round has no record.
	GetRoundRecord(ctx context.Context, namespace, run string, round int32) (*history.Record, error)
}

// FindRunOrRecord returns a run from the cluster or, if it is not there, the summary of its latest round in history.
// The name may be Latest, or the UID of a recorded run.
func FindRunOrRecord(
	ctx context.Context, reader client.Reader, records RoundHistory, namespace, name string,
) (*v1alpha1.WorkflowRun, error) {
	run, clusterErr := FindRun(ctx, reader, namespace, name)
	if !IsNotFound(clusterErr) {
		return run, clusterErr
	}
	rounds, err := listRecordedRounds(ctx, records, namespace, trimResourcePrefix(name))
	if err != nil {
		return nil, historyUnavailableError(clusterErr, err)
	}
	if len(rounds) == 0 {
		return nil, clusterErr
	}
	return &rounds[len(rounds)-1], nil
}

func listRecordedRounds(
	ctx context.Context, records RoundHistory, namespace, name string,
) ([]v1alpha1.WorkflowRun, error) {
	if name == Latest {
		return listLatestRecord(ctx, records, namespace)
	}
	if validation.IsDNS1123Subdomain(name) != nil {
		return nil, nil
	}
	return records.ListRounds(ctx, namespace, name)
}

// FindRoundSnapshot is FindSnapshot for one round of a run. Round 0 is the first, and a rerun has the number of its
// `rerun.count`. Every round but the latest is read from history.
func FindRoundSnapshot(
	ctx context.Context, reader client.Reader, records RoundHistory, namespace, name string, round int32,
) (*Snapshot, error) {
	run, err := FindRunOrRecord(ctx, reader, records, namespace, name)
	if err != nil {
		return nil, err
	}
	if run.Status.Round.Number == round {
		return FindSnapshot(ctx, reader, records, namespace, name)
	}
	record, err := records.GetRoundRecord(ctx, namespace, string(v1alpha1.OriginalUID(run)), round)
	if err != nil {
		return nil, fmt.Errorf("reading round %d of run %s from history: %w", round, run.Name, err)
	}
	if record == nil {
		return nil, UserErrorf("history has no round %d of run %s: the first is 0, and the latest is %d",
			round, run.Name, run.Status.Round.Number)
	}
	return snapshotFromRecord(record), nil
}
