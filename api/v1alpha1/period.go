package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Period is a stretch of time in which a stage or an item either worked, or waited for one thing.
// It lasts until the next period begins, or until the stage or the item ends.
// It has few fields, because every item of a loop records its own periods.
type Period struct {
	// At is when the period began, in milliseconds after `startedAt`.
	// +optional
	At int64 `json:"at,omitempty"`
	// Wait is the reason for waiting, such as `Lock`. It is empty for a period of work.
	// +optional
	Wait string `json:"wait,omitempty"`
}

// Period.Wait is usually the reason of a State. These are its other values.
const (
	// WaitStarting is the time that a pod, a call or a nested run takes to start, when nothing else delays it.
	WaitStarting = "Starting"
	// WaitUnrecorded is a time for which it is not known whether the stage worked or waited.
	WaitUnrecorded = "Unrecorded"
)

// RunWait is a stretch of time in which a whole run waited, for example for its own lock.
type RunWait struct {
	// Reason is what the run waited for.
	Reason string `json:"reason"`
	// From is when the wait began.
	From metav1.MicroTime `json:"from"`
	// To is when the wait ended.
	// +optional
	To *metav1.MicroTime `json:"to,omitempty"`
}
