package trigger

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
)

// DefaultHistoryLimit is how many successful runs a trigger keeps by default, and also how many unsuccessful ones.
const DefaultHistoryLimit int32 = 3

// IsSlotUnrecorded reports whether a Workflow's status still shows the slot of one of its runs as open.
// Until the slot is closed, only the existence of the run keeps it from starting again, so the run must not be deleted.
func IsSlotUnrecorded(status *v1alpha1.WorkflowStatus, run *v1alpha1.WorkflowRun) bool {
	slot := run.Spec.ScheduledAt
	if slot == nil {
		return false
	}
	return slices.ContainsFunc(status.Triggers, func(trigger v1alpha1.TriggerStatus) bool {
		isUpcoming := trigger.NextTime != nil && !slot.Before(trigger.NextTime)
		return trigger.Name == run.Labels[v1alpha1.LabelTrigger] && (isUpcoming || isSlotWaiting(trigger, slot.Time))
	})
}

// RunsOverHistoryLimits returns the runs of a trigger that should be deleted, given the Workflow's stored status.
// The runs that finished last are kept. A restored run in its grace period is kept too, and does not count.
func RunsOverHistoryLimits(
	limits v1alpha1.HistoryLimits, status *v1alpha1.WorkflowStatus, runs []*v1alpha1.WorkflowRun, now time.Time,
) []*v1alpha1.WorkflowRun {
	finishedRuns := slices.DeleteFunc(slices.Clone(runs), func(run *v1alpha1.WorkflowRun) bool {
		isRetained := now.Before(backup.RetainedUntil(run))
		return !run.IsFinished() || run.Status.FinishedAt == nil || run.DeletionTimestamp != nil || isRetained
	})
	// Sort the newest first. Times are whole seconds, so break ties by name, which is greater for a later slot.
	slices.SortFunc(finishedRuns, func(a, b *v1alpha1.WorkflowRun) int {
		return cmp.Or(b.Status.FinishedAt.Compare(a.Status.FinishedAt.Time), compareNames(b, a))
	})

	succeededLeft := ptr.Deref(limits.Succeeded, DefaultHistoryLimit)
	failedLeft := ptr.Deref(limits.Failed, DefaultHistoryLimit)
	var excessRuns []*v1alpha1.WorkflowRun
	for _, run := range finishedRuns {
		left := &failedLeft
		if run.Status.Phase == v1alpha1.PhaseSucceeded {
			left = &succeededLeft
		}
		if *left > 0 {
			*left--
		} else if !IsSlotUnrecorded(status, run) {
			excessRuns = append(excessRuns, run)
		}
	}
	return excessRuns
}
