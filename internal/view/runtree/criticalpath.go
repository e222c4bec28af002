package runtree

import (
	"slices"
	"time"

	"windlass.dev/windlass/internal/spec/compile"
)

// markCriticalPath starts at the stage that ended last and walks backwards, each time to the need that was met last.
// The rows must be in the order of plan.Stages.
func markCriticalPath(rows []*TimelineRow, plan *compile.Plan) {
	mainStages := slices.DeleteFunc(slices.Clone(plan.Stages), func(stage *compile.Node) bool {
		return stage.IsFinally
	})
	needsOf := func(stage *compile.Node) []*compile.Node {
		if stage.IsFinally {
			return slices.Concat(stage.Dependencies, mainStages)
		}
		return stage.Dependencies
	}

	metAt := make(metTimes, len(rows))
	for _, stage := range plan.SortedStages {
		row := rows[stage.Index]
		firstWork := slices.IndexFunc(row.Periods, func(period Period) bool { return period.Wait == "" })
		switch {
		case row.From.IsZero():
			// A stage that did not run passes on the time of its own needs.
			if need := metAt.latest(needsOf(stage)); need != nil {
				metAt[stage.Index] = metAt[need.Index]
			}
		case stage.InnermostWork().Daemon && firstWork >= 0:
			// The stages that need a daemon start while it runs, and do not wait for its end.
			metAt[stage.Index] = row.Periods[firstWork].From
		default:
			metAt[stage.Index] = row.To
		}
	}

	for stage := metAt.latest(plan.Stages); stage != nil; stage = metAt.latest(needsOf(stage)) {
		row := rows[stage.Index]
		row.Critical = !row.From.IsZero()
	}
}

// metTimes holds, by stage index, when each stage stopped holding up the stages that need it. The time is zero if it
// is not known.
type metTimes []time.Time

// latest returns the stage with the latest time, or nil if none of the stages has a time.
func (m metTimes) latest(stages []*compile.Node) *compile.Node {
	var latest *compile.Node
	for _, stage := range stages {
		if m[stage.Index].IsZero() {
			continue
		}
		if latest == nil || m[stage.Index].After(m[latest.Index]) {
			latest = stage
		}
	}
	return latest
}
