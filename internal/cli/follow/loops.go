package follow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/loop"
)

const (
	// loopPace is the time between two lines of a loop's counts.
	loopPace = 2 * time.Second
	// maxItemsTold is the length of the longest loop whose items' own stages are told of.
	maxItemsTold = 20
	// maxFailuresTold is how many of a loop's failed items get a line.
	maxFailuresTold = 10
)

func itemPath(stage string, index int) string { return fmt.Sprintf("%s#%d", stage, index) }

// showLoop tells of a loop's start and end at once, and leaves the rest to tellCounts.
func (s *session) showLoop(ctx context.Context, stage *v1alpha1.Stage, at place) {
	status, v := &stage.Status, at.stage
	v.items, v.long = status.Loop.Total, status.Loop.Total > maxItemsTold
	if status.Phase.Ended() {
		delete(s.counts, v)
		s.awaitItemLogs(ctx, stage, v)
		s.showFailures(ctx, stage, at)
		s.say(v, loopEnd(status))
		return
	}
	if status.Phase == v1alpha1.PhaseRunning {
		s.sayStarted(v)
	}
	s.showFailures(ctx, stage, at)
	s.counts[v] = loopProgress(status)
}

// sayStarted says that a stage is running, if nothing has yet.
func (s *session) sayStarted(v *voice) {
	state := v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	if v.items > 0 {
		state.Message = items(v.items)
	}
	if v.said.phase != v1alpha1.PhaseRunning {
		s.say(v, stateProgress(state, ""))
	}
}

// tellCounts gives the latest counts of each loop that has changed.
func (s *session) tellCounts() {
	for _, v := range slices.SortedFunc(maps.Keys(s.counts), func(a, b *voice) int { return cmp.Compare(a.subject, b.subject) }) {
		s.say(v, s.counts[v])
	}
	clear(s.counts)
}

// showFailures tells of the first items to fail, in a loop or in one of its shards.
func (s *session) showFailures(ctx context.Context, stage *v1alpha1.Stage, at place) {
	v := at.stage
	for _, item := range stage.Status.Items {
		if len(v.failures) == maxFailuresTold || v.muted() || v.said.phase.Ended() {
			return
		}
		if item.Phase != v1alpha1.PhaseFailed && item.Phase != v1alpha1.PhaseError || slices.Contains(v.failures, item.Index) {
			continue
		}
		v.failures = append(v.failures, item.Index)
		await(ctx, v, func(pod string) bool { return pod == item.Launch.Name })
		s.say(&voice{subject: tag(itemPath(at.path, int(item.Index)))}, executionProgress(&item.ExecutionStatus))
	}
}

func loopProgress(status *v1alpha1.StageStatus) progress {
	tally, state := status.Loop, v1alpha1.State{Phase: status.Phase, Message: status.Message}
	if status.Phase == v1alpha1.PhaseRunning {
		state.Message = fmt.Sprintf("%d of %s done", loop.CountEnded(tally), items(tally.Total)) + counted(tally.Active, "active") + setbacks(tally)
		if status.Message != "" {
			state.Message += "; " + status.Message
		}
	}
	return stateProgress(state, "")
}

func loopEnd(status *v1alpha1.StageStatus) progress {
	state := status.State
	state.Message = cmp.Or(state.Message, items(status.Loop.Total)+setbacks(status.Loop))
	return stateProgress(state, executionDuration(&status.ExecutionStatus))
}

func setbacks(tally *v1alpha1.LoopStatus) string {
	return counted(tally.Failed, "failed") + counted(tally.Skipped, "skipped") + counted(tally.Cancelled, "cancelled")
}

func counted(count int32, what string) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", count, what)
}

func items(count int32) string {
	if count == 1 {
		return "1 item"
	}
	return fmt.Sprintf("%d items", count)
}
