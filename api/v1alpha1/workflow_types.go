package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// WorkflowSpec is a graph of stages with its params and outputs. With only templates, it is a library.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowSpec struct {
	// Params are the values that a run supplies.
	// +optional
	Params []Param `json:"params,omitempty"`
	// Stages is the graph. A workflow has at most 2,000 stages, those of `finally` and templates included.
	// +optional
	Stages []StageDefinition `json:"stages,omitempty"`
	// Finally is a second graph, run after the first has ended, however it ended. It may also read
	// `run.phase`, `run.duration` and `run.failures`. Its failure fails a run that had succeeded.
	// +optional
	Finally []StageDefinition `json:"finally,omitempty"`
	// Outputs are the values that a run reports when it ends.
	// +optional
	Outputs []WorkflowOutput `json:"outputs,omitempty"`
	// Templates are what stages can use.
	// +optional
	Templates []Template `json:"templates,omitempty"`
	// Parallelism is the most pods and calls active at once, counted over loops and nested runs, or
	// an expression that gives it.
	// +optional
	Parallelism *intstr.IntOrString `json:"parallelism,omitempty"`
	// FailFast cancels the other stages at the first failure.
	// +optional
	FailFast bool `json:"failFast,omitempty"`
	// Timeout limits `stages`, from when the run has its locks. It does not cut `finally` short.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Locks are held for the whole run, `finally` included.
	// +optional
	Locks []Lock `json:"locks,omitempty"`
	// Defaults apply to every stage that is a pod or a call, in templates too.
	// +optional
	Defaults *Defaults `json:"defaults,omitempty"`
	// Volumes are Kubernetes volumes, of which a pod gets those that it mounts. Their strings may hold
	// expressions, which read `params` and `run`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Volumes []corev1.Volume `json:"volumes,omitempty"`
	// VolumeClaims are made for each run, and mounted as volumes are.
	// +optional
	VolumeClaims []VolumeClaim `json:"volumeClaims,omitempty"`
	// PodGC says when finished pods are deleted. By default they go with the run, but for the
	// successful pods of a long loop's finished shards.
	// +optional
	PodGC PodGC `json:"podGC,omitempty"`
	// TTL is how long a finished run stays.
	// +optional
	TTL *TTL `json:"ttl,omitempty"`
	// Repository names the gateway's repository that keeps the run's artifacts and large values,
	// `default` by default. That of the outermost run counts.
	// +optional
	Repository string `json:"repository,omitempty"`
	// ArchiveLogs is `false` to let logs go with their pods. By default they are kept in the run's repository.
	// +optional
	ArchiveLogs *bool `json:"archiveLogs,omitempty"`
	// Triggers start runs.
	// +optional
	Triggers []Trigger `json:"triggers,omitempty"`
}

// Defaults are settings for the stages that have none of their own. Their expressions read the
// workflow's `params`, `run`, and the attempts of the stage.
// +kubebuilder:pruning:PreserveUnknownFields
type Defaults struct {
	// Retry is as on a stage.
	// +optional
	Retry *RetryPolicy `json:"retry,omitempty"`
	// Timeout is as on a stage.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Pod lies under each stage's own, field by field.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Pod *PodSettings `json:"pod,omitempty"`
}

// TTL is how long a finished run stays, by its outcome. Without one, it stays until it is deleted.
// +kubebuilder:pruning:PreserveUnknownFields
type TTL struct {
	// Succeeded is for a run that succeeded.
	// +optional
	Succeeded Duration `json:"succeeded,omitempty"`
	// Failed is for any other.
	// +optional
	Failed Duration `json:"failed,omitempty"`
}

// WorkflowStatus says whether a Workflow can be run.
type WorkflowStatus struct {
	// StageCount is the number of stages, those of `finally` included.
	// +optional
	StageCount int32 `json:"stageCount,omitempty"`
	// Triggers says where each trigger stands.
	// +optional
	// +listType=map
	// +listMapKey=name
	Triggers []TriggerStatus `json:"triggers,omitempty"`
	// Conditions holds `Ready`, which is true if all that the workflow uses exists and fits.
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
