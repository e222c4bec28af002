package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Scope holds the values that expressions read. A run fills in only those that are read.
// +kubebuilder:pruning:PreserveUnknownFields
type Scope struct {
	// Params is read as `params`.
	// +optional
	Params map[string]TypedValue `json:"params,omitempty"`
	// Stages is read as `stages`.
	// +optional
	Stages map[string]StageFacts `json:"stages,omitempty"`
	// Run is read as `run`.
	// +optional
	Run *RunFacts `json:"run,omitempty"`
}

// StageFacts is what expressions know of a stage that has ended.
// +kubebuilder:pruning:PreserveUnknownFields
type StageFacts struct {
	Outcome `json:",inline"`
	// Outputs are the stage's outputs.
	// +optional
	Outputs map[string]TypedValue `json:"outputs,omitempty"`
}

// RunFacts is what expressions know of their run, as it was when it started.
// +kubebuilder:pruning:PreserveUnknownFields
type RunFacts struct {
	// +optional
	Name string `json:"name,omitempty"`
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// +optional
	UID string `json:"uid,omitempty"`
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
	// +optional
	CreatedAt metav1.Time `json:"createdAt,omitzero"`
	// +optional
	ScheduledAt metav1.Time `json:"scheduledAt,omitzero"`
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// Outcome is how an attempt or a stage ended.
type Outcome struct {
	State `json:",inline"`
	// ExitCode is the main container's, if it ran to an end.
	// +optional
	ExitCode *int32 `json:"exitCode,omitempty"`
}

// History is what expressions know of the attempts at a stage.
type History struct {
	// Attempt is the number of the current or last attempt, from 1.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// Attempts holds the outcomes of the earlier attempts, oldest first, up to the latest 20.
	// +optional
	Attempts []Outcome `json:"attempts,omitempty"`
}
