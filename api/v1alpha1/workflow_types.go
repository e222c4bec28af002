package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkflowSpec is a graph of stages with its params and outputs.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowSpec struct {
	// Params are the values that a run supplies.
	// +optional
	Params []Param `json:"params,omitempty"`
	// Stages is the graph, of at most 2,000 stages.
	// +optional
	Stages []StageDefinition `json:"stages,omitempty"`
	// Outputs are the values that a run reports when it ends.
	// +optional
	Outputs []WorkflowOutput `json:"outputs,omitempty"`
}

// WorkflowStatus says whether a Workflow can be run.
type WorkflowStatus struct {
	// StageCount is the number of stages in the graph.
	// +optional
	StageCount int32 `json:"stageCount,omitempty"`
	// Conditions holds `Ready`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Workflow is a reusable definition.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wlwf,categories=windlass
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Stages,type=integer,JSONPath=`.status.stageCount`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Workflow struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec WorkflowSpec `json:"spec"`
	// +optional
	Status WorkflowStatus `json:"status,omitzero"`
}

// WorkflowList is a list of Workflows.
// +kubebuilder:object:root=true
type WorkflowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Workflow `json:"items"`
}
