package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ExpressionScope holds the values of the variables that expressions read.
// A run fills in only the values that the stage's expressions really read.
// +kubebuilder:pruning:PreserveUnknownFields
type ExpressionScope struct {
	// Params holds the value of the variable `params`.
	// +optional
	Params map[string]TypedValue `json:"params,omitempty"`
	// Stages holds the value of the variable `stages`.
	// +optional
	Stages map[string]StageVariables `json:"stages,omitempty"`
	// Run holds the value of the variable `run`.
	// +optional
	Run *RunVariables `json:"run,omitempty"`
	// Item holds the value of the variable `item`. It counts only if `index` is set.
	// +optional
	// +nullable
	Item Value `json:"item,omitzero"`
	// Index holds the value of the variable `index`.
	// +optional
	Index *int32 `json:"index,omitempty"`
}

// StageVariables is what expressions read as `stages.NAME`, for a stage that has ended.
// +kubebuilder:pruning:PreserveUnknownFields
type StageVariables struct {
	Outcome `json:",inline"`
	// Outputs are the stage's outputs.
	// +optional
	Outputs map[string]TypedValue `json:"outputs,omitempty"`
	// Items lists the items of a loop, each with its phase, message and outputs.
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
	// FinishedAt is when the stage ended.
	// +optional
	FinishedAt metav1.Time `json:"finishedAt,omitzero"`
}

// RunVariables is what expressions read as `run`. It describes the run as it was when it started.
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
	// Ending says how the run's `stages` ended. It is set only for the stages of `finally`.
	// +optional
	Ending *GraphOutcome `json:"ending,omitempty"`
}

// GraphOutcome says how a workflow's `stages` ended.
// The stages of `finally` read it as `run.phase`, `run.duration` and `run.failures`.
type GraphOutcome struct {
	// Phase is the outcome before `finally`.
	Phase Phase `json:"phase"`
	// Duration is the time that the stages took.
	Duration metav1.Duration `json:"duration"`
	// Failures lists up to 100 stages that ended as `Failed` or `Error`. It leaves out those with `allowFailure`.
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
	// ExitCode is the exit code of the main container, if that has exited.
	// +optional
	ExitCode *int32 `json:"exitCode,omitempty"`
}

// AttemptHistory is what expressions can read of a stage's attempts.
type AttemptHistory struct {
	// Attempt is the number of the current or last attempt, from 1.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// Attempts holds the outcomes of the earlier attempts, oldest first.
	// It keeps the latest 20 for a stage, and the latest 5 for an item of a loop.
	// +optional
	Attempts []Outcome `json:"attempts,omitempty"`
}
