package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// RetryPolicy says when a stage that did not succeed is tried again.
// +kubebuilder:pruning:PreserveUnknownFields
type RetryPolicy struct {
	// Limit is the number of attempts after the first. It may be an expression, and -1 means no limit.
	// If it is left out, there is no limit with `maxDuration`, and otherwise only `disruptions` are retried.
	// +optional
	Limit *intstr.IntOrString `json:"limit,omitempty"`
	// Disruptions is the number of further attempts after `PodLost` that do not count against `limit`, and that `when`
	// is not asked about. It may be an expression. The default is 0.
	// +optional
	Disruptions *intstr.IntOrString `json:"disruptions,omitempty"`
	// MaxDuration is the time after which no further attempt starts, counted from the start of the first attempt.
	// Time spent waiting for a lock or a `parallelism` limit does not count.
	// +optional
	MaxDuration Duration `json:"maxDuration,omitempty"`
	// Backoff sets the pauses between attempts.
	// +optional
	Backoff *Backoff `json:"backoff,omitempty"`
	// When says whether to try again. It reads the attempt that has just ended as `last`.
	// By default any `Failed` or `Error` is retried, except for the reason `OutcomeUnknown`.
	// +optional
	When *Condition `json:"when,omitempty"`
}

// Backoff is a pause that grows with each attempt.
// +kubebuilder:pruning:PreserveUnknownFields
type Backoff struct {
	// Initial is the first pause. The default is `1s`.
	// +optional
	Initial Duration `json:"initial,omitempty"`
	// Factor multiplies each pause to give the next. It is at least 1, and the default is 2.
	// +optional
	Factor *float64 `json:"factor,omitempty"`
	// Max is the longest pause. The default is `5m`.
	// +optional
	Max Duration `json:"max,omitempty"`
}
