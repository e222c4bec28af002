// Package trigger decides which slots and deliveries of a trigger get a run, when, and what that run
// is, and which old runs go.
//
// A slot is open while it is the status's nextTime or later, or is listed there as waiting. Only an
// open slot starts, its run has a fixed name, and that run is kept until the slot is stored as closed.
// So no slot starts twice.
//
// A delivery's run is made first, marked as queued, so that it cannot start. One write of the Workflow's
// status, guarded by its version, then accepts the delivery: it remembers it and puts the run in the
// queue. Only a run in the queue is let go. So no delivery starts twice, and none that was accepted is lost.
package trigger

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/cron"
	"windlass.dev/windlass/internal/spec/expr"
)

// MaxPending bounds both a queue and the catching up after an outage. Older slots are missed.
const MaxPending = 100

const replaced = "a later slot replaces it"

// Input is all that a decision depends on.
type Input struct {
	// Workflow has been compiled, and holds the stored status.
	Workflow *v1alpha1.Workflow
	Trigger  *v1alpha1.Trigger
	// Runs are the trigger's.
	Runs []*v1alpha1.WorkflowRun
	Now  time.Time
	// Limiter bounds the memory that the trigger's expressions take. It may be nil.
	Limiter *expr.Limiter

	delivery *Delivery
}

type pass struct {
	Input
	Decision
	schedule cron.Schedule
	// deadline is zero if none is set.
	deadline time.Duration
	stored   v1alpha1.TriggerStatus
	// active holds, by concurrency key, the runs that have not ended or are about to start.
	active map[string][]*v1alpha1.WorkflowRun
	losses []loss
}

// loss spans the slots that get no run for one cause.
type loss struct {
	reason, cause string
	first, last   time.Time
}

// Decide says what a trigger does now. Only a schedule has slots: a queue is left to Drain.
func Decide(in Input) (*Decision, error) {
	if in.Trigger.Cron == nil {
		stored := in.StoredStatus()
		return &Decision{Status: v1alpha1.TriggerStatus{
			Name: stored.Name, LastTime: stored.LastTime, Queue: stored.Queue, Deliveries: share(in.Workflow, stored.Deliveries),
		}}, nil
	}
	p, err := newPass(in)
	if err != nil {
		return nil, err
	}
	existing := map[string]*v1alpha1.WorkflowRun{}
	for _, run := range in.Runs {
		if existing[run.Name] = run; !run.IsFinished() {
			p.active[key(run)] = append(p.active[key(run)], run)
		}
	}
	for _, slot := range p.due() {
		if made := existing[in.runName(slot)]; made != nil && made.Spec.ScheduledAt != nil {
			p.RecordStarted(Start{Run: made})
		} else {
			p.settle(slot)
		}
	}
	p.explain()
	return &p.Decision, nil
}

// StoredStatus returns the status that the Workflow holds for the trigger.
func (in Input) StoredStatus() v1alpha1.TriggerStatus {
	for _, status := range in.Workflow.Status.Triggers {
		if status.Name == in.Trigger.Name && !copied(in.Workflow, status) {
			return status
		}
	}
	return v1alpha1.TriggerStatus{Name: in.Trigger.Name}
}

func newPass(in Input) (p *pass, err error) {
	p = &pass{Input: in, stored: in.StoredStatus(), active: map[string][]*v1alpha1.WorkflowRun{}}
	declared := in.Trigger.Cron
	p.before, p.Status = p.stored.Message, v1alpha1.TriggerStatus{
		Name: in.Trigger.Name, LastTime: p.stored.LastTime, Message: p.stored.Message, Queue: p.stored.Queue,
		ScheduleHash: names.Hash(slices.Concat(declared.Schedules, []string{cmp.Or(declared.TimeZone, "UTC")})...),
	}
	if p.deadline, err = (expr.Vars{}).RenderDuration(declared.StartingDeadline, 0); err != nil {
		return nil, err
	}
	p.schedule, err = cron.Parse(declared.Schedules, declared.TimeZone)
	return p, err
}

// due returns the open slots whose time has come, oldest first, and moves nextTime past them.
func (p *pass) due() (slots []time.Time) {
	for _, slot := range p.stored.Waiting {
		slots = append(slots, slot.UTC())
	}
	next, edited := p.stored.NextTime, p.stored.ScheduleHash != p.Status.ScheduleHash
	if next != nil && !next.After(p.Now) {
		slots = append(slots, next.UTC())
		// When a change was made is not known, so none of the slots up to now can be said to follow it.
		if !edited && !p.Trigger.Suspend {
			slots = append(slots, p.schedule.Latest(next.Time, p.Now, MaxPending+1)...)
		}
	}
	switch {
	case p.Trigger.Suspend:
	case next != nil && next.After(p.Now) && !edited:
		p.Status.NextTime = next
	default:
		p.Status.NextTime = p.upcoming(slots)
	}
	if p.Status.NextTime != nil {
		p.wake(p.Status.NextTime.Time)
	}
	excess := max(len(slots)-MaxPending, 0)
	for _, slot := range slots[:excess] {
		p.lose(slot, v1alpha1.ReasonSlotMissed, fmt.Sprintf("only the latest %d slots are made up for", MaxPending))
	}
	return slots[excess:]
}

