package v1alpha1

// Resource acts on Kubernetes objects, from a pod that runs under the stage's service account. Its
// conditions, and the `value` of the stage's outputs, read the object as `resource`.
// +kubebuilder:pruning:PreserveUnknownFields
type Resource struct {
	// Action is `create`, `apply`, `patch`, `delete` or `get`.
	// +optional
	Action ResourceAction `json:"action,omitempty"`
	// Manifest is one object, or its YAML text, with expressions in its strings. For `patch` it is the
	// patch. Without a `target`, it also names the object to patch, delete or get.
	// +optional
	Manifest *Value `json:"manifest,omitempty"`
	// Target names what to patch, delete or get.
	// +optional
	Target *ResourceTarget `json:"target,omitempty"`
	// PatchType is `strategic`, `merge` or `json`. By default it is `strategic` for a built-in kind,
	// and `merge` for a custom one.
	// +optional
	PatchType PatchType `json:"patchType,omitempty"`
	// SuccessCondition is waited for. It does not hold while it reads a field that is absent.
	// +optional
	SuccessCondition *Condition `json:"successCondition,omitempty"`
	// FailureCondition fails the stage once it holds, even if `successCondition` holds too.
	// +optional
	FailureCondition *Condition `json:"failureCondition,omitempty"`
	// Owned has what is created or applied deleted with the run, or with a Stage that stands alone.
	// +optional
	Owned bool `json:"owned,omitempty"`
}

// ResourceTarget names one object, or selects several of a kind.
// +kubebuilder:pruning:PreserveUnknownFields
type ResourceTarget struct {
	// APIVersion is as in a manifest, such as `v1` or `batch/v1`.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is as in a manifest, such as `Job`.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Namespace is the stage's by default.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is that of one object.
	// +optional
	Name string `json:"name,omitempty"`
	// Selector is a label selector, such as `app=web,tier!=test`. The objects are then `resource.items`.
	// +optional
	Selector string `json:"selector,omitempty"`
}

// ResourceAction is what a `resource` stage does, or an expression that gives it.
type ResourceAction string

// The actions.
const (
	ActionCreate ResourceAction = "create"
	ActionApply  ResourceAction = "apply"
	ActionPatch  ResourceAction = "patch"
	ActionDelete ResourceAction = "delete"
	ActionGet    ResourceAction = "get"
)

// PatchType is the format of a patch, or an expression that gives it.
type PatchType string

// The formats, as for `kubectl patch --type`.
const (
	PatchStrategic PatchType = "strategic"
	PatchMerge     PatchType = "merge"
	PatchJSON      PatchType = "json"
)

// Reasons of a `resource` stage that is Failed or, for ReasonForbidden, in Error.
const (
	ReasonResourceFailed  = "ResourceFailed"
	ReasonResourceMissing = "ResourceMissing"
	ReasonForbidden       = "Forbidden"
)
