package v1alpha1

// Param declares a value that is given to a workflow or a template when it is run.
// +kubebuilder:pruning:PreserveUnknownFields
type Param struct {
	// Name identifies the param. Expressions read the value as `params.NAME`.
	Name string `json:"name"`
	// Type is the type of the value. The default is `string`.
	// +optional
	Type ValueType `json:"type,omitempty"`
	// Default is used when the run gives no value. A param without one is required.
	// +optional
	Default *Value `json:"default,omitempty"`
	// ValueFrom reads the default from a ConfigMap when the run starts. Set it instead of `default`.
	// +optional
	ValueFrom *ValueSource `json:"valueFrom,omitempty"`
	// Enum lists the values that are allowed. Without it, any value of the type is.
	// +optional
	Enum []Value `json:"enum,omitempty"`
	// Description says what the param is for. It is shown to anyone who leaves out a required param.
	// +optional
	Description string `json:"description,omitempty"`
}
