package v1alpha1

// Delegate hands a stage to an outside service, and waits for its result. The stage's declared outputs
// are part of that.
// +kubebuilder:pruning:PreserveUnknownFields
type Delegate struct {
	// URL gets one POST for each attempt, with the stage, its workflow, its run and a callback.
	// +optional
	URL string `json:"url,omitempty"`
	// Type tells the service what kind of work it is.
	// +optional
	Type string `json:"type,omitempty"`
	// Config is text for the service.
	// +optional
	Config string `json:"config,omitempty"`
	// Headers are sent with the request.
	// +optional
	Headers []Header `json:"headers,omitempty"`
}

// Callback is where a delegate reports. The agent adds the token.
// +kubebuilder:pruning:PreserveUnknownFields
type Callback struct {
	// URL is on the gateway.
	URL string `json:"url"`
	// CABundle is the gateway's authority, as PEM, if the URL is its own.
	// +optional
	CABundle string `json:"caBundle,omitempty"`
	// Outputs are those that the report is to have.
	// +optional
	Outputs []Output `json:"outputs,omitempty"`
}

// PluginCall is a task for an executor plugin.
// +kubebuilder:pruning:PreserveUnknownFields
type PluginCall struct {
	// Offers names the plugins to ask, in order, until one takes the task.
	Offers []string `json:"offers"`
	// Request is the body that they are sent.
	// +optional
	Request string `json:"request,omitempty"`
}

// The reasons of plugins and delegates. The two that begin with Delegation are also those of events.
const (
	ReasonPlugin            = "Plugin"
	ReasonPluginFailed      = "PluginFailed"
	ReasonPluginDeclined    = "PluginDeclined"
	ReasonPluginUnavailable = "PluginUnavailable"
	ReasonDelegationSucceed = "DelegationSucceed"
	ReasonDelegationFailure = "DelegationFailure"
	ReasonDelegateFailed    = "DelegateFailed"
)
