package runtree

import (
	"cmp"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// Interval is a time from one moment to another.
type Interval struct{ From, To time.Time }

// Length is never negative.
func (s Interval) Length() time.Duration { return max(0, s.To.Sub(s.From)) }

// TimelineRow is one stage or item on a timeline.
type TimelineRow struct {
	Node *Node
	// Stretch is zero for a stage that has not begun in this round.
	Interval
	// Periods divide the stretch into work and waits.
	Periods Periods
	// Kept is true of a stage that a rerun has kept from an earlier round.
	Kept bool
	// Critical is true of a stage on the chain of needs that ended last, which decides how long the run takes.
	Critical bool
}

// Timeline is the stages of one round of a run, in the order that they began.
type Timeline struct {
	Interval
	// Waits are the times when the run as a whole waited to begin, or was suspended.
	Waits Periods
	Rows  []*TimelineRow
}

// TimelineOf returns that of a node which has a run.
func TimelineOf(run *Node, now time.Time) Timeline {
	t := Timeline{Waits: runWaits(run, now)}
	if began := run.Run.Status.Round.BeganAt; began != nil {
		t.include(Interval{began.Time, began.Time})
	}
	for _, wait := range t.Waits {
		t.include(wait.Interval)
	}
	for stage := range run.Children() {
		_, kept := run.Run.Status.Round.Kept[stage.Name]
		lane := &TimelineRow{Node: stage, Kept: kept}
		if !kept && !stage.StartTime().IsZero() {
			lane.Interval = stretchOf(stage, now)
			lane.Periods = periodsOf(stage, lane.Interval, now)
			t.include(lane.Interval)
		}
		t.Rows = append(t.Rows, lane)
	}
	markCritical(t.Rows, run.Plan())
	slices.SortStableFunc(t.Rows, func(a, b *TimelineRow) int { return a.order().Compare(b.order()) })
	return t
}

func (t *Timeline) include(stretch Interval) {
	t.From = earlier(cmp.Or(t.From, stretch.From), stretch.From)
	t.To = later(t.To, stretch.To)
}

// periods returns those of the run and of all its stages, which overlap.
func (t Timeline) periods() []Period {
	all := slices.Clone(t.Waits)
	for _, lane := range t.Rows {
		all = append(all, lane.Periods...)
	}
	return all
}

func runWaits(run *Node, now time.Time) (waits Periods) {
	round := &run.Run.Status.Round
	for _, wait := range round.Waits {
		period := Period{Interval{wait.From.Time, now}, wait.Reason}
		if wait.To != nil {
			period.To = wait.To.Time
		} else if ended := run.Run.Status.FinishedAt; ended != nil {
			period.To = ended.Time
		}
		waits = append(waits, period)
	}
	// A run that was stored without its waits still says when it asked for its locks or its turn.
	if waits == nil && round.QueuedAt != nil && round.BeganAt != nil && round.QueuedAt.Before(round.BeganAt) {
		wait := Period{Interval{round.QueuedAt.Time, round.BeganAt.Time}, v1alpha1.ReasonQueued}
		if plan := run.Plan(); plan != nil && len(plan.Locks) > 0 {
			wait.Wait = v1alpha1.ReasonLock
		}
		waits = Periods{wait}
	}
	return waits
}

// SlowestItems returns the lane of the loop's item that took longest, and that of the item that worked longest.
// They may be the same. Both are nil if fewer than two items have run.
func SlowestItems(loop *Node, now time.Time) (slowest, busiest *TimelineRow) {
	count := 0
	for item := range loop.Children() {
		whole, ran := itemStretch(loop, item, now)
		if !ran {
			continue
		}
		count++
		lane := &TimelineRow{Node: item, Interval: whole, Periods: periodsOf(item, whole, now)}
		if slowest == nil || lane.Length() > slowest.Length() {
			slowest = lane
		}
		if busiest == nil || lane.Periods.WorkTime() > busiest.Periods.WorkTime() {
			busiest = lane
		}
	}
	if count < 2 {
		return nil, nil
	}
	if busiest.Periods.WorkTime() == 0 {
		return slowest, slowest
	}
	return slowest, busiest
}

// stretchOf returns the time from when a stage or an item began until it ended, or until now.
func stretchOf(node *Node, now time.Time) Interval {
	took, _ := node.Duration(now)
	return Interval{node.StartTime(), node.StartTime().Add(took)}
}

// order puts what is kept first, and what has not begun last.
func (l TimelineRow) order() time.Time {
	if l.From.IsZero() && !l.Kept {
		return time.Unix(1<<40, 0)
	}
	return l.From
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// markCritical goes back from the stage that ended last, each time to the need that was met last. The lanes are in the plan's order.
func markCritical(lanes []*TimelineRow, plan *compile.Plan) {
	if plan == nil {
		return
	}
	// met is when a stage stopped holding others up. One that did not run passes on the time of its needs.
	met := make([]time.Time, len(lanes))
	last := func(stages []*compile.Node) (found *compile.Node) {
		for _, stage := range stages {
			if !met[stage.Index].IsZero() && (found == nil || met[stage.Index].After(met[found.Index])) {
				found = stage
			}
		}
		return found
	}
	main := slices.DeleteFunc(slices.Clone(plan.Stages), func(stage *compile.Node) bool { return stage.IsFinally })
	needs := func(stage *compile.Node) []*compile.Node {
		if stage.IsFinally {
			return slices.Concat(stage.Dependencies, main)
		}
		return stage.Dependencies
	}
	for _, stage := range plan.SortedStages {
		lane := lanes[stage.Index]
		firstWork := slices.IndexFunc(lane.Periods, func(period Period) bool { return period.Wait == "" })
		switch {
		case lane.From.IsZero():
			if need := last(needs(stage)); need != nil {
				met[stage.Index] = met[need.Index]
			}
		case stage.InnermostWork().Daemon && firstWork >= 0: // it outlasts those that need it
			met[stage.Index] = lane.Periods[firstWork].From
		default:
			met[stage.Index] = lane.To
		}
	}
	for stage := last(plan.Stages); stage != nil; stage = last(needs(stage)) {
		lanes[stage.Index].Critical = !lanes[stage.Index].From.IsZero()
	}
}
