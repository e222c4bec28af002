package v1alpha1

// Approval makes a stage wait until a person approves or rejects it.
// The person's answer also gives values to the outputs that the stage declares.
// +kubebuilder:pruning:PreserveUnknownFields
type Approval struct {
	// Prompt is the question to ask. The Stage and its run show it while they wait.
	// +optional
	Prompt string `json:"prompt,omitempty"`
	// Users lists the users who may answer.
	// If neither `users` nor `groups` is set, anyone who may update the Stage can answer.
	// +optional
	Users []string `json:"users,omitempty"`
	// Groups lists the groups whose members may answer.
	// +optional
	Groups []string `json:"groups,omitempty"`
}

// StageResult is a person's answer to an approval, or the result that a delegate reports.
// It can be set once for each attempt.
// +kubebuilder:pruning:PreserveUnknownFields
type StageResult struct {
	// Phase is `Succeeded` to approve or to report success, and `Failed` to reject or to report a failure.
	Phase Phase `json:"phase"`
	// Message explains the result.
	// +optional
	Message string `json:"message,omitempty"`
	// Outputs gives values to the outputs that the stage declares.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Outputs Values `json:"outputs,omitempty"`
	// CompletedBy is the user who answered. Admission fills it in, and expressions read it as
	// `stages.NAME.completedBy`.
	// +optional
	CompletedBy string `json:"completedBy,omitempty"`
	// Attempt is the number of the attempt that a delegate's result is for.
	// Admission fills it in, and refuses a result for any attempt but the current one.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
}
