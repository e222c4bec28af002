package attempt

import (
	"cmp"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// This file records where an execution's time goes, for the timelines of the CLI and the UI. The status has two lists
// for that. `periods` says when it worked, and when it waited for what. `worked` has one span for each attempt.

// maxPeriods is enough for about ten attempts. The time before the periods that are kept counts as unrecorded.
const maxPeriods = 32

// working is the Period.Wait of a period in which the execution does not wait.
const working = ""

// RecordPeriods records what a Stage and each of its unfinished items is doing now: working, or waiting for some
// reason. It adds a period only when another field of the status has changed, so it never causes a write of its own.
func RecordPeriods(status *v1alpha1.StageStatus, now time.Time) {
	recordPeriod(&status.ExecutionStatus, now)
	for i := range status.Items {
		recordPeriod(&status.Items[i].ExecutionStatus, now)
	}
}

func recordPeriod(status *v1alpha1.ExecutionStatus, now time.Time) {
	if status.Phase.Ended() {
		return
	}
	if status.Launch.Started && status.Phase != v1alpha1.PhaseWaiting {
		beginPeriod(status, working, now)
	} else {
		beginPeriod(status, cmp.Or(status.Reason, v1alpha1.WaitStarting), now)
	}
}

// beginPeriod adds a period, unless the current one has the same wait reason.
func beginPeriod(status *v1alpha1.ExecutionStatus, waitReason string, at time.Time) {
	current := v1alpha1.Period{Wait: v1alpha1.WaitStarting}
	if len(status.Periods) > 0 {
		current = status.Periods[len(status.Periods)-1]
	}
	if status.StartedAt == nil || current.Wait == waitReason {
		return
	}
	next := v1alpha1.Period{At: max(current.At, at.Sub(status.StartedAt.Time).Milliseconds()), Wait: waitReason}
	wasFull := len(status.Periods) >= maxPeriods
	status.Periods = appendKeepingLast(status.Periods, next, maxPeriods)
	if wasFull {
		status.Periods[0] = v1alpha1.Period{Wait: v1alpha1.WaitUnrecorded}
	}
}

// recordWork records when the work of the current attempt began, and when it stopped.
func recordWork(status *v1alpha1.ExecutionStatus, observation Observation, now time.Time) {
	if startedAt := workStartTime(observation, now); !startedAt.IsZero() {
		// RecordPeriods would date the work from now. The executor may know that it began earlier, or that it began and
		// ended between two reconciles.
		if !status.Launch.Started && observation.Progress != Pending {
			beginPeriod(status, working, startedAt)
		}
		openWorkSpan(status, startedAt)
	}
	if observation.Progress == Waiting || observation.Progress == Ended {
		closeWorkSpan(status, now)
	}
}

// workStartTime returns when the observed work began, which is never after now. It returns zero if it has not begun.
func workStartTime(observation Observation, now time.Time) time.Time {
	startedAt := observation.WorkStartedAt
	isWorking := observation.Progress == Running && !observation.Queued
	if startedAt.IsZero() && isWorking || startedAt.After(now) {
		return now
	}
	return startedAt
}

// openWorkSpan adds a span for the current attempt, unless it has one.
func openWorkSpan(status *v1alpha1.ExecutionStatus, from time.Time) {
	if last := len(status.Worked) - 1; last >= 0 && status.Worked[last].Attempt == status.Attempt {
		return
	}
	// There is room for the current attempt's span beside those of the earlier attempts that are kept.
	span := v1alpha1.WorkSpan{Attempt: status.Attempt, From: *storedTime(from)}
	status.Worked = appendKeepingLast(status.Worked, span, maxAttemptsKept+1)
}

// closeWorkSpan ends the latest span, if it is open.
func closeWorkSpan(status *v1alpha1.ExecutionStatus, now time.Time) {
	if last := len(status.Worked) - 1; last >= 0 && status.Worked[last].To == nil {
		status.Worked = slices.Clone(status.Worked)
		status.Worked[last].To = storedTime(now)
	}
}
