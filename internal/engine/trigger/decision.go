package trigger

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

// MaxPending is the most runs that a webhook trigger queues, and the most slots that a cron trigger makes up for after
// an outage. Older slots are missed.
const MaxPending = 100

// retryDelay is how long a trigger waits before it tries again to start a run.
const retryDelay = 5 * time.Second

// Input is everything that a decision depends on.
type Input struct {
	// Workflow must compile. It holds the stored status.
	Workflow *v1alpha1.Workflow
	Trigger  *v1alpha1.Trigger
	// Runs are the runs that the trigger has created.
	Runs []*v1alpha1.WorkflowRun
	Now  time.Time
	// Limiter bounds the memory that the trigger's expressions take. It may be nil.
	Limiter *expr.Limiter

	// delivery is set while a run is being built for a delivery.
	delivery *Delivery
}

// StoredStatus returns the trigger's status from the Workflow. It ignores a status that was restored from a backup.
func (in Input) StoredStatus() v1alpha1.TriggerStatus {
	for _, status := range in.Workflow.Status.Triggers {
		if status.Name == in.Trigger.Name && !isFromBackup(in.Workflow, status) {
			return status
		}
	}
	return v1alpha1.TriggerStatus{Name: in.Trigger.Name}
}

// Find returns the Workflow's trigger with a name, or nil.
func Find(workflow *v1alpha1.Workflow, name string) *v1alpha1.Trigger {
	for i := range workflow.Spec.Triggers {
		if workflow.Spec.Triggers[i].Name == name {
			return &workflow.Spec.Triggers[i]
		}
	}
	return nil
}

// Decision is what a trigger does next. The caller carries out each Start, reports the result with one of the Record
// methods, stores the Status, and then records the Events.
type Decision struct {
	// Status lists the slot of each Start as waiting, until RecordStarted is called for it.
	Status v1alpha1.TriggerStatus
	// Starts is in the order of the slots or the deliveries.
	Starts []Start
	Events []Event
	// RequeueAt is when the decision will change just because time has passed. It may be zero.
	RequeueAt time.Time

	// storedMessage is the message of the stored status. An event is recorded only if the message changes.
	storedMessage string
	// waitMessage says what the oldest waiting slot or run waits for.
	waitMessage string
}

// Start is a run to create, or for a webhook trigger, a queued run to release.
type Start struct {
	Run *v1alpha1.WorkflowRun
	// Replaces lists the runs to cancel first.
	Replaces []*v1alpha1.WorkflowRun
}

// Event is a Kubernetes event to record on the Workflow.
type Event struct {
	Reason, Message string
	Warning         bool
	// Run is the run that the event is about, if there is one.
	Run *v1alpha1.WorkflowRun
}

// RecordStarted records that the run of a slot has been created.
func (d *Decision) RecordStarted(start Start) {
	slot := start.Run.Spec.ScheduledAt
	d.closeSlot(slot.Time)
	if d.Status.LastTime == nil || d.Status.LastTime.Before(slot) {
		d.Status.LastTime = slot.DeepCopy()
	}
	d.Status.Message = d.waitMessage
	d.addReplacedEvents(start)
	message := fmt.Sprintf("started run %s for %s", start.Run.Name, formatSlot(slot.Time))
	d.addEvent(Event{Reason: v1alpha1.ReasonRunStarted, Message: message, Run: start.Run})
}

// RecordStartFailed records that the run of a slot could not be created. It is tried again until its deadline.
func (d *Decision) RecordStartFailed(start Start, now time.Time, cause string) {
	slot := formatSlot(start.Run.Spec.ScheduledAt.Time)
	d.setMessage(fmt.Sprintf("the run for %s could not be made: %s", slot, cause))
	if d.Status.Message != d.storedMessage {
		d.addEvent(Event{Reason: v1alpha1.ReasonSlotWaiting, Message: d.Status.Message, Warning: true})
	}
	d.requeueBy(now.Add(retryDelay))
}

func (d *Decision) closeSlot(slot time.Time) {
	isSlot := func(waiting metav1.Time) bool { return waiting.Time.Equal(slot) }
	d.Status.Waiting = slices.DeleteFunc(d.Status.Waiting, isSlot)
}

func (d *Decision) setMessage(message string) {
	d.Status.Message = names.Truncate(message, names.MaxMessageBytes)
}

// addEvent adds an event, and puts the trigger's name in front of its message.
func (d *Decision) addEvent(event Event) {
	event.Message = names.Truncate("trigger "+d.Status.Name+": "+event.Message, names.MaxMessageBytes)
	d.Events = append(d.Events, event)
}

func (d *Decision) addReplacedEvents(start Start) {
	for _, replaced := range start.Replaces {
		message := fmt.Sprintf("cancelled run %s, which %s replaces", replaced.Name, start.Run.Name)
		d.addEvent(Event{Reason: v1alpha1.ReasonRunReplaced, Message: message, Run: replaced})
	}
}

// requeueBy makes RequeueAt no later than a time. It ignores the zero time.
func (d *Decision) requeueBy(deadline time.Time) {
	if !deadline.IsZero() && (d.RequeueAt.IsZero() || deadline.Before(d.RequeueAt)) {
		d.RequeueAt = deadline
	}
}

func isSlotWaiting(status v1alpha1.TriggerStatus, slot time.Time) bool {
	return slices.ContainsFunc(status.Waiting, func(waiting metav1.Time) bool { return waiting.Time.Equal(slot) })
}

func formatSlot(slot time.Time) string { return slot.UTC().Format(time.RFC3339) }

// concurrencyKey returns a run's key. The concurrency policy applies only among runs with the same key.
func concurrencyKey(run *v1alpha1.WorkflowRun) string {
	return run.Annotations[v1alpha1.AnnotationConcurrencyKey]
}

func withoutCancelled(runs []*v1alpha1.WorkflowRun) []*v1alpha1.WorkflowRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run *v1alpha1.WorkflowRun) bool { return run.Spec.Cancel != "" })
}
