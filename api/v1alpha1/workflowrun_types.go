package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkflowRunSpec says what to run. Only `suspend`, `cancel` and `rerun` can be changed.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowRunSpec struct {
	// WorkflowRef names a Workflow of this namespace, which is frozen when the run starts. The run
	// waits up to five minutes for it to exist. Set this or `workflow`.
	// +optional
	WorkflowRef *WorkflowRef `json:"workflowRef,omitempty"`
	// Workflow is a Workflow's spec, inline.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Workflow *WorkflowSpec `json:"workflow,omitempty"`
	// Definitions holds specs that this run uses in the place of the namespace's Workflows of the same
	// names, whether `workflowRef` or a `uses` names them. It is how an edit is tried without applying it.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Definitions map[string]WorkflowSpec `json:"definitions,omitempty"`
	// Params gives the workflow's params their values. A string that parses exactly is accepted
	// for any type.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Params Values `json:"params,omitempty"`
	// ScheduledAt is the time that the run is for, by default its creation. Expressions read it as
	// `run.scheduledAt`; it does not delay the run.
	// +optional
	ScheduledAt *metav1.Time `json:"scheduledAt,omitempty"`
	// TimeZone is the zone in which `strftime` writes times, such as `Europe/Paris`. It is `UTC` by default.
	// A run that a schedule starts has the schedule's zone.
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// ServiceAccountName is the account of the run's pods, `default` by default.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// Priority orders the waits for locks and slots: higher goes first.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// Targets runs only these stages, what they need, and `finally`.
	// +optional
	Targets []string `json:"targets,omitempty"`
	// Execution runs the pods in another namespace or cluster.
	// +optional
	Execution *ExecutionTarget `json:"execution,omitempty"`

	RunControls `json:",inline"`
	// Rerun runs parts of a finished run again.
	// +optional
	Rerun *Rerun `json:"rerun,omitempty"`

	// Nesting is set by the manager on a run that it makes for a stage.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Nesting *NestedRunOrigin `json:"nesting,omitempty"`
}

// WorkflowRef names a Workflow.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowRef struct {
	// Name is the Workflow's name.
	Name string `json:"name"`
}

