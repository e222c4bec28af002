package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// RetryPolicy says when a stage that did not succeed is tried again.
// +kubebuilder:pruning:PreserveUnknownFields
type RetryPolicy struct {
	// Limit is the number of further attempts, or an expression that gives it; -1 means no limit.
	// It may be left out, for no limit, only when `maxDuration` is set.
	// +optional
	Limit *intstr.IntOrString `json:"limit,omitempty"`
	// MaxDuration is the time, from the start of the first attempt, after which no further attempt starts.
	// Waiting for a lock or a slot does not count.
	// +optional
	MaxDuration Duration `json:"maxDuration,omitempty"`
	// Backoff sets the pauses between attempts.
	// +optional
	Backoff *Backoff `json:"backoff,omitempty"`
	// When decides, from `last`, whether to try again. By default any `Failed` or `Error` is
	// retried, except `OutcomeUnknown`.
	// +optional
	When *Condition `json:"when,omitempty"`
}

// Backoff is a pause that grows with each attempt.
// +kubebuilder:pruning:PreserveUnknownFields
type Backoff struct {
	// Initial is the first pause, 1s by default.
	// +optional
	Initial Duration `json:"initial,omitempty"`
	// Factor multiplies each pause to give the next. It is at least 1, and 2 by default.
	// +optional
	Factor *float64 `json:"factor,omitempty"`
	// Max is the longest pause, 5m by default.
	// +optional
	Max Duration `json:"max,omitempty"`
}
