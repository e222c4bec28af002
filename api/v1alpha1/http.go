package v1alpha1

// HTTP is a call that the namespace's agent makes. It has the built-in outputs `statusCode` and `body`.
// +kubebuilder:pruning:PreserveUnknownFields
type HTTP struct {
	// Method is `GET` by default.
	// +optional
	Method string `json:"method,omitempty"`
	// URL is an `http` or `https` address. A value placed after the host is percent-escaped,
	// unless it is wrapped in `raw()`.
	// +optional
	URL string `json:"url,omitempty"`
	// Headers are sent with the request.
	// +optional
	Headers []Header `json:"headers,omitempty"`
	// Body is the request's body, as text.
	// +optional
	Body string `json:"body,omitempty"`
	// SuccessCondition judges `response`. By default any 2xx status is a success.
	// +optional
	SuccessCondition *Condition `json:"successCondition,omitempty"`
	// Idempotent says whether the call may be sent again when its outcome is unknown. By default
	// that is so for GET, HEAD, OPTIONS, TRACE, PUT and DELETE.
	// +optional
	Idempotent *bool `json:"idempotent,omitempty"`
}

// Header is one header of a request.
// +kubebuilder:pruning:PreserveUnknownFields
type Header struct {
	// Name is the header's name.
	Name string `json:"name"`
	// Value is the header's value.
	// +optional
	Value string `json:"value,omitempty"`
}
