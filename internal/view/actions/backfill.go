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
	// MaxSlots is the most slots of one backfill.
	MaxSlots = 1000
	// LabelBackfill takes the place of the trigger's label on a run that fills in one of its slots.
	LabelBackfill = "windlass.dev/backfill"
)

// Backfill asks for the runs that a cron trigger would have made.
type Backfill struct {
	Workflow *v1alpha1.Workflow
	// Trigger may be empty if the Workflow has only one with a schedule.
	Trigger string
	// From and To are dates or times, in the trigger's zone unless they have an offset. Both are
	// included. To is now by default, and at the latest.
	From, To string
}

// Slot is one time of a schedule, in the trigger's zone.
type Slot struct {
	Time time.Time
	// Run is nil if there is to be none, and then Skipped says why.
	Run     *v1alpha1.WorkflowRun
	Skipped string
}

// Slots returns the slots, oldest first. A run has the name that the trigger would give it, so a slot
// that has one gets no second. It is not the trigger's, or `history` would delete it.
func (b Backfill) Slots(now time.Time) (slots []Slot, err error) {
	chosen, err := b.trigger()
	if err != nil {
		return nil, err
	}
	times, err := b.times(chosen.Cron, now)
	if err != nil {
		return nil, err
	}
	in := trigger.Input{Workflow: b.Workflow, Trigger: chosen, Now: now}
	status := in.StoredStatus()
	for _, at := range times {
		slot := Slot{Time: at}
		waiting := slices.ContainsFunc(status.Waiting, func(due metav1.Time) bool { return due.Time.Equal(at) })
		if waiting || status.NextTime != nil && !at.Before(status.NextTime.Time) {
			slot.Skipped = "the trigger has yet to start it"
		} else if slot.Run, err = trigger.BuildRunForSlot(in, at.UTC()); err != nil {
			return nil, runtree.UserErrorf("trigger %s, for %s: %w", chosen.Name, at.Format(time.RFC3339), err)
		} else if slot.Run == nil {
			slot.Skipped = "the trigger's `when` is false"
		} else {
			slot.Run.OwnerReferences = nil
			slot.Run.Labels = labels.Merge(slot.Run.Labels, InheritedLabels(b.Workflow))
			slot.Run.Labels[LabelBackfill] = chosen.Name
			delete(slot.Run.Labels, v1alpha1.LabelTrigger)
		}
		slots = append(slots, slot)
	}
	return slots, nil
}

// ReuseRestoredRuns gives each slot that has a restored run the name of that run, so that it gets no second.
// The names differ because they come from the Workflow's UID, which a restore changes.
func ReuseRestoredRuns(ctx context.Context, cluster client.Reader, workflow *v1alpha1.Workflow, slots []Slot) error {
	var runs v1alpha1.WorkflowRunList
	ofWorkflow := client.MatchingLabels{v1alpha1.LabelWorkflow: names.LabelValue(workflow.Name)}
	if err := cluster.List(ctx, &runs, client.InNamespace(workflow.Namespace), ofWorkflow); err != nil {
		return fmt.Errorf("listing the runs of Workflow %s: %w", workflow.Name, err)
	}
	for i := range runs.Items {
		run := &runs.Items[i]
		triggerName := cmp.Or(run.Labels[v1alpha1.LabelTrigger], run.Labels[LabelBackfill])
		for _, slot := range slots {
			if v1alpha1.IsRestored(run) && slot.Run != nil && slot.Run.Labels[LabelBackfill] == triggerName &&
				slot.Run.Spec.ScheduledAt.Equal(run.Spec.ScheduledAt) {
				slot.Run.Name = run.Name
			}
		}
	}
	return nil
}

// Start creates the slot's run, or reads the one that it has already, and reports whether it is new.
func (s Slot) Start(ctx context.Context, cluster client.Client) (bool, error) {
	err := cluster.Create(ctx, s.Run)
	if !apierrors.IsAlreadyExists(err) {
		return err == nil, err
	}
	key := client.ObjectKeyFromObject(s.Run)
	*s.Run = v1alpha1.WorkflowRun{}
	return false, cluster.Get(ctx, key, s.Run)
}

// CronTriggerNames names a Workflow's triggers that have a schedule.
func CronTriggerNames(workflow *v1alpha1.Workflow) (found []string) {
	for _, each := range workflow.Spec.Triggers {
		if each.Cron != nil {
			found = append(found, each.Name)
		}
	}
	return found
}

func (b Backfill) trigger() (*v1alpha1.Trigger, error) {
	switch known := CronTriggerNames(b.Workflow); {
	case known == nil:
		return nil, runtree.UserErrorf("Workflow %s has no trigger with a schedule", b.Workflow.Name)
	case b.Trigger == "" && len(known) == 1:
		return trigger.Find(b.Workflow, known[0]), nil
	case b.Trigger == "":
		return nil, runtree.UserErrorf("Workflow %s has several schedules: name the trigger, one of %s", b.Workflow.Name, strings.Join(known, ", "))
	case !slices.Contains(known, b.Trigger):
		return nil, runtree.UserErrorf("Workflow %s has no schedule %q: %s", b.Workflow.Name, b.Trigger, suggest.Advice(b.Trigger, known))
	}
	return trigger.Find(b.Workflow, b.Trigger), nil
}

func (b Backfill) times(declared *v1alpha1.Cron, now time.Time) (times []time.Time, err error) {
	slots, err := cron.Parse(declared.Schedules, declared.TimeZone)
	if err != nil {
		return nil, runtree.UserErrorf("the schedule: %w", err)
	}
	zone, _ := cron.LoadZone(declared.TimeZone) // Parse has found it
	from, _, err := parseSpan("from", b.From, zone)
	to := now
	if err == nil && b.To != "" {
		_, to, err = parseSpan("to", b.To, zone)
	}
	if err != nil {
		return nil, err
	}
	for at := slots.Next(from.Add(-time.Second)); !at.IsZero() && !at.After(to) && !at.After(now); at = slots.Next(at) {
		if len(times) == MaxSlots {
			return nil, runtree.UserErrorf("that is more than %d slots: end it at %s, and do the rest afterwards", MaxSlots, times[MaxSlots-1].Format(time.RFC3339))
		}
		times = append(times, at.In(zone))
	}
	if times == nil {
		return nil, runtree.UserErrorf("the schedule has no past slot from %s to %s", from.Format(time.RFC3339), to.In(zone).Format(time.RFC3339))
	}
	return times, nil
}

// parseSpan returns the first and the last second of a day, or one time twice.
func parseSpan(what, text string, zone *time.Location) (first, last time.Time, err error) {
	if day, err := time.ParseInLocation(time.DateOnly, text, zone); err == nil {
		return day, day.AddDate(0, 0, 1).Add(-time.Second), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return at, at, nil
		}
	}
	return first, last, runtree.UserErrorf("%s: %q is not a time: write 2027-01-31, 2027-01-31T18:30 or 2027-01-31T18:30:00Z", what, text)
}
