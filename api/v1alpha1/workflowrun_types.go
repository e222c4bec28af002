package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkflowRunSpec says what to run. It is immutable.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowRunSpec struct {
	// WorkflowRef names a Workflow of this namespace, which is frozen when the run starts. The run
	// waits up to five minutes for it to exist. Set this or `workflow`.
	// +optional
	WorkflowRef *WorkflowRef `json:"workflowRef,omitempty"`
	// Workflow is a Workflow's spec, inline.
	// +optional
	Workflow *WorkflowSpec `json:"workflow,omitempty"`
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
	// ServiceAccountName is the account of the run's pods, `default` by default.
	// +optional
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
}

// WorkflowRef names a Workflow.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowRef struct {
	// Name is the Workflow's name.
	Name string `json:"name"`
}

// WorkflowRunStatus is a summary of a run. The Stages hold the detail.
type WorkflowRunStatus struct {
	State `json:",inline"`
	// StartedAt is when the definition was frozen.
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// FinishedAt is when the run ended.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Progress counts the stages that have ended, as in `3/7`.
	// +optional
	Progress string `json:"progress,omitempty"`
	// Outputs holds the workflow's outputs. A run that did not succeed has those that can be computed.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs Values `json:"outputs,omitempty"`
	// Stages lists the stages. Past 200, it keeps up to 200 of those that failed or are active.
	// +optional
	Stages []StageSummary `json:"stages,omitempty"`
	// Frozen is what the run fixed when it started.
	// +optional
	Frozen *Frozen `json:"frozen,omitempty"`
	// Conditions holds `Completed` and `Succeeded`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// StageSummary is one stage's line in a run's status.
type StageSummary struct {
	// Name is the stage's name in the workflow.
	Name  string `json:"name"`
	State `json:",inline"`
}

// Frozen is what a run fixes when it starts, so that later edits do not change its course.
type Frozen struct {
	// Hash identifies the definition.
	Hash string `json:"hash"`
	// Workflow is a copy of a small referenced Workflow's spec.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Workflow *WorkflowSpec `json:"workflow,omitempty"`
	// Revision names the ControllerRevision that holds a large one.
	// +optional
	Revision string `json:"revision,omitempty"`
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
