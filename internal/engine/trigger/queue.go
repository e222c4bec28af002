package trigger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	// AcceptTimeout is how long after its arrival a delivery can still be accepted.
	AcceptTimeout = 20 * time.Second
	// unacceptedRunTTL is when the run of a delivery that was never accepted is deleted. It is much longer than
	// AcceptTimeout, to allow for a slow API server and for clocks that differ.
	unacceptedRunTTL = 5 * time.Minute
)

// IsQueued reports whether a run is waiting for its trigger to release it. That includes a restored run which its
// Workflow has yet to adopt.
func IsQueued(run *v1alpha1.WorkflowRun) bool {
	owner := metav1.GetControllerOfNoCopy(run)
	isFromTrigger := (owner != nil && owner.Kind == v1alpha1.KindWorkflow) || AdoptingWorkflow(run) != ""
	return isFromTrigger && run.Annotations[v1alpha1.AnnotationQueued] != ""
}

// RemovedTriggerStatuses returns the statuses of the triggers that were removed while they still had queued runs.
func RemovedTriggerStatuses(workflow *v1alpha1.Workflow) []v1alpha1.TriggerStatus {
	var statuses []v1alpha1.TriggerStatus
	for _, status := range workflow.Status.Triggers {
		if len(status.Queue) > 0 && Find(workflow, status.Name) == nil {
			statuses = append(statuses, v1alpha1.TriggerStatus{Name: status.Name, Queue: status.Queue})
		}
	}
	return statuses
}

// DecideQueue returns which runs in a trigger's queue are released now. The run of each Start already exists, and stays
// in the queue until RecordReleased is called for it.
func DecideQueue(in Input) *Decision {
	d := &Decision{Status: in.StoredStatus()}
	storedQueue := d.Status.Queue
	d.Status.Queue = slices.Clone(storedQueue)

	runsByName := map[string]*v1alpha1.WorkflowRun{}
	// runsAhead holds the unfinished runs that are released, or earlier in the queue, by concurrency key.
	runsAhead := map[string][]*v1alpha1.WorkflowRun{}
	for _, run := range in.Runs {
		runsByName[run.Name] = run
		if !run.IsFinished() && !IsQueued(run) {
			runsAhead[concurrencyKey(run)] = append(runsAhead[concurrencyKey(run)], run)
		}
	}
	for _, name := range storedQueue {
		run := runsByName[name]
		switch {
		case run == nil:
			// Someone has deleted the run, or it has already run and been cleaned up.
			d.dequeue(name)
		case !IsQueued(run):
			// An earlier reconcile released the run, and then failed to store the status.
			d.RecordReleased(Start{Run: run})
		case run.IsFinished():
			// The run ended without starting. Release it anyway, so that it can be rerun.
			d.Starts = append(d.Starts, Start{Run: run})
		case run.Spec.Cancel != "":
			// The run is about to end without starting. If it were released first, it would run its `finally`.
		case in.Trigger.Suspend:
			d.waitMessage = "the queue waits, since the trigger is suspended"
		default:
			key := concurrencyKey(run)
			d.planRelease(in.Trigger.Concurrency, run, runsAhead[key])
			runsAhead[key] = append(runsAhead[key], run)
		}
	}
	d.Status.Message = d.waitMessage
	return d
}

// planRelease adds a Start for a queued run, unless the concurrency policy makes it wait for the runs ahead of it.
func (d *Decision) planRelease(
	policy v1alpha1.ConcurrencyPolicy, run *v1alpha1.WorkflowRun, runsAhead []*v1alpha1.WorkflowRun,
) {
	start := Start{Run: run}
	switch policy {
	case v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyQueue:
		if len(runsAhead) > 0 {
			message := fmt.Sprintf("run %s waits for run %s to end", run.Name, runsAhead[0].Name)
			d.waitMessage = cmp.Or(d.waitMessage, message)
			return
		}
	case v1alpha1.ConcurrencyReplace:
		start.Replaces = withoutCancelled(runsAhead)
		isReplaced := func(earlier Start) bool { return slices.Contains(runsAhead, earlier.Run) }
		d.Starts = slices.DeleteFunc(d.Starts, isReplaced)
	default:
	}
	d.Starts = append(d.Starts, start)
}

// RecordReleased records that a queued run has been released.
func (d *Decision) RecordReleased(start Start) {
	d.dequeue(start.Run.Name)
	d.addReplacedEvents(start)
	endedWithoutStarting := start.Run.IsFinished() && start.Run.Status.StartedAt == nil
	if !endedWithoutStarting {
		message := fmt.Sprintf("started run %s for a delivery", start.Run.Name)
		d.addEvent(Event{Reason: v1alpha1.ReasonRunStarted, Message: message, Run: start.Run})
	}
}

// RecordReleaseFailed records that a queued run could not be released. It is tried again.
func (d *Decision) RecordReleaseFailed(start Start, now time.Time, cause string) {
	d.setMessage(fmt.Sprintf("run %s could not be started: %s", start.Run.Name, cause))
	d.requeueBy(now.Add(retryDelay))
}

func (d *Decision) dequeue(runName string) {
	d.Status.Queue = slices.DeleteFunc(d.Status.Queue, func(name string) bool { return name == runName })
}

// UnacceptedRunExpiry returns when to delete a run whose delivery was never accepted: the run is marked as queued, but
// is in no queue. It returns the zero time for any other run.
func UnacceptedRunExpiry(status *v1alpha1.WorkflowStatus, run *v1alpha1.WorkflowRun) time.Time {
	if !IsQueued(run) || run.Spec.ScheduledAt == nil || run.DeletionTimestamp != nil {
		return time.Time{}
	}
	for _, trigger := range status.Triggers {
		if slices.Contains(trigger.Queue, run.Name) {
			return time.Time{}
		}
	}
	return run.Spec.ScheduledAt.Add(unacceptedRunTTL)
}
