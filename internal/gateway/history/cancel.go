package history

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// A run can be deleted before it ends, and then its status never reaches a final phase. The functions in this file
// edit the copy that goes into the record, so that history does not show work as running for ever.

// deletedState is recorded for work that had not ended when its run was deleted.
var deletedState = v1alpha1.State{
	Phase:   v1alpha1.PhaseCancelled,
	Reason:  v1alpha1.ReasonDeleted,
	Message: "the run was deleted",
}

// cancelRun marks a run as cancelled at the given time, unless it has already ended.
func cancelRun(run *v1alpha1.WorkflowRun, at time.Time) {
	status := &run.Status
	if status.Phase.Ended() {
		return
	}
	if status.Phase == "" {
		// The manager never wrote a status, so the round's number has to come from the spec.
		status.Round.Number = run.RerunCount()
	}
	status.State = deletedState
	status.FinishedAt = &metav1.Time{Time: at}
	status.Conditions = nil
	for i := range status.Stages {
		stage := &status.Stages[i]
		if stage.Phase == v1alpha1.PhasePending {
			stage.State = v1alpha1.State{
				Phase:   v1alpha1.PhaseOmitted,
				Reason:  v1alpha1.ReasonRunEnded,
				Message: deletedState.Message,
			}
		} else if !stage.Phase.Ended() {
			stage.State = deletedState
		}
	}
}

// cancelStage marks a Stage and its items as cancelled at the given time, unless they have already ended.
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
	if counts := status.Loop; counts != nil {
		counts.Cancelled += counts.Active
		counts.Active = 0
	}
}

func cancelExecution(execution *v1alpha1.ExecutionStatus, at time.Time) {
	if execution.Phase.Ended() {
		return
	}
	// A deletionTimestamp has only whole seconds, so it can appear to come before the start.
	if execution.StartedAt != nil && execution.StartedAt.After(at) {
		at = execution.StartedAt.Time
	}
	execution.State = deletedState
	execution.FinishedAt = &metav1.MicroTime{Time: at}
}
