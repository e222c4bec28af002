package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/cron"
	"windlass.dev/windlass/internal/spec/suggest"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// MaxSlots is the largest number of slots in one backfill.
	MaxSlots = 1000
	// LabelBackfill holds the trigger's name on a backfilled run. Such a run does not have v1alpha1.LabelTrigger.
	LabelBackfill = "windlass.dev/backfill"
)

// timeLayouts are the ways in which a user may write a time of day.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"}

// Backfill is a request for the runs that a cron trigger would have started in the past.
type Backfill struct {
	Workflow *v1alpha1.Workflow
	// Trigger is the trigger's name. It may be empty if the Workflow has only one cron trigger.
	Trigger string
	// From and To are dates or times, and both are included. They are in the trigger's time zone unless they have an
	// offset. If To is empty or in the future, the backfill ends now.
	From, To string
}

// Slot is one time at which a schedule was due.
type Slot struct {
	// Time is in the trigger's time zone.
	Time time.Time
	// Run is the run to create. It is nil if the slot gets no run, and then Skipped says why.
	Run     *v1alpha1.WorkflowRun
	Skipped string
}

// Slots returns the slots of the backfill, oldest first. Each run has the name that the trigger would have given it, so
// a slot never gets a second run.
func (b Backfill) Slots(now time.Time) ([]Slot, error) {
	cronTrigger, err := b.findTrigger()
	if err != nil {
		return nil, err
	}
	times, err := b.dueTimes(cronTrigger.Cron, now)
	if err != nil {
		return nil, err
	}
	input := trigger.Input{Workflow: b.Workflow, Trigger: cronTrigger, Now: now}
	var slots []Slot
	for _, dueAt := range times {
		slot, err := buildSlot(input, dueAt)
		if err != nil {
			return nil, err
		}
		slots = append(slots, slot)
	}
	return slots, nil
}

func buildSlot(input trigger.Input, dueAt time.Time) (Slot, error) {
	status := input.StoredStatus()
	isQueued := slices.ContainsFunc(status.Waiting, func(queued metav1.Time) bool { return queued.Time.Equal(dueAt) })
	isNotReached := status.NextTime != nil && !dueAt.Before(status.NextTime.Time)
	if isQueued || isNotReached {
		return Slot{Time: dueAt, Skipped: "the trigger has yet to start it"}, nil
	}
	run, err := trigger.BuildRunForSlot(input, dueAt.UTC())
	if err != nil {
		return Slot{}, runtree.UserErrorf("trigger %s, for %s: %w", input.Trigger.Name, dueAt.Format(time.RFC3339), err)
	}
	if run == nil {
		return Slot{Time: dueAt, Skipped: "the trigger's `when` is false"}, nil
	}
	// The run must not belong to the trigger, or the trigger's `history` limit would delete it.
	run.OwnerReferences = nil
	run.Labels = labels.Merge(run.Labels, InheritedLabels(input.Workflow))
	run.Labels[LabelBackfill] = input.Trigger.Name
	delete(run.Labels, v1alpha1.LabelTrigger)
	return Slot{Time: dueAt, Run: run}, nil
}

// ReuseRestoredRuns gives each slot that has a restored run the name of that run, so that the slot gets no second one.
// The names would otherwise differ, because they are derived from the Workflow's UID, which a restore changes.
func ReuseRestoredRuns(ctx context.Context, cluster client.Reader, workflow *v1alpha1.Workflow, slots []Slot) error {
	var runs v1alpha1.WorkflowRunList
	ofWorkflow := client.MatchingLabels{v1alpha1.LabelWorkflow: names.LabelValue(workflow.Name)}
	if err := cluster.List(ctx, &runs, client.InNamespace(workflow.Namespace), ofWorkflow); err != nil {
		return fmt.Errorf("listing the runs of Workflow %s: %w", workflow.Name, err)
	}
	for i := range runs.Items {
		existing := &runs.Items[i]
		if !v1alpha1.IsRestored(existing) {
			continue
		}
		triggerName := cmp.Or(existing.Labels[v1alpha1.LabelTrigger], existing.Labels[LabelBackfill])
		for _, slot := range slots {
			isSameTrigger := slot.Run != nil && slot.Run.Labels[LabelBackfill] == triggerName
			if isSameTrigger && slot.Run.Spec.ScheduledAt.Equal(existing.Spec.ScheduledAt) {
				slot.Run.Name = existing.Name
			}
		}
	}
	return nil
}

