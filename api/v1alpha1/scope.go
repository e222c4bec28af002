package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ExpressionScope holds the values that expressions read. A run fills in only those that are read.
// +kubebuilder:pruning:PreserveUnknownFields
type ExpressionScope struct {
	// Params is read as `params`.
	// +optional
	Params map[string]TypedValue `json:"params,omitempty"`
	// Stages is read as `stages`.
	// +optional
	Stages map[string]StageVariables `json:"stages,omitempty"`
	// Run is read as `run`.
	// +optional
	Run *RunVariables `json:"run,omitempty"`
	// Item is read as `item`, if `index` is set.
	// +optional
	// +nullable
	Item Value `json:"item,omitzero"`
	// Index is read as `index`.
	// +optional
	Index *int32 `json:"index,omitempty"`
}

// StageVariables is what expressions know of a stage that has ended.
// +kubebuilder:pruning:PreserveUnknownFields
type StageVariables struct {
	Outcome `json:",inline"`
	// Outputs are the stage's outputs.
	// +optional
	Outputs map[string]TypedValue `json:"outputs,omitempty"`
	// Items lists the items of a loop, each with its phase and outputs.
	// +optional
	Items *Value `json:"items,omitempty"`
	// IP is the address of a daemon.
	// +optional
	IP string `json:"ip,omitempty"`
	// CompletedBy is the user who answered an approval.
	// +optional
	CompletedBy string `json:"completedBy,omitempty"`
	// StartedAt is when the stage began, if it ran.
	// +optional
	StartedAt metav1.Time `json:"startedAt,omitzero"`
	// FinishedAt is when it ended.
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`
}

// RunVariables is what expressions know of their run, as it was when it started.
// +kubebuilder:pruning:PreserveUnknownFields
type RunVariables struct {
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
	TimeZone string `json:"timeZone,omitempty"`
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Ending is set for the stages of `finally`.
	// +optional
	Ending *GraphOutcome `json:"ending,omitempty"`
}

// GraphOutcome is how a graph's `stages` ended. Its fields are read as those of `run`.
type GraphOutcome struct {
	// Phase is the outcome before `finally`.
	Phase Phase `json:"phase"`
	// Duration is the time that the stages took.
	Duration metav1.Duration `json:"duration"`
	// Failures lists up to 100 of the stages that are `Failed` or `Error`, allowed failures aside.
	// +optional
	Failures []StageFailure `json:"failures,omitempty"`
}

// StageFailure is a stage that did not succeed.
type StageFailure struct {
	Stage string `json:"stage"`
	Phase Phase  `json:"phase"`
	// +optional
	Message string `json:"message,omitempty"`
}

// Outcome is how an attempt or a stage ended.
type Outcome struct {
	State `json:",inline"`
	// ExitCode is the main container's, if it ran to an end.
	// +optional
	ExitCode *int32 `json:"exitCode,omitempty"`
}

// AttemptHistory is what expressions know of the attempts at a stage.
type AttemptHistory struct {
	// Attempt is the number of the current or last attempt, from 1.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// Attempts holds the outcomes of the earlier attempts, oldest first, up to the latest 20, or 5 for
	// an item of a loop.
	// +optional
	Attempts []Outcome `json:"attempts,omitempty"`
}
