package trigger

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
)

// DefaultHistoryLimit is how many successful runs a trigger keeps, and how many others.
const DefaultHistoryLimit int32 = 3

// IsSlotUnrecorded reports whether a Workflow's status has yet to show that one of its runs was started.
// Until it does, only the run's existence keeps its slot from starting again.
func IsSlotUnrecorded(status *v1alpha1.WorkflowStatus, run *v1alpha1.WorkflowRun) bool {
	slot := run.Spec.ScheduledAt
	return slot != nil && slices.ContainsFunc(status.Triggers, func(trigger v1alpha1.TriggerStatus) bool {
		return trigger.Name == run.Labels[v1alpha1.LabelTrigger] &&
			(trigger.NextTime != nil && !slot.Before(trigger.NextTime) || waits(trigger, slot.Time))
	})
}

// RunsOverHistoryLimits returns those of a trigger's runs that are over its history limits, given the stored status.
// The ones that finished last are kept. A restored run that is being spared takes no room.
func RunsOverHistoryLimits(
	limits v1alpha1.HistoryLimits, status *v1alpha1.WorkflowStatus, runs []*v1alpha1.WorkflowRun, now time.Time,
) (surplus []*v1alpha1.WorkflowRun) {
	finished := slices.DeleteFunc(slices.Clone(runs), func(run *v1alpha1.WorkflowRun) bool {
		spared := now.Before(backup.RetainedUntil(run))
		return !run.IsFinished() || run.Status.FinishedAt == nil || run.DeletionTimestamp != nil || spared
	})
	// Times are whole seconds. Of two runs with the same, the later slot has the greater name.
	slices.SortFunc(finished, func(a, b *v1alpha1.WorkflowRun) int {
		return cmp.Or(b.Status.FinishedAt.Compare(a.Status.FinishedAt.Time), cmp.Compare(b.Name, a.Name))
	})
	succeeded, failed := ptr.Deref(limits.Succeeded, DefaultHistoryLimit), ptr.Deref(limits.Failed, DefaultHistoryLimit)
	for _, run := range finished {
		room := &failed
		if run.Status.Phase == v1alpha1.PhaseSucceeded {
			room = &succeeded
		}
		if *room--; *room < 0 && !IsSlotUnrecorded(status, run) {
			surplus = append(surplus, run)
		}
	}
	return surplus
}
