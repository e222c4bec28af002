package v1alpha1

// Delegate hands a stage to a service outside Windlass, and waits until that service reports a result.
// The result also gives values to the outputs that the stage declares.
// +kubebuilder:pruning:PreserveUnknownFields
type Delegate struct {
	// URL receives one POST for each attempt.
	// The body describes the stage, its workflow and its run, and says where to report the result.
	// +optional
	URL string `json:"url,omitempty"`
	// Type tells the service what kind of work this is. Windlass passes it on unread.
	// +optional
	Type string `json:"type,omitempty"`
	// Config is any text that the service needs. Windlass passes it on unread.
	// +optional
	Config string `json:"config,omitempty"`
	// Headers are sent with the request.
	// +optional
	Headers []Header `json:"headers,omitempty"`
}

// Callback tells a delegate where to report its result. The agent adds a token when it sends the request.
// +kubebuilder:pruning:PreserveUnknownFields
type Callback struct {
	// URL is the gateway's address for the report.
	URL string `json:"url"`
	// CABundle is the gateway's certificate authority, as PEM.
	// It is left out if delegates reach the gateway through another address, such as an Ingress.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
	// Outputs declares the outputs that the report must have.
	// +optional
	Outputs []Output `json:"outputs,omitempty"`
}

// PluginCall is a task for an executor plugin.
// +kubebuilder:pruning:PreserveUnknownFields
type PluginCall struct {
	// Offers lists the plugins that are offered the task, in order, until one accepts it.
	Offers []string `json:"offers"`
	// Request is the body of the request to each plugin.
	// +optional
	Request string `json:"request,omitempty"`
}

// The reasons that plugins and delegates give. The two that begin with Delegation are also reasons of events.
const (
	ReasonPlugin            = "Plugin"
	ReasonPluginFailed      = "PluginFailed"
	ReasonPluginDeclined    = "PluginDeclined"
	ReasonPluginUnavailable = "PluginUnavailable"
	ReasonDelegationSucceed = "DelegationSucceed"
	ReasonDelegationFailure = "DelegationFailure"
	ReasonDelegateFailed    = "DelegateFailed"
)
