package history

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// IsRecordable reports whether history keeps a run. It does not keep a part of another run, whose record has it, or a
// run that was restored from a backup, which must not take the place of its original.
func IsRecordable(run *v1alpha1.WorkflowRun) bool {
	_, part := run.Labels[v1alpha1.LabelRun]
	return !part && !v1alpha1.IsRestored(run)
}

// PreviousRoundRevisionName names the ControllerRevision that holds a run as it had ended before the given round.
// A rerun overwrites the run's status, and the gateway may not have read that yet.
func PreviousRoundRevisionName(run *v1alpha1.WorkflowRun, round int32) string {
	return names.Revision(run.Name, run.UID, "before round "+strconv.Itoa(int(round)))
}

// GetPreviousRound returns a run as it had ended before its current round, or nil if the cluster has no such copy.
func GetPreviousRound(
	ctx context.Context, cluster client.Reader, run *v1alpha1.WorkflowRun,
) (*v1alpha1.WorkflowRun, error) {
	round := run.Status.Round.Number
	if round == 0 {
		return nil, nil
	}
	revision, err := findRevision(ctx, cluster, run, PreviousRoundRevisionName(run, round))
	if revision == nil {
		return nil, err
	}
	var earlier v1alpha1.WorkflowRun
	readable := json.Unmarshal(revision.Data.Raw, &earlier) == nil
	// Whoever may create ControllerRevisions could have written anything there.
	if !readable || earlier.UID != run.UID || earlier.Status.Round.Number >= round || !earlier.Status.Phase.Ended() {
		return nil, nil
	}
	earlier.Namespace, earlier.Name, earlier.CreationTimestamp = run.Namespace, run.Name, run.CreationTimestamp
	return &earlier, nil
}

// dropNextRerun takes from a run the request for a round after its current one, which would make it look unfinished.
func dropNextRerun(run *v1alpha1.WorkflowRun) {
	round := run.Status.Round.Number
	if run.RerunCount() <= round {
		return
	}
	run.Spec.Rerun = nil
	if round > 0 {
		run.Spec.Rerun = &v1alpha1.Rerun{Count: round}
	}
}

// deleted is the state in which work is recorded that had not ended when its run was deleted.
var deleted = v1alpha1.State{
	Phase: v1alpha1.PhaseCancelled, Reason: v1alpha1.ReasonDeleted, Message: "the run was deleted",
}

// cancelRun ends a run at a time, unless it has ended.
func cancelRun(run *v1alpha1.WorkflowRun, at time.Time) {
	status := &run.Status
	if status.Phase.Ended() {
		return
	}
	if status.Phase == "" {
		status.Round.Number = run.RerunCount()
	}
	status.State = deleted
	status.FinishedAt = &metav1.Time{Time: at}
	status.Conditions = nil
	for i := range status.Stages {
		stage := &status.Stages[i]
		if stage.Phase == v1alpha1.PhasePending {
			stage.State = v1alpha1.State{
				Phase: v1alpha1.PhaseOmitted, Reason: v1alpha1.ReasonRunEnded, Message: deleted.Message,
			}
		} else if !stage.Phase.Ended() {
			stage.State = deleted
		}
	}
}

// cancelStage ends a Stage and its items at a time, unless they have ended.
func cancelStage(stage *v1alpha1.Stage, at time.Time) {
	status := &stage.Status
	if status.Phase.Ended() {
		return
	}
	status.Conditions = nil
	cancelExecution(&status.ExecutionStatus, at)
	for i := range status.Items {
		cancelExecution(&status.Items[i].ExecutionStatus, at)
	}
	if tally := status.Loop; tally != nil {
		tally.Cancelled += tally.Active
		tally.Active = 0
	}
}

func cancelExecution(record *v1alpha1.ExecutionStatus, at time.Time) {
	if record.Phase.Ended() {
		return
	}
	// A deletionTimestamp has whole seconds, so it may seem to come before the start.
	if record.StartedAt != nil && record.StartedAt.After(at) {
		at = record.StartedAt.Time
	}
	record.State = deleted
	record.FinishedAt = &metav1.MicroTime{Time: at}
}
