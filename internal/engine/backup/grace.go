package backup

import (
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// GracePeriod is how long `ttl` and a trigger's `history` do not delete a restored run whose outcome is not known.
//
// Such a run may have succeeded, and only be waiting for an administrator to restore its record. Deleting it would
// delete its artifacts. If it was interrupted instead, it is the only trace of that work.
const GracePeriod = 30 * 24 * time.Hour

// RetainedUntil returns when a run's GracePeriod ends, or the zero time if the run has none.
func RetainedUntil(run *v1alpha1.WorkflowRun) time.Time {
	if !v1alpha1.IsRestored(run) || run.Status.Reason != v1alpha1.ReasonRestored || run.Status.FinishedAt == nil {
		return time.Time{}
	}
	return run.Status.FinishedAt.Add(GracePeriod)
}
