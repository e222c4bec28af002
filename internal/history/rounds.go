package history

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/names"
)

// Recordable reports whether history keeps a run. It does not keep a part of another run, whose record has it, or a
// run that was restored from a backup, which must not take the place of its original.
func Recordable(run *v1alpha1.WorkflowRun) bool {
	_, part := run.Labels[v1alpha1.LabelRun]
	return !part && !v1alpha1.Restored(run)
}

// EarlierRoundName names the ControllerRevision that holds a run as it had ended before the given round.
// A rerun overwrites the run's status, and the gateway may not have read that yet.
func EarlierRoundName(run *v1alpha1.WorkflowRun, round int32) string {
	return names.Revision(run.Name, run.UID, "before round "+strconv.Itoa(int(round)))
}

// EarlierRound returns the run that such a ControllerRevision holds.
func EarlierRound(revision *appsv1.ControllerRevision) (*v1alpha1.WorkflowRun, error) {
	var run v1alpha1.WorkflowRun
	if err := json.Unmarshal(revision.Data.Raw, &run); err != nil {
		return nil, fmt.Errorf("reading the run in ControllerRevision %s: %w", revision.Name, err)
	}
	return &run, nil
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
		if !status.Stages[i].Phase.Ended() {
			status.Stages[i].State = deleted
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
	cancelExecution(&status.Execution, at)
	for i := range status.Items {
		cancelExecution(&status.Items[i].Execution, at)
	}
	if tally := status.Loop; tally != nil {
		tally.Cancelled += tally.Active
		tally.Active = 0
	}
}

func cancelExecution(record *v1alpha1.Execution, at time.Time) {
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
