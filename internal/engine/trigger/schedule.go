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

const causeReplaced = "a later slot replaces it"

// slotPlanner holds the state of one call of Decide for a cron trigger.
type slotPlanner struct {
	Input
	Decision
	schedule cron.Schedule
	// startingDeadline is zero if the trigger sets none.
	startingDeadline time.Duration
	stored           v1alpha1.TriggerStatus
	// activeRuns holds the runs that have not finished or are about to start, by concurrency key.
	activeRuns map[string][]*v1alpha1.WorkflowRun
	dropped    []droppedSlots
}

// droppedSlots is a range of slots that get no run, all for the same cause.
type droppedSlots struct {
	reason, cause string
	first, last   time.Time
}

// Decide returns which slots of a cron trigger start now, and the trigger's new status. For a webhook trigger it only
// carries the status over; DecideQueue starts that trigger's runs.
func Decide(in Input) (*Decision, error) {
	if in.Trigger.Cron == nil {
		stored := in.StoredStatus()
		return &Decision{Status: v1alpha1.TriggerStatus{
			Name:       stored.Name,
			LastTime:   stored.LastTime,
			Queue:      stored.Queue,
			Deliveries: trimDeliveries(in.Workflow, stored.Deliveries),
		}}, nil
	}
	p, err := newSlotPlanner(in)
	if err != nil {
		return nil, err
	}
	runsByName := map[string]*v1alpha1.WorkflowRun{}
	for _, run := range in.Runs {
		runsByName[run.Name] = run
		if !run.IsFinished() {
			p.activeRuns[concurrencyKey(run)] = append(p.activeRuns[concurrencyKey(run)], run)
		}
	}
	for _, slot := range p.takeDueSlots() {
		// The run exists already if an earlier reconcile created it, and then failed to store the status.
		if run := runsByName[in.runName(slot)]; run != nil && run.Spec.ScheduledAt != nil {
			p.RecordStarted(Start{Run: run})
		} else {
			p.planSlot(slot)
		}
	}
	p.setMessageAndEvents()
	return &p.Decision, nil
}

func newSlotPlanner(in Input) (*slotPlanner, error) {
	spec := in.Trigger.Cron
	startingDeadline, err := expr.Vars{}.RenderDuration(spec.StartingDeadline, 0)
	if err != nil {
		return nil, err
	}
	schedule, err := cron.Parse(spec.Schedules, spec.TimeZone)
	if err != nil {
		return nil, err
	}
	stored := in.StoredStatus()
	status := v1alpha1.TriggerStatus{
		Name:         in.Trigger.Name,
		LastTime:     stored.LastTime,
		Message:      stored.Message,
		Queue:        stored.Queue,
		ScheduleHash: names.Hash(slices.Concat(spec.Schedules, []string{cmp.Or(spec.TimeZone, "UTC")})...),
	}
	return &slotPlanner{
		Input:            in,
		Decision:         Decision{Status: status, storedMessage: stored.Message},
		schedule:         schedule,
		startingDeadline: startingDeadline,
		stored:           stored,
		activeRuns:       map[string][]*v1alpha1.WorkflowRun{},
	}, nil
}

// takeDueSlots returns the open slots whose time has come, oldest first. It moves the status's NextTime past them.
func (p *slotPlanner) takeDueSlots() []time.Time {
	var slots []time.Time
	for _, slot := range p.stored.Waiting {
		slots = append(slots, slot.UTC())
	}
	next := p.stored.NextTime
	wasEdited := p.stored.ScheduleHash != p.Status.ScheduleHash
	if next != nil && !next.After(p.Now) {
		slots = append(slots, next.UTC())
		// The time of an edit or a suspension is not known, so after one, no further past slots are made up for.
		if !wasEdited && !p.Trigger.Suspend {
			slots = append(slots, p.schedule.Latest(next.Time, p.Now, MaxPending+1)...)
		}
	}

	switch {
	case p.Trigger.Suspend:
		p.Status.NextTime = nil
	case next != nil && next.After(p.Now) && !wasEdited:
		p.Status.NextTime = next
	default:
		p.Status.NextTime = p.findNextSlot(slots)
	}
	if p.Status.NextTime != nil {
		p.requeueBy(p.Status.NextTime.Time)
	}

	excess := max(len(slots)-MaxPending, 0)
	for _, slot := range slots[:excess] {
		p.dropSlot(slot, v1alpha1.ReasonSlotMissed, fmt.Sprintf("only the latest %d slots are made up for", MaxPending))
	}
	return slots[excess:]
}

// findNextSlot returns the first slot after now. It is also after all the slots that have been handled, in case the
// clock has been set back.
func (p *slotPlanner) findNextSlot(dueSlots []time.Time) *metav1.Time {
	pastTimes := append([]time.Time{p.Now}, dueSlots...)
	if last := p.stored.LastTime; last != nil {
		pastTimes = append(pastTimes, last.Time)
	}
	if next := p.schedule.Next(slices.MaxFunc(pastTimes, time.Time.Compare)); !next.IsZero() {
		return &metav1.Time{Time: next}
	}
	return nil
}

// expiryOf returns the time from which a slot is too late to start, and the cause to report then.
// The time is zero if the slot never expires.
func (p *slotPlanner) expiryOf(slot time.Time) (expiry time.Time, cause string) {
	isQueuePolicy := p.Trigger.Concurrency == v1alpha1.ConcurrencyQueue
	switch {
	case isQueuePolicy && (p.startingDeadline == 0 || isSlotWaiting(p.stored, slot)):
		return time.Time{}, ""
	case p.startingDeadline == 0:
		return p.schedule.Next(slot), "a later slot came due first; set startingDeadline to allow for more"
	}
	cause = fmt.Sprintf("the startingDeadline of %s has passed", p.Trigger.Cron.StartingDeadline)
	return slot.Add(p.startingDeadline), cause
}

