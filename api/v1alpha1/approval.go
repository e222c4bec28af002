package v1alpha1

// Approval is a question to a person. The stage's declared outputs are part of the answer.
// +kubebuilder:pruning:PreserveUnknownFields
type Approval struct {
	// Prompt is the question. The Stage and the run show it while they wait.
	// +optional
	Prompt string `json:"prompt,omitempty"`
	// Users may answer. With neither users nor groups, anyone who may update the Stage can.
	// +optional
	Users []string `json:"users,omitempty"`
	// Groups are those whose members may answer.
	// +optional
	Groups []string `json:"groups,omitempty"`
}

// StageResult is the answer to an approval, or the report of a delegate. It can be set once for an attempt.
// +kubebuilder:pruning:PreserveUnknownFields
type StageResult struct {
	// Phase is `Succeeded` or `Failed`, which approve and reject.
	Phase Phase `json:"phase"`
	// Message says why.
	// +optional
	Message string `json:"message,omitempty"`
	// Outputs gives the stage's declared outputs their values.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs Values `json:"outputs,omitempty"`
	// CompletedBy is the user who answered. Admission fills it in, and expressions read it as
	// `stages.NAME.completedBy`.
	// +optional
	CompletedBy string `json:"completedBy,omitempty"`
	// Attempt is the one that a delegate's result is for. Admission fills it in, and refuses another than the current.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
}
