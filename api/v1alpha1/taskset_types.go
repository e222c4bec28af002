package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TaskSetSpec is a batch of calls. Only a task's `cancel` can be changed.
// +kubebuilder:pruning:PreserveUnknownFields
type TaskSetSpec struct {
	// Tasks holds from 1 to 100 calls.
	Tasks []Task `json:"tasks"`
}

// Task is one call for the agent.
// +kubebuilder:pruning:PreserveUnknownFields
type Task struct {
	// Name is a DNS label, unique in the batch.
	Name string `json:"name"`
	// HTTP is the call. Its method, URL, headers and body are sent as they are: `${{` means
	// nothing in them.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`
	// BodyRef is the request's body, if that is too large for `http.body`.
	// +optional
	BodyRef *Blob `json:"bodyRef,omitempty"`
	// Shelf is where outputs over 64 KiB are kept. Without it, they fail the call.
	// +optional
	Shelf *Shelf `json:"shelf,omitempty"`
	// Timeout limits the call, from its first claim. It is 30s by default.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Outputs are computed from the response.
	// +optional
	Outputs []Output `json:"outputs,omitempty"`
	// Scope holds the values that `successCondition` and the outputs read.
	// +optional
	Scope Scope `json:"scope,omitzero"`
	// Cancel aborts the call, or keeps it from being made. It cannot be taken back.
	// +optional
	Cancel bool `json:"cancel,omitempty"`

	History `json:",inline"`
}

// TaskSetStatus holds the results, which the agent writes, and the conditions, which the manager writes.
type TaskSetStatus struct {
	// Results has an entry for each task that an agent has claimed.
	// +optional
	// +listType=map
	// +listMapKey=name
	Results []TaskResult `json:"results,omitempty"`
	// Conditions holds `AgentReady` and `Completed`.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TaskResult is first the claim on a task, in phase `Running`, and then its result.
type TaskResult struct {
	// Name is the task's.
	Name  string `json:"name"`
	State `json:",inline"`
	// Agent identifies the process that claimed the task.
	// +optional
	Agent string `json:"agent,omitempty"`
	// StartedAt is when the task was first claimed.
	// +optional
	StartedAt *metav1.MicroTime `json:"startedAt,omitempty"`
	// Outputs holds the outputs that could be computed.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs Values `json:"outputs,omitempty"`
}

// Result returns the entry for a task, or nil if no agent has claimed it.
func (s *TaskSetStatus) Result(task string) *TaskResult {
	for i := range s.Results {
		if s.Results[i].Name == task {
			return &s.Results[i]
		}
	}
	return nil
}

// TaskSet is a bounded batch of calls for the namespace's agent, with their results.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=wlts,categories=windlass
// +kubebuilder:printcolumn:name=Run,type=string,JSONPath=`.metadata.labels.windlass\.dev/run`
// +kubebuilder:printcolumn:name=Stage,type=string,JSONPath=`.metadata.labels.windlass\.dev/stage`
// +kubebuilder:printcolumn:name=Completed,type=string,JSONPath=`.status.conditions[?(@.type=="Completed")].status`
// +kubebuilder:printcolumn:name=Agent,type=string,JSONPath=`.status.conditions[?(@.type=="AgentReady")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type TaskSet struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec TaskSetSpec `json:"spec"`
	// +optional
	Status TaskSetStatus `json:"status,omitzero"`
}

// TaskSetList is a list of TaskSets.
// +kubebuilder:object:root=true
type TaskSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []TaskSet `json:"items"`
}