// planSlot starts, postpones or drops a due slot that has no run.
func (p *slotPlanner) planSlot(slot time.Time) {
	if p.Trigger.Suspend {
		p.dropSlot(slot, v1alpha1.ReasonSlotSkipped, "the trigger is suspended")
		return
	}
	expiry, cause := p.expiryOf(slot)
	if !expiry.IsZero() && !p.Now.Before(expiry) {
		p.dropSlot(slot, v1alpha1.ReasonSlotMissed, cause)
		return
	}
	run, err := p.buildRun(slot)
	switch {
	case err != nil:
		p.dropSlot(slot, v1alpha1.ReasonSlotFailed, err.Error())
	case run == nil:
		p.dropSlot(slot, v1alpha1.ReasonSlotSkipped, "`when` is false")
	case p.isAlreadyReplaced(run):
		p.dropSlot(slot, v1alpha1.ReasonSlotSkipped, causeReplaced)
	default:
		p.Status.Waiting = append(p.Status.Waiting, metav1.NewTime(slot))
		if startsNow := p.applyConcurrencyPolicy(run); !startsNow {
			p.requeueBy(expiry)
		}
	}
}

// applyConcurrencyPolicy adds a Start for the run, unless the run has to wait for another.
func (p *slotPlanner) applyConcurrencyPolicy(run *v1alpha1.WorkflowRun) (startsNow bool) {
	key := concurrencyKey(run)
	start, activeRuns := Start{Run: run}, p.activeRuns[key]
	switch p.Trigger.Concurrency {
	case v1alpha1.ConcurrencyForbid, v1alpha1.ConcurrencyQueue:
		if len(activeRuns) > 0 {
			blocker := slices.MinFunc(activeRuns, compareNames)
			message := fmt.Sprintf("the slot %s waits for run %s to end",
				formatSlot(run.Spec.ScheduledAt.Time), blocker.Name)
			p.waitMessage = cmp.Or(p.waitMessage, message)
			return false
		}
		p.activeRuns[key] = append(activeRuns, run)
	case v1alpha1.ConcurrencyReplace:
		start.Replaces = withoutCancelled(activeRuns)
		p.withdrawStart(key)
	default:
	}
	p.Starts = append(p.Starts, start)
	return true
}

// isAlreadyReplaced reports whether the run of a later slot exists under the policy Replace. That happens if an earlier
// reconcile created it, and then failed to store the status.
func (p *slotPlanner) isAlreadyReplaced(run *v1alpha1.WorkflowRun) bool {
	isLater := func(other *v1alpha1.WorkflowRun) bool {
		return concurrencyKey(other) == concurrencyKey(run) && run.Spec.ScheduledAt.Before(other.Spec.ScheduledAt)
	}
	return p.Trigger.Concurrency == v1alpha1.ConcurrencyReplace && slices.ContainsFunc(p.Runs, isLater)
}

// withdrawStart removes the planned Start with a concurrency key, since its run would be replaced at once.
func (p *slotPlanner) withdrawStart(key string) {
	i := slices.IndexFunc(p.Starts, func(start Start) bool { return concurrencyKey(start.Run) == key })
	if i < 0 {
		return
	}
	slot := p.Starts[i].Run.Spec.ScheduledAt.Time
	p.Starts = slices.Delete(p.Starts, i, i+1)
	p.closeSlot(slot)
	p.dropSlot(slot, v1alpha1.ReasonSlotSkipped, causeReplaced)
}

func compareNames(a, b *v1alpha1.WorkflowRun) int { return cmp.Compare(a.Name, b.Name) }

// dropSlot records that a slot gets no run. Slots with the same cause are reported together.
func (p *slotPlanner) dropSlot(slot time.Time, reason, cause string) {
	for i := range p.dropped {
		if p.dropped[i].reason == reason && p.dropped[i].cause == cause {
			p.dropped[i].last = slot
			return
		}
	}
	p.dropped = append(p.dropped, droppedSlots{reason: reason, cause: cause, first: slot, last: slot})
}

// setMessageAndEvents reports the slots that were dropped, and the one that waits.
func (p *slotPlanner) setMessageAndEvents() {
	// If a slot was waiting, the stored message is about that wait, and is out of date.
	if len(p.stored.Waiting) > 0 {
		p.Status.Message = ""
	}
	for _, dropped := range p.dropped {
		slots := "the slot " + formatSlot(dropped.first)
		if dropped.last.After(dropped.first) {
			slots = fmt.Sprintf("slots from %s to %s", formatSlot(dropped.first), formatSlot(dropped.last))
		}
		p.setMessage(fmt.Sprintf("no run for %s: %s", slots, dropped.cause))
		isWarning := dropped.reason != v1alpha1.ReasonSlotSkipped
		p.addEvent(Event{Reason: dropped.reason, Message: p.Status.Message, Warning: isWarning})
	}
	if p.waitMessage == "" {
		return
	}
	p.Status.Message = p.waitMessage
	if p.waitMessage != p.storedMessage {
		p.addEvent(Event{Reason: v1alpha1.ReasonSlotWaiting, Message: p.waitMessage})
	}
}
