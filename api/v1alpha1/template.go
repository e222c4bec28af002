package v1alpha1

// Template is work that stages can use: either one stage's workload and policy, or a graph. It sees
// its own `params`, and `run` is the outermost run.
// +kubebuilder:pruning:PreserveUnknownFields
type Template struct {
	// Name is a DNS label, unique in the workflow.
	Name string `json:"name"`
	// Params are the values that a stage gives in `with`.
	// +optional
	Params []Param `json:"params,omitempty"`
	// AllowFailure is as on a stage, for each stage that uses the template.
	// +optional
	AllowFailure bool `json:"allowFailure,omitempty"`
	// Stages is a graph, in the place of a workload. Each of the template's outputs then has a `value`.
	// +optional
	Stages []StageDefinition `json:"stages,omitempty"`
	// Finally runs after `stages`, however they ended.
	// +optional
	Finally []StageDefinition `json:"finally,omitempty"`

	Work `json:",inline"`
}

// TemplateRef names a template of the same workflow, a whole Workflow of the namespace, or a template of one.
// +kubebuilder:pruning:PreserveUnknownFields
type TemplateRef struct {
	// Workflow is a Workflow's name.
	// +optional
	Workflow string `json:"workflow,omitempty"`
	// Template is a template's name.
	// +optional
	Template string `json:"template,omitempty"`
}
