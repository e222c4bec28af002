package trigger

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// retryPause is the wait before a run that could not be made is tried again.
const retryPause = 5 * time.Second

// Decision is what a trigger does next.
type Decision struct {
	// Status counts the slot of each Start as waiting, until Started is called for it.
	Status v1alpha1.TriggerStatus
	// Starts is in the order of the slots.
	Starts []Start
	// Events are to be announced once the status is stored.
	Events []Event
	// RequeueAt is when time alone will change the decision, or zero.
	RequeueAt time.Time

	// before is the stored message, and wait what the oldest waiting slot waits for.
	before, wait string
}

// Start is a run to make.
type Start struct {
	Run *v1alpha1.WorkflowRun
	// Replaces lists the runs to cancel first.
	Replaces []*v1alpha1.WorkflowRun
}

// Event tells what became of some slots.
type Event struct {
	Reason, Message string
	Warning         bool
	// Run is the run that it is about, if there is one.
	Run *v1alpha1.WorkflowRun
}

// RecordStarted records that a start has been carried out.
func (d *Decision) RecordStarted(start Start) {
	slot := start.Run.Spec.ScheduledAt
	d.close(slot.Time)
	if d.Status.LastTime == nil || d.Status.LastTime.Before(slot) {
		d.Status.LastTime = slot.DeepCopy()
	}
	d.Status.Message = d.wait
	for _, old := range start.Replaces {
		d.note(Event{Reason: v1alpha1.ReasonRunReplaced, Run: old}, "cancelled run %s, which %s replaces", old.Name, start.Run.Name)
	}
	d.note(Event{Reason: v1alpha1.ReasonRunStarted, Run: start.Run}, "started run %s for %s", start.Run.Name, stamp(slot.Time))
}

// RecordStartFailed records that a start could not be carried out. It is tried again, until its deadline.
func (d *Decision) RecordStartFailed(start Start, now time.Time, cause string) {
	d.Status.Message = names.Truncate(fmt.Sprintf("the run for %s could not be made: %s", stamp(start.Run.Spec.ScheduledAt.Time), cause), names.MaxMessageBytes)
	if d.Status.Message != d.before {
		d.note(Event{Reason: v1alpha1.ReasonSlotWaiting, Warning: true}, "%s", d.Status.Message)
	}
	d.wake(now.Add(retryPause))
}

func (d *Decision) close(slot time.Time) {
	d.Status.Waiting = slices.DeleteFunc(d.Status.Waiting, func(each metav1.Time) bool { return each.Time.Equal(slot) })
}

func (d *Decision) note(note Event, format string, args ...any) {
	note.Message = names.Truncate("trigger "+d.Status.Name+": "+fmt.Sprintf(format, args...), names.MaxMessageBytes)
	d.Events = append(d.Events, note)
}

func (d *Decision) wake(at time.Time) {
	if !at.IsZero() && (d.RequeueAt.IsZero() || at.Before(d.RequeueAt)) {
		d.RequeueAt = at
	}
}

func waits(status v1alpha1.TriggerStatus, slot time.Time) bool {
	return slices.ContainsFunc(status.Waiting, func(each metav1.Time) bool { return each.Time.Equal(slot) })
}

func stamp(slot time.Time) string { return slot.UTC().Format(time.RFC3339) }
