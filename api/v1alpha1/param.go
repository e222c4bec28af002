package v1alpha1

// Param declares a value that a run supplies.
// +kubebuilder:pruning:PreserveUnknownFields
type Param struct {
	// Name is an identifier. Expressions read the value as `params.NAME`.
	Name string `json:"name"`
	// Type is `string` by default.
	// +optional
	Type ValueType `json:"type,omitempty"`
	// Default is used when the run gives no value. A param without one is required.
	// +optional
	Default *Value `json:"default,omitempty"`
	// ValueFrom is read when the run starts, in the place of a default.
	// +optional
	ValueFrom *ValueSource `json:"valueFrom,omitempty"`
	// Enum lists the only values allowed.
	// +optional
	Enum []Value `json:"enum,omitempty"`
	// Description is shown to whoever leaves out a required param.
	// +optional
	Description string `json:"description,omitempty"`
}
