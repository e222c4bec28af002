package runtree

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
)

// LoadOriginal returns the record of the run that a restored run was before the backup. It returns nil for any other
// run, and if history does not have that record or cannot be asked.
func LoadOriginal(ctx context.Context, past History, run *v1alpha1.WorkflowRun) *Snapshot {
	if !v1alpha1.IsRestored(run) {
		return nil
	}
	recorded, _ := LoadFromHistory(ctx, past, run.Namespace, string(v1alpha1.OriginalUID(run)), nil)
	if recorded == nil || !history.IsRecordOf(recorded.Run, run) {
		return nil
	}
	return recorded
}

// FindDefinitions is Look for a caller who needs the run and its definitions, and none of its Stages.
func FindDefinitions(
	ctx context.Context, reader client.Reader, past History, namespace, name string,
) (*Snapshot, error) {
	run, err := FindRun(ctx, reader, namespace, name)
	if IsNotFound(err) {
		return LoadFromHistory(ctx, past, namespace, name, err)
	}
	if err != nil {
		return nil, err
	}
	if recorded := LoadOriginal(ctx, past, run); recorded != nil {
		return recorded, nil
	}
	snapshot := NewSnapshot(run)
	snapshot.Compile(ctx, reader)
	return snapshot, nil
}
