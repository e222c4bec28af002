package dag

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxRunWaits is how many of a round's latest waits are kept.
const maxRunWaits = 20

// UpdateWaits returns a round's list of waits, brought up to date with the run's state. The run as a whole waits while
// something keeps it from beginning, and while it is suspended. The given slice is not changed.
func UpdateWaits(waits []v1alpha1.RunWait, state v1alpha1.State, now time.Time) []v1alpha1.RunWait {
	reason := ""
	if state.Phase == v1alpha1.PhasePending || state.Reason == v1alpha1.ReasonSuspended {
		reason = state.Reason
	}
	at := metav1.NewMicroTime(now.Truncate(time.Microsecond))
	if last := len(waits) - 1; last >= 0 && waits[last].To == nil {
		if waits[last].Reason == reason {
			return waits
		}
		waits = slices.Clone(waits)
		waits[last].To = &at
	}
	if reason == "" {
		return waits
	}
	waits = append(slices.Clip(waits), v1alpha1.RunWait{Reason: reason, From: at})
	return waits[max(0, len(waits)-maxRunWaits):]
}
