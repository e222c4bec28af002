package history

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// Summary returns a copy of a run with only the fields that a list shows and that a Filter reads.
func Summary(run *v1alpha1.WorkflowRun) *v1alpha1.WorkflowRun {
	return &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         run.Namespace,
			Name:              run.Name,
			UID:               run.UID,
			ResourceVersion:   run.ResourceVersion,
			CreationTimestamp: run.CreationTimestamp,
			Labels:            run.Labels,
		},
		Spec: v1alpha1.WorkflowRunSpec{
			WorkflowRef: run.Spec.WorkflowRef,
			ScheduledAt: run.Spec.ScheduledAt,
			Rerun:       run.Spec.Rerun,
		},
		Status: v1alpha1.WorkflowRunStatus{
			State:      run.Status.State,
			StartedAt:  run.Status.StartedAt,
			FinishedAt: run.Status.FinishedAt,
			Progress:   run.Status.Progress,
			Round:      v1alpha1.RoundStatus{Number: run.Status.Round.Number, BeganAt: run.Status.Round.BeganAt},
		},
	}
}

// StateOf returns the state to show for a run. That is Pending while the run has no status yet, and while its status
// is still that of the round before a requested rerun.
func StateOf(run *v1alpha1.WorkflowRun) v1alpha1.State {
	phase := run.Status.Phase
	isAboutToRerun := phase.Ended() && !run.IsFinished()
	if phase == "" || isAboutToRerun {
		return v1alpha1.State{Phase: v1alpha1.PhasePending}
	}
	return run.Status.State
}

// IsWaitingForUser reports whether a run is suspended or is waiting for an approval. Only a stage can have the phase
// Waiting, so for a run this has to be read from the reason.
func IsWaitingForUser(state v1alpha1.State) bool {
	return !state.Phase.Ended() && (state.Reason == v1alpha1.ReasonApproval || state.Reason == v1alpha1.ReasonSuspended)
}

// WorkflowOf returns the name of a run's Workflow. It is empty if the workflow is inline.
func WorkflowOf(run *v1alpha1.WorkflowRun) string {
	if run.Spec.WorkflowRef == nil {
		return ""
	}
	return run.Spec.WorkflowRef.Name
}

// FinishedAt returns when a run ended, or when it was deleted if it had not ended. For a run that has done neither, it
// returns the creation time.
func FinishedAt(run *v1alpha1.WorkflowRun) time.Time {
	switch {
	case run.Status.FinishedAt != nil:
		return run.Status.FinishedAt.Time
	case run.DeletionTimestamp != nil:
		return run.DeletionTimestamp.Time
	}
	return run.CreationTimestamp.Time
}
