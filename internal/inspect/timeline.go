package inspect

import (
	"cmp"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
)

// Stretch is a time from one moment to another.
type Stretch struct{ From, To time.Time }

// Length is never negative.
func (s Stretch) Length() time.Duration { return max(0, s.To.Sub(s.From)) }

// Lane is one stage on a timeline. Whatever of its stretch it did not work, it waited.
type Lane struct {
	Node *Node
	// Stretch is zero for a stage that has not begun in this round.
	Stretch
	Worked []Stretch
	// Kept is true of a stage that a rerun has kept from an earlier round.
	Kept bool
	// Critical is true of a stage on the chain of needs that ended last, which decides how long the run takes.
	Critical bool
}

// Working is the time that the lane worked.
func (l Lane) Working() (total time.Duration) {
	for _, stretch := range l.Worked {
		total += stretch.Length()
	}
	return total
}

// Timeline is the stages of a run's latest round, in the order that they began.
type Timeline struct {
	Stretch
	Lanes []*Lane
}

// TimelineOf returns that of a node which has a run.
func TimelineOf(run *Node, now time.Time) (t Timeline) {
	if began := run.Run.Status.Round.BeganAt; began != nil {
		t.From, t.To = began.Time, began.Time
	}
	for stage := range run.Children() {
		lane := &Lane{Node: stage}
		if _, lane.Kept = run.Run.Status.Round.Kept[stage.Name]; !lane.Kept && !stage.Began().IsZero() {
			took, _ := stage.Took(now)
			lane.Stretch = Stretch{stage.Began(), stage.Began().Add(took)}
			lane.Worked = worked(stage, lane.Stretch, now)
			t.From, t.To = earlier(cmp.Or(t.From, lane.From), lane.From), later(t.To, lane.To)
		}
		t.Lanes = append(t.Lanes, lane)
	}
	markCritical(t.Lanes, run.Plan())
	slices.SortStableFunc(t.Lanes, func(a, b *Lane) int { return a.order().Compare(b.order()) })
	return t
}

// worked returns the stretches in which any lane did.
func (t Timeline) worked() (joined []Stretch) {
	var all []Stretch
	for _, lane := range t.Lanes {
		all = append(all, lane.Worked...)
	}
	slices.SortFunc(all, func(a, b Stretch) int { return a.From.Compare(b.From) })
	for _, stretch := range all {
		if last := len(joined) - 1; last >= 0 && !stretch.From.After(joined[last].To) {
			joined[last].To = later(joined[last].To, stretch.To)
		} else {
			joined = append(joined, stretch)
		}
	}
	return joined
}

// order puts what is kept first, and what has not begun last.
func (l Lane) order() time.Time {
	if l.From.IsZero() && !l.Kept {
		return time.Unix(1<<40, 0)
	}
	return l.From
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// worked takes a loop to work throughout, once an item has: its items do not record their spans.
func worked(stage *Node, whole Stretch, now time.Time) (stretches []Stretch) {
	if stage.Loop != nil {
		if stage.Phase == v1alpha1.PhasePending || stage.Work().Sleep != "" || stage.Work().Approval != nil {
			return nil
		}
		return []Stretch{whole}
	}
	for _, span := range stage.Record.Worked {
		if stage.Run != nil && span.Attempt == stage.Record.Attempt {
			return append(stretches, TimelineOf(stage, now).worked()...)
		}
		stretch := Stretch{later(span.From.Time, whole.From), whole.To}
		if span.To != nil {
			stretch.To = earlier(span.To.Time, whole.To)
		}
		stretches = append(stretches, stretch)
	}
	return stretches
}

// markCritical goes back from the stage that ended last, each time to the need that was met last. The lanes are in the plan's order.
func markCritical(lanes []*Lane, plan *compile.Plan) {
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
	main := slices.DeleteFunc(slices.Clone(plan.Stages), func(stage *compile.Node) bool { return stage.Final })
	needs := func(stage *compile.Node) []*compile.Node {
		if stage.Final {
			return slices.Concat(stage.Requires, main)
		}
		return stage.Requires
	}
	for _, stage := range plan.Order {
		switch lane := lanes[stage.Index]; {
		case lane.From.IsZero():
			if need := last(needs(stage)); need != nil {
				met[stage.Index] = met[need.Index]
			}
		case stage.Innermost().Daemon && len(lane.Worked) > 0: // it outlasts those that need it
			met[stage.Index] = lane.Worked[0].From
		default:
			met[stage.Index] = lane.To
		}
	}
	for stage := last(plan.Stages); stage != nil; stage = last(needs(stage)) {
		lanes[stage.Index].Critical = !lanes[stage.Index].From.IsZero()
	}
}
