package attempt

import (
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// noteWork opens the current attempt's span once its work has begun, and closes it when that stops.
func noteWork(record *v1alpha1.ExecutionStatus, seen Observation, now time.Time) {
	began := seen.WorkStartedAt
	if began.IsZero() && seen.Progress == Running && !seen.Queued || began.After(now) {
		began = now
	}
	// The workload may know that the work began earlier than now, or that it has begun and ended unseen.
	if !began.IsZero() && !record.Launch.Started && seen.Progress != Pending {
		beginPeriod(record, "", began)
	}
	if last := len(record.Worked) - 1; !began.IsZero() && (last < 0 || record.Worked[last].Attempt != record.Attempt) {
		record.Worked = append(slices.Clone(record.Worked[max(0, last+1-maxAttemptsKept):]), v1alpha1.WorkSpan{Attempt: record.Attempt, From: *stamp(began)})
	}
	if seen.Progress == Waiting || seen.Progress == Ended {
		endWork(record, now)
	}
}

func endWork(record *v1alpha1.ExecutionStatus, now time.Time) {
	if last := len(record.Worked) - 1; last >= 0 && record.Worked[last].To == nil {
		record.Worked = slices.Clone(record.Worked)
		record.Worked[last].To = stamp(now)
	}
}
