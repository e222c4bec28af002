package v1alpha1

// Work is what a stage does: exactly one workload, and the policy around it.
type Work struct {
	// When skips the stage if it is false.
	// +optional
	When *Condition `json:"when,omitempty"`
	// Retry tries the stage again when it does not succeed.
	// +optional
	Retry *Retry `json:"retry,omitempty"`
	// Timeout limits each attempt, from when its pod exists or its call begins. A call's is 30s by
	// default; a pod has none.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Outputs are the values that the stage produces.
	// +optional
	Outputs []Output `json:"outputs,omitempty"`

	// Container runs a pod: a Kubernetes container, plus `script`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Container *Container `json:"container,omitempty"`
	// HTTP makes a call.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`
}

// StageDefinition is one stage of a workflow's graph.
// +kubebuilder:pruning:PreserveUnknownFields
type StageDefinition struct {
	// Name is a DNS label, unique in the workflow.
	Name string `json:"name"`
	// Needs lists the stages to wait for. Reading `stages.x` in an expression adds `x`. A need is
	// met by `Succeeded`, `Skipped` or an allowed failure.
	// +optional
	Needs []string `json:"needs,omitempty"`
	// Always starts the stage once its needs have ended, however they ended.
	// +optional
	Always bool `json:"always,omitempty"`
	// AllowFailure keeps a `Failed` or `Error` of this stage from failing the run or stopping
	// the stages that need it.
	// +optional
	AllowFailure bool `json:"allowFailure,omitempty"`

	Work `json:",inline"`
}
