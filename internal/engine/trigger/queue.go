package trigger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

const (
	// AcceptTimeout is how long after a delivery has arrived it may be accepted.
	AcceptTimeout = 20 * time.Second
	// strayAge leaves room beyond that for a slow API server, and for clocks that differ.
	strayAge = 5 * time.Minute
)

// IsQueued reports whether a run has yet to be let go by its trigger. A restored run waits for its Workflow to adopt it.
func IsQueued(run *v1alpha1.WorkflowRun) bool {
	owner := metav1.GetControllerOfNoCopy(run)
	ofTrigger := owner != nil && owner.Kind == v1alpha1.KindWorkflow || AdoptingWorkflow(run) != ""
	return ofTrigger && run.Annotations[v1alpha1.AnnotationQueued] != ""
}

// Find returns a Workflow's trigger, or nil.
func Find(workflow *v1alpha1.Workflow, name string) *v1alpha1.Trigger {
	if i := slices.IndexFunc(workflow.Spec.Triggers, func(each v1alpha1.Trigger) bool { return each.Name == name }); i >= 0 {
		return &workflow.Spec.Triggers[i]
	}
	return nil
}

// RemovedTriggerStatuses returns the statuses of triggers that were removed while runs were in their queues.
func RemovedTriggerStatuses(workflow *v1alpha1.Workflow) (statuses []v1alpha1.TriggerStatus) {
	for _, status := range workflow.Status.Triggers {
		if len(status.Queue) > 0 && Find(workflow, status.Name) == nil {
			statuses = append(statuses, v1alpha1.TriggerStatus{Name: status.Name, Queue: status.Queue})
		}
	}
	return statuses
}

// DecideQueue says which runs of a trigger's queue are let go now. The runs of its starts exist, and each stays
// in the queue until RecordReleased is called for it.
func DecideQueue(in Input) *Decision {
	d := &Decision{Status: in.StoredStatus()}
	queue := d.Status.Queue
	d.Status.Queue = slices.Clone(queue)
	existing, active := map[string]*v1alpha1.WorkflowRun{}, map[string][]*v1alpha1.WorkflowRun{}
	for _, run := range in.Runs {
		if existing[run.Name] = run; !run.IsFinished() && !IsQueued(run) {
			active[key(run)] = append(active[key(run)], run)
		}
	}
	for _, name := range queue {
		run := existing[name]
		switch {
		case run == nil: // someone has deleted it, or it has come and gone
			d.dequeue(name)
		case !IsQueued(run):
			d.RecordReleased(Start{Run: run})
		case run.IsFinished(): // it has ended without starting, and may be rerun
			d.Starts = append(d.Starts, Start{Run: run})
		case run.Spec.Cancel != "": // it is about to, and would run its `finally` if it were let go first
		case in.Trigger.Suspend:
			d.wait = "the queue waits, since the trigger is suspended"
		default:
			d.offer(in.Trigger.Concurrency, run, active[key(run)])
			active[key(run)] = append(active[key(run)], run)
		}
	}
	d.Status.Message = d.wait
	return d
}

// offer applies the concurrency policy to a queued run, given the unfinished runs before it with its key.
func (d *Decision) offer(policy v1alpha1.ConcurrencyPolicy, run *v1alpha1.WorkflowRun, rivals []*v1alpha1.WorkflowRun) {
	start := Start{Run: run}
	switch policy {
	case v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyQueue:
		if len(rivals) > 0 {
			d.wait = cmp.Or(d.wait, fmt.Sprintf("run %s waits for run %s to end", run.Name, rivals[0].Name))
			return
		}
	case v1alpha1.ConcurrencyReplace:
		start.Replaces = slices.DeleteFunc(slices.Clone(rivals), func(old *v1alpha1.WorkflowRun) bool { return old.Spec.Cancel != "" })
		d.Starts = slices.DeleteFunc(d.Starts, func(earlier Start) bool { return slices.Contains(rivals, earlier.Run) })
	default:
	}
	d.Starts = append(d.Starts, start)
}

// RecordReleased records that a start of Drain has been carried out.
func (d *Decision) RecordReleased(start Start) {
	d.dequeue(start.Run.Name)
	for _, old := range start.Replaces {
		d.note(Event{Reason: v1alpha1.ReasonRunReplaced, Run: old}, "cancelled run %s, which %s replaces", old.Name, start.Run.Name)
	}
	if !start.Run.IsFinished() || start.Run.Status.StartedAt != nil {
		d.note(Event{Reason: v1alpha1.ReasonRunStarted, Run: start.Run}, "started run %s for a delivery", start.Run.Name)
	}
}

// RecordReleaseFailed records that a start of Drain could not be carried out. It is tried again.
func (d *Decision) RecordReleaseFailed(start Start, now time.Time, cause string) {
	d.Status.Message = names.Truncate(fmt.Sprintf("run %s could not be started: %s", start.Run.Name, cause), names.MaxMessageBytes)
	d.wake(now.Add(retryPause))
}

func (d *Decision) dequeue(run string) {
	d.Status.Queue = slices.DeleteFunc(d.Status.Queue, func(name string) bool { return name == run })
}

// UnacceptedRunExpiry returns when a run is to be deleted because its delivery was never accepted, or zero.
func UnacceptedRunExpiry(status *v1alpha1.WorkflowStatus, run *v1alpha1.WorkflowRun) time.Time {
	if !IsQueued(run) || run.Spec.ScheduledAt == nil || run.DeletionTimestamp != nil ||
		slices.ContainsFunc(status.Triggers, func(each v1alpha1.TriggerStatus) bool { return slices.Contains(each.Queue, run.Name) }) {
		return time.Time{}
	}
	return run.Spec.ScheduledAt.Add(strayAge)
}