// upcoming finds the next slot. It follows those already dealt with, even if the clock has been set back.
func (p *pass) upcoming(due []time.Time) *metav1.Time {
	passed := append([]time.Time{p.Now}, due...)
	if last := p.stored.LastTime; last != nil {
		passed = append(passed, last.Time)
	}
	if next := p.schedule.Next(slices.MaxFunc(passed, time.Time.Compare)); !next.IsZero() {
		return &metav1.Time{Time: next}
	}
	return nil
}

// expiry returns when a slot can no longer start, or zero for never, with the cause to give then.
func (p *pass) expiry(slot time.Time) (time.Time, string) {
	switch queue := p.Trigger.Concurrency == v1alpha1.ConcurrencyQueue; {
	case queue && (p.deadline == 0 || waits(p.stored, slot)):
		return time.Time{}, ""
	case p.deadline == 0:
		return p.schedule.Next(slot), "a later slot came due first; set startingDeadline to allow for more"
	}
	return slot.Add(p.deadline), fmt.Sprintf("the startingDeadline of %s has passed", p.Trigger.Cron.StartingDeadline)
}

// settle decides on a due slot that has no run.
func (p *pass) settle(slot time.Time) {
	if p.Trigger.Suspend {
		p.lose(slot, v1alpha1.ReasonSlotSkipped, "the trigger is suspended")
		return
	}
	expiry, cause := p.expiry(slot)
	if !expiry.IsZero() && !p.Now.Before(expiry) {
		p.lose(slot, v1alpha1.ReasonSlotMissed, cause)
		return
	}
	switch run, err := p.build(slot); {
	case err != nil:
		p.lose(slot, v1alpha1.ReasonSlotFailed, err.Error())
	case run == nil:
		p.lose(slot, v1alpha1.ReasonSlotSkipped, "`when` is false")
	case p.overtaken(run):
		p.lose(slot, v1alpha1.ReasonSlotSkipped, replaced)
	default:
		p.Status.Waiting = append(p.Status.Waiting, metav1.NewTime(slot))
		if !p.admit(run) {
			p.wake(expiry)
		}
	}
}

// admit applies the concurrency policy, and reports whether the run starts now.
func (p *pass) admit(run *v1alpha1.WorkflowRun) bool {
	start, rivals := Start{Run: run}, p.active[key(run)]
	switch p.Trigger.Concurrency {
	case v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyQueue:
		if len(rivals) > 0 {
			p.wait = cmp.Or(p.wait, fmt.Sprintf("the slot %s waits for run %s to end", stamp(run.Spec.ScheduledAt.Time), slices.MinFunc(rivals, byName).Name))
			return false
		}
		p.active[key(run)] = append(rivals, run)
	case v1alpha1.ConcurrencyReplace:
		start.Replaces = slices.DeleteFunc(slices.Clone(rivals), func(old *v1alpha1.WorkflowRun) bool { return old.Spec.Cancel != "" })
		p.withdraw(key(run))
	default:
	}
	p.Starts = append(p.Starts, start)
	return true
}

// overtaken reports whether the run that replaces this one exists already, made by a pass that was not stored.
func (p *pass) overtaken(run *v1alpha1.WorkflowRun) bool {
	return p.Trigger.Concurrency == v1alpha1.ConcurrencyReplace && slices.ContainsFunc(p.Runs, func(other *v1alpha1.WorkflowRun) bool {
		return key(other) == key(run) && run.Spec.ScheduledAt.Before(other.Spec.ScheduledAt)
	})
}

// withdraw takes back the start of a run that would be replaced at once.
func (p *pass) withdraw(sameKey string) {
	if i := slices.IndexFunc(p.Starts, func(start Start) bool { return key(start.Run) == sameKey }); i >= 0 {
		slot := p.Starts[i].Run.Spec.ScheduledAt.Time
		p.Starts = slices.Delete(p.Starts, i, i+1)
		p.close(slot)
		p.lose(slot, v1alpha1.ReasonSlotSkipped, replaced)
	}
}

func key(run *v1alpha1.WorkflowRun) string { return run.Annotations[v1alpha1.AnnotationConcurrencyKey] }

func byName(a, b *v1alpha1.WorkflowRun) int { return cmp.Compare(a.Name, b.Name) }

func (p *pass) lose(slot time.Time, reason, cause string) {
	if i := slices.IndexFunc(p.losses, func(l loss) bool { return l.reason == reason && l.cause == cause }); i >= 0 {
		p.losses[i].last = slot
	} else {
		p.losses = append(p.losses, loss{reason: reason, cause: cause, first: slot, last: slot})
	}
}

// explain words the losses and the wait.
func (p *pass) explain() {
	if len(p.stored.Waiting) > 0 {
		p.Status.Message = ""
	}
	for _, lost := range p.losses {
		slots := "the slot " + stamp(lost.first)
		if lost.last.After(lost.first) {
			slots = fmt.Sprintf("slots from %s to %s", stamp(lost.first), stamp(lost.last))
		}
		p.Status.Message = names.Truncate(fmt.Sprintf("no run for %s: %s", slots, lost.cause), names.MaxMessageBytes)
		p.note(Event{Reason: lost.reason, Warning: lost.reason != v1alpha1.ReasonSlotSkipped}, "%s", p.Status.Message)
	}
	if p.wait != "" {
		if p.Status.Message = p.wait; p.wait != p.before {
			p.note(Event{Reason: v1alpha1.ReasonSlotWaiting}, "%s", p.wait)
		}
	}
}
