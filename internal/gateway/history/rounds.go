package history

import (
	"context"
	"encoding/json"
	"strconv"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// PreviousRoundRevisionName returns the name of the ControllerRevision that holds a run as it was just before the
// given round began. A rerun overwrites the run's status, possibly before the gateway has recorded it, so the manager
// saves a copy there first.
func PreviousRoundRevisionName(run *v1alpha1.WorkflowRun, round int32) string {
	return names.Revision(run.Name, run.UID, "before round "+strconv.Itoa(int(round)))
}

// GetPreviousRound returns a run as it was at the end of the round before its current one. It returns nil if the
// cluster has no such copy.
func GetPreviousRound(
	ctx context.Context, cluster client.Reader, run *v1alpha1.WorkflowRun,
) (*v1alpha1.WorkflowRun, error) {
	round := run.Status.Round.Number
	if round == 0 {
		return nil, nil
	}
	revision, err := findRevision(ctx, cluster, run, PreviousRoundRevisionName(run, round))
	if err != nil || revision == nil {
		return nil, err
	}

	// Anyone who may create ControllerRevisions could have written this one, so its content is checked.
	var previous v1alpha1.WorkflowRun
	isValid := json.Unmarshal(revision.Data.Raw, &previous) == nil &&
		previous.UID == run.UID &&
		previous.Status.Round.Number < round &&
		previous.Status.Phase.Ended()
	if !isValid {
		return nil, nil
	}
	previous.Namespace = run.Namespace
	previous.Name = run.Name
	previous.CreationTimestamp = run.CreationTimestamp
	return &previous, nil
}

// dropPendingRerun removes the request for a rerun that has not started yet. With that request in its spec, the
// recorded run would look unfinished.
func dropPendingRerun(run *v1alpha1.WorkflowRun) {
	round := run.Status.Round.Number
	if run.RerunCount() <= round {
		return
	}
	run.Spec.Rerun = nil
	if round > 0 {
		run.Spec.Rerun = &v1alpha1.Rerun{Count: round}
	}
}