// Start creates the slot's run. If that exists already, Start reads it into s.Run and reports false.
func (s Slot) Start(ctx context.Context, cluster client.Client) (created bool, err error) {
	err = cluster.Create(ctx, s.Run)
	if !apierrors.IsAlreadyExists(err) {
		return err == nil, err
	}
	key := client.ObjectKeyFromObject(s.Run)
	*s.Run = v1alpha1.WorkflowRun{}
	if err := cluster.Get(ctx, key, s.Run); err != nil {
		return false, fmt.Errorf("reading the existing run %s: %w", key.Name, err)
	}
	return false, nil
}

// CronTriggerNames returns the names of a Workflow's cron triggers.
func CronTriggerNames(workflow *v1alpha1.Workflow) []string {
	var triggerNames []string
	for _, declared := range workflow.Spec.Triggers {
		if declared.Cron != nil {
			triggerNames = append(triggerNames, declared.Name)
		}
	}
	return triggerNames
}

func (b Backfill) findTrigger() (*v1alpha1.Trigger, error) {
	candidates := CronTriggerNames(b.Workflow)
	switch {
	case candidates == nil:
		return nil, runtree.UserErrorf("Workflow %s has no trigger with a schedule", b.Workflow.Name)
	case b.Trigger == "" && len(candidates) == 1:
		return trigger.Find(b.Workflow, candidates[0]), nil
	case b.Trigger == "":
		return nil, runtree.UserErrorf("Workflow %s has several schedules: name the trigger, one of %s",
			b.Workflow.Name, strings.Join(candidates, ", "))
	case !slices.Contains(candidates, b.Trigger):
		return nil, runtree.UserErrorf("Workflow %s has no schedule %q: %s",
			b.Workflow.Name, b.Trigger, suggest.Advice(b.Trigger, candidates))
	}
	return trigger.Find(b.Workflow, b.Trigger), nil
}

// dueTimes returns the times from From to To at which a schedule was due.
func (b Backfill) dueTimes(declared *v1alpha1.Cron, now time.Time) ([]time.Time, error) {
	schedule, err := cron.Parse(declared.Schedules, declared.TimeZone)
	if err != nil {
		return nil, runtree.UserErrorf("the schedule: %w", err)
	}
	zone, _ := cron.LoadZone(declared.TimeZone) // Parse has already loaded it.
	from, _, err := parseDateOrTime("from", b.From, zone)
	if err != nil {
		return nil, err
	}
	to := now
	if b.To != "" {
		_, to, err = parseDateOrTime("to", b.To, zone)
		if err != nil {
			return nil, err
		}
	}

	var times []time.Time
	next := schedule.Next(from.Add(-time.Second))
	for !next.IsZero() && !next.After(to) && !next.After(now) {
		if len(times) == MaxSlots {
			return nil, runtree.UserErrorf("that is more than %d slots: end it at %s, and do the rest afterwards",
				MaxSlots, times[MaxSlots-1].Format(time.RFC3339))
		}
		times = append(times, next.In(zone))
		next = schedule.Next(next)
	}
	if times == nil {
		return nil, runtree.UserErrorf("the schedule has no past slot from %s to %s",
			from.Format(time.RFC3339), to.In(zone).Format(time.RFC3339))
	}
	return times, nil
}

// parseDateOrTime returns the first and the last second of a date. For a time, both results are that time.
func parseDateOrTime(field, text string, zone *time.Location) (first, last time.Time, err error) {
	if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
		return day, day.AddDate(0, 0, 1).Add(-time.Second), nil
	}
	for _, layout := range timeLayouts {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return moment, moment, nil
		}
	}
	return time.Time{}, time.Time{}, runtree.UserErrorf(
		"%s: %q is not a time: write 2027-01-31, 2027-01-31T18:30 or 2027-01-31T18:30:00Z", field, text)
}
