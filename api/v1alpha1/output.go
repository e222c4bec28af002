package v1alpha1

// Output declares a value that a stage produces. It has at most one source: `path`, `stdout` or `value`.
// If it has none, a container's output is read from the file `$OUTPUTS/NAME`.
// +kubebuilder:pruning:PreserveUnknownFields
type Output struct {
	// Name identifies the output. Expressions read the value as `stages.STAGE.outputs.NAME`.
	Name string `json:"name"`
	// Type is the type of the value. For a file or standard output the default is `string`, and for any other type
	// the text is parsed as JSON. For an output with a `value`, the default is the type of that expression.
	// +optional
	Type ValueType `json:"type,omitempty"`
	// Path is the file to read once the command has ended. For an artifact it may be a folder.
	// One trailing newline is dropped from text.
	// +optional
	Path string `json:"path,omitempty"`
	// Stdout reads the standard output of the command, or of the last step. One trailing newline is dropped.
	// +optional
	Stdout bool `json:"stdout,omitempty"`
	// Value is any value, and its strings may hold expressions.
	// In an `http` stage they may read `request` and `response`. In a `resource` stage they may read `resource`.
	// +optional
	Value *Value `json:"value,omitempty"`
	// Default is used when the source gives nothing, and when the stage did not run.
	// +optional
	Default *Value `json:"default,omitempty"`
	// Optional lets the stage succeed without this output.
	// +optional
	Optional bool `json:"optional,omitempty"`
	// Retain keeps an artifact after its run has been deleted.
	// +optional
	Retain bool `json:"retain,omitempty"`
	// To is a location to which an artifact is copied if the command succeeds.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	To *Location `json:"to,omitempty"`
}

// WorkflowOutput declares a value that a run produces.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowOutput struct {
	// Name identifies the output. It is the key in the run's `status.outputs`.
	Name string `json:"name"`
	// Value is any value, and its strings may hold expressions.
	Value *Value `json:"value"`
	// Default is used when `value` reads something that is absent.
	// +optional
	Default *Value `json:"default,omitempty"`
}
