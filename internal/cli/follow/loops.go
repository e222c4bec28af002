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
	// loopCountsInterval is the time between two lines with a loop's counts.
	loopCountsInterval = 2 * time.Second
	// maxShortLoop is the length of the longest loop for which the stages inside the items get lines of their own.
	maxShortLoop = 20
	// maxFailuresPrinted is how many of a loop's failed items get a line.
	maxFailuresPrinted = 10
)

func itemPath(loopPath string, index int) string { return fmt.Sprintf("%s#%d", loopPath, index) }

// handleLoop prints a loop's start, its failed items and its end at once. It leaves the counts in between to
// printPendingCounts.
func (s *session) handleLoop(ctx context.Context, stage *v1alpha1.Stage, position position) {
	status, tracker := &stage.Status, position.tracker
	tracker.itemCount = status.Loop.Total
	tracker.isLongLoop = status.Loop.Total > maxShortLoop
	if status.Phase.Ended() {
		delete(s.pendingCounts, tracker)
		waitForStageLogs(ctx, stage, tracker)
		s.printFailedItems(ctx, stage, position)
		s.printIfNew(tracker, newLoopEndLine(status))
		return
	}
	if status.Phase == v1alpha1.PhaseRunning {
		s.printStarted(tracker)
	}
	s.printFailedItems(ctx, stage, position)
	s.pendingCounts[tracker] = newLoopCountsLine(status)
}

// printStarted prints that a stage is running, unless its last line already says so.
func (s *session) printStarted(tracker *tracker) {
	if tracker.lastLine.phase == v1alpha1.PhaseRunning {
		return
	}
	state := v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	if tracker.itemCount > 0 {
		state.Message = formatItemCount(tracker.itemCount)
	}
	s.printIfNew(tracker, newStatusLine(state, ""))
}

// printPendingCounts prints the latest counts of each loop that has changed.
func (s *session) printPendingCounts() {
	byPrefix := func(a, b *tracker) int { return cmp.Compare(a.prefix, b.prefix) }
	for _, tracker := range slices.SortedFunc(maps.Keys(s.pendingCounts), byPrefix) {
		s.printIfNew(tracker, s.pendingCounts[tracker])
	}
	clear(s.pendingCounts)
}

// printFailedItems prints a line for each of the first items that fail. The Stage is the loop or one of its shards.
func (s *session) printFailedItems(ctx context.Context, stage *v1alpha1.Stage, position position) {
	loopTracker := position.tracker
	if loopTracker.isInLongLoop() || loopTracker.hasPrintedEnd() {
		return
	}
	for _, item := range stage.Status.Items {
		if len(loopTracker.printedFailures) == maxFailuresPrinted {
			return
		}
		hasFailed := item.Phase == v1alpha1.PhaseFailed || item.Phase == v1alpha1.PhaseError
		if !hasFailed || slices.Contains(loopTracker.printedFailures, item.Index) {
			continue
		}
		loopTracker.printedFailures = append(loopTracker.printedFailures, item.Index)
		waitForLogs(ctx, loopTracker, func(pod string) bool { return pod == item.Launch.Name })
		itemTracker := &tracker{prefix: bracket(itemPath(position.path, int(item.Index)))}
		line := newExecutionLine(&item.ExecutionStatus)
		if item.Label != "" {
			line.detail += " (item: " + item.Label + ")"
		}
		s.printIfNew(itemTracker, line)
	}
}

// newLoopCountsLine returns a line such as "Running: 5 of 20 items done, 3 active, 1 failed".
func newLoopCountsLine(status *v1alpha1.StageStatus) statusLine {
	state := v1alpha1.State{Phase: status.Phase, Message: status.Message}
	if status.Phase == v1alpha1.PhaseRunning {
		counts := status.Loop
		state.Message = fmt.Sprintf("%d of %s done", loop.CountEnded(counts), formatItemCount(counts.Total)) +
			countSuffix(counts.Active, "active") + unsuccessfulCountsSuffix(counts)
		if status.Message != "" {
			state.Message += "; " + status.Message
		}
	}
	return newStatusLine(state, "")
}

func newLoopEndLine(status *v1alpha1.StageStatus) statusLine {
	state := status.State
	state.Message = cmp.Or(state.Message, formatItemCount(status.Loop.Total)+unsuccessfulCountsSuffix(status.Loop))
	return newStatusLine(state, executionDuration(&status.ExecutionStatus))
}

func unsuccessfulCountsSuffix(counts *v1alpha1.LoopStatus) string {
	return countSuffix(counts.Failed, "failed") +
		countSuffix(counts.Skipped, "skipped") +
		countSuffix(counts.Cancelled, "cancelled")
}

// countSuffix returns text such as ", 3 failed", or "" if the count is zero.
func countSuffix(count int32, label string) string {
	if count == 0 {
		return ""
	}
	return fmt.Sprintf(", %d %s", count, label)
}

func formatItemCount(count int32) string {
	if count == 1 {
		return "1 item"
	}
	return fmt.Sprintf("%d items", count)
}
