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
	// URLFrom takes the place of a URL that is itself a secret.
	// +optional
	URLFrom *SecretSource `json:"urlFrom,omitempty"`
	// Query is added to the URL's. A list repeats its name, and null leaves it out.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Query Values `json:"query,omitempty"`
	// Headers are sent with the request.
	// +optional
	Headers []Header `json:"headers,omitempty"`
	// Body is the request's body, as text.
	// +optional
	Body string `json:"body,omitempty"`
	// BodyBase64 is a body that is not text.
	// +optional
	BodyBase64 string `json:"bodyBase64,omitempty"`
	// JSON is a body of any value, with expressions in its strings. It sets `Content-Type`.
	// +optional
	JSON *Value `json:"json,omitempty"`
	// SuccessCondition judges `response`. By default any 2xx status is a success.
	// +optional
	SuccessCondition *Condition `json:"successCondition,omitempty"`
	// FailureCondition fails the call if it holds, even if `successCondition` holds too.
	// +optional
	FailureCondition *Condition `json:"failureCondition,omitempty"`
	// PollInterval has the request sent again after so long, until one of the conditions holds.
	// +optional
	PollInterval Duration `json:"pollInterval,omitempty"`
	// Idempotent says whether the call may be sent again when its outcome is unknown. By default
	// that is so for GET, HEAD, OPTIONS, TRACE, PUT and DELETE, and for a poll.
	// +optional
	Idempotent *bool `json:"idempotent,omitempty"`
	// CABundle holds the authorities to trust in the place of the public ones, as PEM or its base64.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
	// InsecureSkipVerify accepts any certificate.
	// +optional
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
}

// Header is one header of a request.
// +kubebuilder:pruning:PreserveUnknownFields
type Header struct {
	// Name is the header's name.
	Name string `json:"name"`
	// Value is the header's value.
	// +optional
	Value string `json:"value,omitempty"`
	// ValueFrom takes the place of a value that is a secret. A location has `secretRef` instead.
	// +optional
	ValueFrom *SecretSource `json:"valueFrom,omitempty"`
	// Prefix comes before the secret, as `Bearer ` does.
	// +optional
	Prefix string `json:"prefix,omitempty"`
}

// SecretSource is a value that only the agent reads, when it makes the call.
// +kubebuilder:pruning:PreserveUnknownFields
type SecretSource struct {
	// SecretKeyRef names a key of a Secret of the same namespace.
	SecretKeyRef KeyRef `json:"secretKeyRef"`
}
