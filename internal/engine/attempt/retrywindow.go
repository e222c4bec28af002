package attempt

import (
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
)

// retryLayer returns the stage, template or defaults whose `retry` applies.
func retryLayer(in Input) effective.Layer {
	return in.LayerThatSets(func(work *v1alpha1.Work) bool { return work.Retry != nil })
}

// openRetryWindow notes the time from which `retry.maxDuration` counts, once the first attempt has begun.
// An attempt begins when its timeout does, so the wait for locks, slots and quota is over by then.
func openRetryWindow(record *v1alpha1.ExecutionStatus, seen Observation, in Input) {
	if record.RetryWindowStart != nil {
		return
	}
	if policy := retryLayer(in).Retry; policy == nil || policy.MaxDuration == "" {
		return
	}
	switch {
	case record.Attempt > 1: // the record is from a version that counted from the stage's start
		record.RetryWindowStart = record.StartedAt
	case !seen.TimeoutStart.IsZero():
		record.RetryWindowStart = stamp(seen.TimeoutStart)
	case !seen.WorkStartedAt.IsZero():
		record.RetryWindowStart = stamp(seen.WorkStartedAt)
	case seen.Progress == Ended:
		record.RetryWindowStart = stamp(in.Now)
	}
}

// ExcludeWaitFromRetryWindow takes the time from when a retry was due until it was granted its locks and slots out of
// `retry.maxDuration`.
func ExcludeWaitFromRetryWindow(record *v1alpha1.ExecutionStatus, granted time.Time) {
	due := record.Launch.NotBefore
	if record.RetryWindowStart == nil || due == nil || !granted.After(due.Time) {
		return
	}
	record.RetryWindowStart = stamp(record.RetryWindowStart.Add(granted.Sub(due.Time)))
	record.Launch.NotBefore = stamp(granted)
}

// retryTimeUsed returns how much of `retry.maxDuration` is used when an attempt has ended.
func retryTimeUsed(record *v1alpha1.ExecutionStatus, seen Observation, in Input) time.Duration {
	seen.Progress = Ended
	openRetryWindow(record, seen, in)
	if record.RetryWindowStart == nil {
		return 0
	}
	if in.WorkloadLayer().Uses != nil { // a nested run begins once it has its own locks
		ExcludeWaitFromRetryWindow(record, seen.WorkStartedAt)
	}
	return in.Now.Sub(record.RetryWindowStart.Time)
}
