package trigger

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// annotationDeliveredAt holds when a run's delivery arrived. It is in UTC and to the microsecond, so it sorts as text.
// A restored queue gets its order from it.
const annotationDeliveredAt = "windlass.dev/delivered-at"

// AdoptingWorkflow returns the name of the Workflow that should adopt a trigger's run which lost its owner in a
// restore. It returns "" for any other run.
func AdoptingWorkflow(run *v1alpha1.WorkflowRun) string {
	isFromTrigger := run.Spec.WorkflowRef != nil && run.Labels[v1alpha1.LabelTrigger] != ""
	// A queued run has not started, so it has no mark. It can only have lost its owner in a restore.
	isRestored := v1alpha1.IsRestored(run) || run.Annotations[v1alpha1.AnnotationQueued] != ""
	if !isFromTrigger || !isRestored || metav1.GetControllerOfNoCopy(run) != nil {
		return ""
	}
	return run.Spec.WorkflowRef.Name
}

// RecoverStatuses returns the statuses of a Workflow's triggers, repaired after a restore. It drops the statuses that
// came from the backup, and rebuilds the queues and the remembered deliveries from the restored runs.
func RecoverStatuses(workflow *v1alpha1.Workflow, ownedRuns []v1alpha1.WorkflowRun) []v1alpha1.TriggerStatus {
	statuses := slices.DeleteFunc(workflow.Status.DeepCopy().Triggers, func(status v1alpha1.TriggerStatus) bool {
		return isFromBackup(workflow, status)
	})
	for _, run := range findRestoredDeliveries(workflow, ownedRuns) {
		name := run.Labels[v1alpha1.LabelTrigger]
		spec := Find(workflow, name)
		isWebhookTrigger := spec != nil && spec.Webhook != nil
		if !isWebhookTrigger && !IsQueued(run) {
			continue
		}
		i := slices.IndexFunc(statuses, func(status v1alpha1.TriggerStatus) bool { return status.Name == name })
		if i < 0 {
			i = len(statuses)
			statuses = append(statuses, v1alpha1.TriggerStatus{Name: name, WorkflowUID: workflow.UID})
		}
		status := &statuses[i]
		// If the delivery is remembered, its run is already in the queue, or has been released since the backup.
		isOfRun := func(entry string) bool { return strings.HasPrefix(entry, run.Name+",") }
		if slices.ContainsFunc(status.Deliveries, isOfRun) {
			continue
		}
		// Restored runs go in front of any that have arrived since the restore.
		if IsQueued(run) && !slices.Contains(status.Queue, run.Name) {
			status.Queue = slices.Insert(status.Queue, 0, run.Name)
		}
		if isWebhookTrigger {
			entry := run.Name + "," + run.Annotations[v1alpha1.AnnotationDelivery]
			status.Deliveries = trimDeliveries(workflow, slices.Insert(status.Deliveries, 0, entry))
		}
	}
	return statuses
}

// findRestoredDeliveries returns the restored runs that were created for deliveries, newest first.
func findRestoredDeliveries(workflow *v1alpha1.Workflow, ownedRuns []v1alpha1.WorkflowRun) []*v1alpha1.WorkflowRun {
	var runs []*v1alpha1.WorkflowRun
	for i := range ownedRuns {
		run := &ownedRuns[i]
		hadStarted := v1alpha1.IsRestored(run) && run.Annotations[v1alpha1.AnnotationDelivery] != ""
		if hadStarted || wasQueuedBeforeBackup(workflow, run) {
			runs = append(runs, run)
		}
	}
	// A run's name holds the time of its delivery too, but only to the second.
	slices.SortFunc(runs, func(a, b *v1alpha1.WorkflowRun) int {
		byTime := cmp.Compare(b.Annotations[annotationDeliveredAt], a.Annotations[annotationDeliveredAt])
		return cmp.Or(byTime, compareNames(b, a))
	})
	return runs
}

// isFromBackup reports whether a trigger's status was written for the Workflow that was backed up, and not this one.
func isFromBackup(workflow *v1alpha1.Workflow, status v1alpha1.TriggerStatus) bool {
	return status.WorkflowUID != "" && status.WorkflowUID != workflow.UID
}

// wasQueuedBeforeBackup reports whether a run was queued for the Workflow that was backed up, and not this one.
// The annotation holds the Workflow's UID. A run that was stored without the UID has "true" in its place.
func wasQueuedBeforeBackup(workflow *v1alpha1.Workflow, run *v1alpha1.WorkflowRun) bool {
	queuedFor := run.Annotations[v1alpha1.AnnotationQueued]
	return IsQueued(run) && queuedFor != string(workflow.UID) && queuedFor != "true"
}
