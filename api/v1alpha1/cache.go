package v1alpha1

// Cache lets a stage take the outputs of an earlier success in its namespace, and not run.
// +kubebuilder:pruning:PreserveUnknownFields
type Cache struct {
	// MaxAge is how long a success is reused, `168h` by default.
	// +optional
	MaxAge Duration `json:"maxAge,omitempty"`
	// Key says which successes count as the same. By default it is a hash of the first attempt's
	// rendered workload, the declared outputs and the inputs' content.
	// +optional
	Key string `json:"key,omitempty"`
}
