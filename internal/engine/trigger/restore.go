package trigger

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// annotationDeliveredAt holds when a run's delivery came, in UTC and to the microsecond, so that it sorts as text.
// A restored queue gets its order from it.
const annotationDeliveredAt = "windlass.dev/delivered-at"

// AdoptingWorkflow names the Workflow that is to own a trigger's run which lost its owner in a restore, or returns "".
func AdoptingWorkflow(run *v1alpha1.WorkflowRun) string {
	ofTrigger := run.Spec.WorkflowRef != nil && run.Labels[v1alpha1.LabelTrigger] != ""
	restored := v1alpha1.IsRestored(run) || run.Annotations[v1alpha1.AnnotationQueued] != ""
	if !ofTrigger || !restored || metav1.GetControllerOfNoCopy(run) != nil {
		return ""
	}
	return run.Spec.WorkflowRef.Name
}

// RecoverStatuses returns the statuses of a Workflow's triggers, mended after a restore. It drops those that were copied from
// the backup, puts restored runs that had not started back in their queues, and remembers the restored deliveries.
func RecoverStatuses(workflow *v1alpha1.Workflow, owned []v1alpha1.WorkflowRun) []v1alpha1.TriggerStatus {
	statuses := slices.DeleteFunc(workflow.Status.DeepCopy().Triggers, func(status v1alpha1.TriggerStatus) bool {
		return copied(workflow, status)
	})
	var restored []*v1alpha1.WorkflowRun
	for i := range owned {
		run := &owned[i]
		delivered := v1alpha1.IsRestored(run) && run.Annotations[v1alpha1.AnnotationDelivery] != ""
		if delivered || queuedElsewhere(workflow, run) {
			restored = append(restored, run)
		}
	}
	// The newest comes first, since each goes in front of the others.
	slices.SortFunc(restored, func(a, b *v1alpha1.WorkflowRun) int { return compareDeliveries(b, a) })
	for _, run := range restored {
		name := run.Labels[v1alpha1.LabelTrigger]
		spec := Find(workflow, name)
		remembers := spec != nil && spec.Webhook != nil
		if !remembers && !IsQueued(run) {
			continue
		}
		i := slices.IndexFunc(statuses, func(status v1alpha1.TriggerStatus) bool { return status.Name == name })
		if i < 0 {
			i = len(statuses)
			statuses = append(statuses, v1alpha1.TriggerStatus{Name: name, WorkflowUID: workflow.UID})
		}
		status := &statuses[i]
		// A run that is remembered is in the queue, or has had its turn since the backup was made.
		ofRun := func(entry string) bool { return strings.HasPrefix(entry, run.Name+",") }
		if slices.ContainsFunc(status.Deliveries, ofRun) {
			continue
		}
		if IsQueued(run) && !slices.Contains(status.Queue, run.Name) {
			status.Queue = slices.Insert(status.Queue, 0, run.Name)
		}
		if remembers {
			entry := run.Name + "," + run.Annotations[v1alpha1.AnnotationDelivery]
			status.Deliveries = share(workflow, slices.Insert(status.Deliveries, 0, entry))
		}
	}
	return statuses
}

// compareDeliveries orders runs by when they were delivered. A run's name holds that time too, but only to the second.
func compareDeliveries(a, b *v1alpha1.WorkflowRun) int {
	byTime := cmp.Compare(a.Annotations[annotationDeliveredAt], b.Annotations[annotationDeliveredAt])
	return cmp.Or(byTime, cmp.Compare(a.Name, b.Name))
}

// copied reports whether a trigger's status was made for the Workflow that was backed up.
func copied(workflow *v1alpha1.Workflow, status v1alpha1.TriggerStatus) bool {
	return status.WorkflowUID != "" && status.WorkflowUID != workflow.UID
}

// queuedElsewhere reports whether a run was queued for the Workflow that was backed up.
// A run that was stored without the Workflow's UID has "true" in its place.
func queuedElsewhere(workflow *v1alpha1.Workflow, run *v1alpha1.WorkflowRun) bool {
	queue := run.Annotations[v1alpha1.AnnotationQueued]
	return IsQueued(run) && queue != string(workflow.UID) && queue != "true"
}
