package v1alpha1

// Template is reusable work, which a stage runs with `uses`. It is either one workload with its policy, or a graph
// of stages. In its expressions, `params` holds the template's own params, and `run` is the outermost run.
// +kubebuilder:pruning:PreserveUnknownFields
type Template struct {
	// Name is a DNS label, unique in the workflow.
	Name string `json:"name"`
	// Params declares the values that a stage gives to the template in `with`.
	// +optional
	Params []Param `json:"params,omitempty"`
	// AllowFailure sets `allowFailure` on every stage that uses the template.
	// +optional
	AllowFailure bool `json:"allowFailure,omitempty"`
	// Stages makes the template a graph of stages instead of one workload.
	// Each of the template's outputs must then have a `value`.
	// +optional
	Stages []StageDefinition `json:"stages,omitempty"`
	// Finally runs after `stages`, however they ended.
	// +optional
	Finally []StageDefinition `json:"finally,omitempty"`

	Work `json:",inline"`
}

// TemplateRef names what a stage uses. With only `template`, it is a template of the same workflow.
// With only `workflow`, it is a whole Workflow in the namespace. With both, it is a template of that Workflow.
// +kubebuilder:pruning:PreserveUnknownFields
type TemplateRef struct {
	// Workflow is a Workflow's name.
	// +optional
	Workflow string `json:"workflow,omitempty"`
	// Template is a template's name.
	// +optional
	Template string `json:"template,omitempty"`
}
