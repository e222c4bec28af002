package runtree

import (
	"cmp"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/kinds"
)

// WaitOther is a wait whose reason was not recorded.
const WaitOther = "Other"

// Period is a stretch in which something either worked or waited for one thing.
type Period struct {
	Interval
	// Wait is the reason of the wait. It is empty for work.
	Wait string
}

// Periods follow each other in time, and do not overlap.
type Periods []Period

// TimeIn returns the total time of one kind of wait, or of work if the wait is empty.
func (p Periods) TimeIn(wait string) (total time.Duration) {
	for _, period := range p {
		if period.Wait == wait {
			total += period.Length()
		}
	}
	return total
}

// WorkTime returns the total time of work.
func (p Periods) WorkTime() time.Duration { return p.TimeIn("") }

// WaitReasons returns the reasons of the waits, the one that took longest first.
func (p Periods) WaitReasons() (waits []string) {
	totals := map[string]time.Duration{}
	for _, period := range p {
		if _, known := totals[period.Wait]; !known && period.Wait != "" {
			waits = append(waits, period.Wait)
		}
		totals[period.Wait] += period.Length()
	}
	slices.SortStableFunc(waits, func(a, b string) int { return cmp.Compare(totals[b], totals[a]) })
	return waits
}

// periodsOf divides the time of a stage or an item that has begun.
func periodsOf(node *Node, whole Interval, now time.Time) Periods {
	own := recordedPeriods(node, whole)
	switch {
	case node.Loop != nil:
		return combine(whole, itemPeriods(node, now), own)
	case node.Stage.Spec.Origin.Graph != nil:
		return nestedPeriods(node, whole, own, now)
	}
	return own
}

// recordedPeriods reads the periods that an execution has recorded of itself.
func recordedPeriods(node *Node, whole Interval) Periods {
	record := node.Execution
	if record.Periods == nil {
		return inferredPeriods(node, whole)
	}
	periods := Periods{{Interval: whole, Wait: v1alpha1.WaitStarting}}
	for _, next := range record.Periods {
		at := earlier(whole.From.Add(time.Duration(next.At)*time.Millisecond), whole.To)
		periods[len(periods)-1].To = at
		periods = append(periods, Period{Interval{at, whole.To}, next.Wait})
	}
	return slices.DeleteFunc(periods, func(period Period) bool { return period.Length() == 0 })
}

// inferredPeriods is for an execution that has recorded no periods. Either its work has not started, or it was
// stored by a version of Windlass that kept only the spans of a stage's work, and nothing for an item.
func inferredPeriods(node *Node, whole Interval) Periods {
	record := node.Execution
	var worked []Period
	for _, span := range record.Worked {
		period := Period{Interval: Interval{span.From.Time, whole.To}}
		if span.To != nil {
			period.To = span.To.Time
		}
		worked = append(worked, period)
	}
	launched := record.Launch.Name != "" && (record.Launch.Started || node.Phase.Ended())
	rest := Period{Interval: whole, Wait: v1alpha1.WaitStarting}
	switch waitReason := kinds.Of(node.Work()).WaitReason; {
	case waitReason != "":
		rest.Wait = waitReason
	case worked != nil:
		rest.Wait = WaitOther
	case node.Index != nil && launched:
		rest.Wait = v1alpha1.WaitUnrecorded
	}
	return combine(whole, worked, Periods{rest})
}

// itemPeriods returns the periods of all of a loop's items, which overlap.
func itemPeriods(loop *Node, now time.Time) (periods []Period) {
	for item := range loop.Children() {
		if whole, ran := itemStretch(loop, item, now); ran {
			periods = append(periods, periodsOf(item, whole, now)...)
		}
	}
	return periods
}

// itemStretch returns the time of an item, and false if the item did not run in the loop's own round.
func itemStretch(loop, item *Node, now time.Time) (Interval, bool) {
	whole := stretchOf(item, now)
	return whole, !whole.From.Before(loop.StartTime()) && item.Phase != v1alpha1.PhaseSkipped
}

// nestedPeriods looks into the nested run of each attempt, since a nested run that is under way may only be waiting.
func nestedPeriods(node *Node, whole Interval, own Periods, now time.Time) Periods {
	var inner []Period
	between := v1alpha1.WaitStarting
	for attempt := int32(1); attempt <= node.Execution.Attempt; attempt++ {
		if nested := node.NestedAttempt(attempt); nested != nil {
			inner = append(inner, TimelineOf(nested, now).periods()...)
		} else if attempt < node.Execution.Attempt || node.Execution.Launch.Name != "" {
			between = v1alpha1.WaitUnrecorded
		}
	}
	for i := range own {
		if own[i].Wait == "" || own[i].Wait == v1alpha1.WaitUnrecorded {
			own[i].Wait = between
		}
	}
	return combine(whole, inner, own)
}

// combine says what a whole was doing, given the overlapping periods of its parts. It worked while any part did.
// Otherwise it has the most telling wait among its parts, and while no part was under way it has its own.
func combine(whole Interval, parts []Period, own Periods) (combined Periods) {
	type change struct {
		at time.Time
		activity
		by int
	}
	changes := make([]change, 0, 2*(len(parts)+len(own)))
	for i, period := range slices.Concat(parts, own) {
		from, to := later(period.From, whole.From), earlier(period.To, whole.To)
		if from.Before(to) {
			doing := activity{wait: period.Wait, own: i >= len(parts)}
			changes = append(changes, change{from, doing, 1}, change{to, doing, -1})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return a.at.Compare(b.at) })
	underway := map[activity]int{}
	for i := 1; i < len(changes); i++ {
		previous, until := changes[i-1], changes[i].at
		underway[previous.activity] += previous.by
		wait, found := mostTelling(underway)
		last := len(combined) - 1
		switch {
		case !found || !previous.at.Before(until):
		case last >= 0 && combined[last].Wait == wait && combined[last].To.Equal(previous.at):
			combined[last].To = until
		default:
			combined = append(combined, Period{Interval{previous.at, until}, wait})
		}
	}
	return combined
}

// activity is work or one kind of wait, of a part or of the whole itself.
type activity struct {
	wait string
	own  bool
}

// rank puts first the activity that says most about the whole.
func (a activity) rank() int {
	switch {
	case a.own:
		return 5
	case a.wait == "":
		return 0
	case a.wait == v1alpha1.WaitUnrecorded: // it may have been work
		return 1
	case a.wait == v1alpha1.ReasonLock || a.wait == v1alpha1.ReasonParallelism: // another part may hold it
		return 4
	case a.wait == v1alpha1.WaitStarting:
		return 3
	}
	return 2
}

func mostTelling(underway map[activity]int) (wait string, found bool) {
	var best activity
	for each, count := range underway {
		if count > 0 && (!found || cmp.Or(each.rank()-best.rank(), cmp.Compare(each.wait, best.wait)) < 0) {
			best, found = each, true
		}
	}
	return best.wait, found
}
