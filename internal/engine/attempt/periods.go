package attempt

import (
	"cmp"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxPeriods is enough for about ten attempts. The time before the periods that are kept counts as unrecorded.
const maxPeriods = 32

// RecordPeriods records what a Stage and each of its unfinished items is doing at this moment: working, or waiting
// for some reason. It reads only fields that the status holds anyway, so it never causes a write of its own.
func RecordPeriods(status *v1alpha1.StageStatus, now time.Time) {
	notePeriod(&status.ExecutionStatus, now)
	for i := range status.Items {
		notePeriod(&status.Items[i].ExecutionStatus, now)
	}
}

func notePeriod(record *v1alpha1.ExecutionStatus, now time.Time) {
	switch {
	case record.Phase.Ended():
	case record.Launch.Started && record.Phase != v1alpha1.PhaseWaiting:
		beginPeriod(record, "", now)
	default:
		beginPeriod(record, cmp.Or(record.Reason, v1alpha1.WaitStarting), now)
	}
}

// beginPeriod adds a period, unless the current one is of the same kind. An empty wait stands for work.
func beginPeriod(record *v1alpha1.ExecutionStatus, wait string, at time.Time) {
	current := v1alpha1.Period{Wait: v1alpha1.WaitStarting}
	if len(record.Periods) > 0 {
		current = record.Periods[len(record.Periods)-1]
	}
	if record.StartedAt == nil || current.Wait == wait {
		return
	}
	next := v1alpha1.Period{At: max(current.At, at.Sub(record.StartedAt.Time).Milliseconds()), Wait: wait}
	periods := append(slices.Clip(record.Periods), next)
	if len(periods) > maxPeriods {
		periods = periods[len(periods)-maxPeriods:]
		periods[0] = v1alpha1.Period{Wait: v1alpha1.WaitUnrecorded}
	}
	record.Periods = periods
}
