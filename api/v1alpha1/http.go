package v1alpha1

// HTTP is an HTTP request, which the namespace's agent sends.
// The stage has the built-in outputs `statusCode` and `body`.
// +kubebuilder:pruning:PreserveUnknownFields
type HTTP struct {
	// Method is the HTTP method. The default is `GET`.
	// +optional
	Method string `json:"method,omitempty"`
	// URL is an `http` or `https` address.
	// The value of an expression after the host is percent-escaped, unless it is wrapped in `raw()`.
	// +optional
	URL string `json:"url,omitempty"`
	// URLFrom reads the URL from a Secret. Use it instead of `url` when the URL itself is a secret.
	// +optional
	URLFrom *SecretSource `json:"urlFrom,omitempty"`
	// Query holds parameters to add to the URL. A list gives one parameter for each entry, and null gives none.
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
	// BodyBase64 is the request's body, encoded as base64. Use it for a body that is not text.
	// +optional
	BodyBase64 string `json:"bodyBase64,omitempty"`
	// JSON is any value to send as a JSON body. Its strings may hold expressions. It also sets `Content-Type`.
	// +optional
	JSON *Value `json:"json,omitempty"`
	// SuccessCondition says, from `response`, whether the call succeeded. By default any 2xx status is a success.
	// +optional
	SuccessCondition *Condition `json:"successCondition,omitempty"`
	// FailureCondition fails the call if it is true, even if `successCondition` is true too.
	// +optional
	FailureCondition *Condition `json:"failureCondition,omitempty"`
	// PollInterval repeats the request at this interval until one of the two conditions is true.
	// +optional
	PollInterval Duration `json:"pollInterval,omitempty"`
	// Idempotent says whether the request may be sent again when its outcome is unknown, as after a crash.
	// The default is true for GET, HEAD, OPTIONS, TRACE, PUT and DELETE, and for any request with `pollInterval`.
	// +optional
	Idempotent *bool `json:"idempotent,omitempty"`
	// CABundle holds the certificate authorities to trust instead of the public ones, as PEM or as base64 of PEM.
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
	// ValueFrom reads the value from a Secret. The headers of a location cannot have it, and use `secretRef`.
	// +optional
	ValueFrom *SecretSource `json:"valueFrom,omitempty"`
	// Prefix is text to put before the value from the Secret, such as `Bearer `.
	// +optional
	Prefix string `json:"prefix,omitempty"`
}

// SecretSource is a value in a Secret. Only the agent reads it, at the moment when it sends the request.
// +kubebuilder:pruning:PreserveUnknownFields
type SecretSource struct {
	// SecretKeyRef names a key of a Secret in the same namespace.
	SecretKeyRef KeyRef `json:"secretKeyRef"`
}
