package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Period is a time in which a stage or an item either worked or waited for one thing. It lasts until the next
// period begins, or until the execution ends. It is kept small, because every item of a loop records its own.
type Period struct {
	// At is when the period began, in milliseconds after the execution's `startedAt`.
	// +optional
	At int64 `json:"at,omitempty"`
	// Wait is the reason of the wait, such as `Lock`. It is empty for work.
	// +optional
	Wait string `json:"wait,omitempty"`
}

// The values of Period.Wait that are not the reason of a state.
const (
	// WaitStarting is the wait for a pod, a call or a nested run to start, when nothing else holds it up.
	WaitStarting = "Starting"
	// WaitUnrecorded stands for a time of which it is not known whether it was spent working or waiting.
	WaitUnrecorded = "Unrecorded"
)

// RunWait is a time in which a run as a whole was held up, for example by its own lock.
type RunWait struct {
	// Reason is the reason that the run had meanwhile.
	Reason string `json:"reason"`
	// From is when the wait began.
	From metav1.MicroTime `json:"from"`
	// To is when it ended.
	// +optional
	To *metav1.MicroTime `json:"to,omitempty"`
}
