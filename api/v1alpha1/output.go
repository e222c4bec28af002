package v1alpha1

// Output declares a value that a stage produces. It has at most one source: `path`, `stdout` or
// `value`. With none, a container's output is the file `$OUTPUTS/NAME`.
// +kubebuilder:pruning:PreserveUnknownFields
type Output struct {
	// Name is an identifier. Expressions read the value as `stages.STAGE.outputs.NAME`.
	Name string `json:"name"`
	// Type is `string` by default for a file or standard output, whose text is otherwise parsed as
	// JSON. An output with a `value` has the type of that expression by default.
	// +optional
	Type ValueType `json:"type,omitempty"`
	// Path is the file, or an artifact's file or folder, to read once the command has ended. One
	// trailing newline is dropped from text.
	// +optional
	Path string `json:"path,omitempty"`
	// Stdout takes the command's standard output, or the last step's. One trailing newline is dropped.
	// +optional
	Stdout bool `json:"stdout,omitempty"`
	// Value is any value, with expressions in its strings. In an `http` stage they may read
	// `request` and `response`, and in a `resource` stage `resource`.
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
	// To is a location that gets a copy of an artifact, if the command succeeds.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	To *Location `json:"to,omitempty"`
}

// WorkflowOutput declares a value that a run produces.
// +kubebuilder:pruning:PreserveUnknownFields
type WorkflowOutput struct {
	// Name is an identifier, and the key in the run's `status.outputs`.
	Name string `json:"name"`
	// Value is any value, with expressions in its strings.
	Value *Value `json:"value"`
	// Default is used when `value` reads something that is absent.
	// +optional
	Default *Value `json:"default,omitempty"`
}