// WorkflowRunStatus is a summary of a run. The Stages hold the detail.
// +structType=atomic
type WorkflowRunStatus struct {
	State `json:",inline"`
	// StartedAt is when the run, or its latest rerun, had its definition and its locks.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// FinishedAt is when the run ended.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Progress counts the stages that have ended, as in `3/7`.
	// +optional
	Progress string `json:"progress,omitempty"`
	// Params holds the values that an outermost run's params have, whether they were given, read from a
	// ConfigMap or computed from a default. It holds the smallest, up to 8 KiB together. `windlass get`
	// also shows the others, which follow from the spec and from `frozen`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Params Values `json:"params,omitempty"`
	// Outputs holds the workflow's outputs. A run that did not succeed has those that can be computed.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs Values `json:"outputs,omitempty"`
	// OutputRefs holds the outputs over 64 KiB, and those that take the outputs together over 128 KiB.
	// +optional
	OutputRefs map[string]ValueRef `json:"outputRefs,omitempty"`
	// Stages lists the stages. Past 200, it keeps up to 200 of those that failed or are active.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Stages []StageSummary `json:"stages,omitempty"`
	// StagePhases is set past 200 stages, where `stages` cannot list them all. It has one letter for each
	// stage, in the order declared: `.` Pending, `r` Running, `w` Waiting, `S` Succeeded, `F` Failed, `E` Error,
	// `R` Refused, `D` Deleted, `C` Cancelled, `K` Skipped, and for Omitted `N` NeedNotMet, `T` NotTargeted or `X` RunEnded.
	// +optional
	StagePhases string `json:"stagePhases,omitempty"`
	// TTL is the workflow's, on a run that ended before it began and so has no `frozen.ttl`.
	// +optional
	TTL *TTL `json:"ttl,omitempty"`
	// Frozen is what the run fixed when it started.
	// +optional
	Frozen *FrozenDefinitions `json:"frozen,omitempty"`
	// Round is the course of the run, or of its latest rerun.
	// +optional
	Round RoundStatus `json:"round,omitzero"`
	// Conditions holds `Completed` and `Succeeded`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RoundStatus holds the turns that a run has taken, each written down before it is acted on.
type RoundStatus struct {
	// Number is the `rerun.count` that this round answers.
	// +optional
	Number int32 `json:"number,omitempty"`
	// Kept maps each stage that is not run again to its earlier Stage.
	// +optional
	Kept map[string]string `json:"kept,omitempty"`
	// Resumed maps each loop or nested graph that keeps its successful parts to its earlier Stage.
	// +optional
	Resumed map[string]string `json:"resumed,omitempty"`
	// Claims maps each volume claim that is kept from an earlier round to its PersistentVolumeClaim.
	// +optional
	Claims map[string]string `json:"claims,omitempty"`
	// QueuedAt is when the round first asked for the run's locks.
	// +optional
	QueuedAt *metav1.MicroTime `json:"queuedAt,omitempty"`
	// BeganAt is `startedAt`, to the microsecond.
	// +optional
	BeganAt *metav1.MicroTime `json:"beganAt,omitempty"`
	// Waits holds the latest 20 times when the run waited to begin, or was suspended.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Waits []RunWait `json:"waits,omitempty"`
	// Holds are the run's own locks.
	// +optional
	Holds []Permit `json:"holds,omitempty"`
	// Deadline is when the run times out.
	// +optional
	Deadline *metav1.MicroTime `json:"deadline,omitempty"`
	// Interruption is set once the stages are being cancelled, and says why.
	// +optional
	Interruption *State `json:"interruption,omitempty"`
	// Ending is what `finally` is told, once the stages have ended.
	// +optional
	Ending *GraphOutcome `json:"ending,omitempty"`
}

// StageSummary is one stage's line in a run's status.
type StageSummary struct {
	// Name is the stage's name in the workflow.
	Name  string `json:"name"`
	State `json:",inline"`
}

// FrozenDefinitions is what a run fixes when it starts, so that later edits do not change its course.
type FrozenDefinitions struct {
	// Hash identifies the definition.
	Hash string `json:"hash"`
	// Fault says why the workflow's `stages` could not be run. The definitions are then cut down to what
	// `finally` needs, and a rerun reads them again.
	// +optional
	Fault *State `json:"fault,omitempty"`
	// Workflow is a copy of the spec of the Workflow that the run names, if the definitions are small.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Workflow *WorkflowSpec `json:"workflow,omitempty"`
	// Used holds likewise the specs of the Workflows that it uses, by name.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Used map[string]WorkflowSpec `json:"used,omitempty"`
	// Revision names the ControllerRevision that holds large definitions.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Lookups holds what params read from ConfigMaps, by `NAME/KEY`.
	// +optional
	Lookups map[string]string `json:"lookups,omitempty"`
	// PodGC is the workflow's.
	// +optional
	PodGC PodGC `json:"podGC,omitempty"`
	// Repository is the workflow's.
	// +optional
	Repository string `json:"repository,omitempty"`
	// ArchiveLogs is the workflow's.
	// +optional
	ArchiveLogs bool `json:"archiveLogs,omitempty"`
	// TTL is the workflow's, with its expressions rendered.
	// +optional
	TTL *TTL `json:"ttl,omitempty"`
	// Labels holds those of the run's labels that expressions read.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations holds those of the run's annotations that expressions read.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// WorkflowRun is one execution of a workflow. It owns a Stage for each stage that starts.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wlrun,categories=windlass
// +kubebuilder:printcolumn:name=Workflow,type=string,JSONPath=`.spec.workflowRef.name`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Progress,type=string,JSONPath=`.status.progress`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type WorkflowRun struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec WorkflowRunSpec `json:"spec"`
	// +optional
	Status WorkflowRunStatus `json:"status,omitzero"`
}

// WorkflowRunList is a list of WorkflowRuns.
// +kubebuilder:object:root=true
type WorkflowRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []WorkflowRun `json:"items"`
}
