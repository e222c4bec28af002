package v1alpha1

// Resource creates, changes or reads Kubernetes objects, from a pod that runs under the stage's service account.
// Its conditions, and the `value` of the stage's outputs, read the object as `resource`.
// +kubebuilder:pruning:PreserveUnknownFields
type Resource struct {
	// Action is `create`, `apply`, `patch`, `delete` or `get`.
	// +optional
	Action ResourceAction `json:"action,omitempty"`
	// Manifest is one object, or its YAML text, and its strings may hold expressions. For `patch` it is the patch.
	// If there is no `target`, the manifest also names the object to patch, delete or get.
	// +optional
	Manifest *Value `json:"manifest,omitempty"`
	// Target names what to patch, delete or get.
	// +optional
	Target *ResourceTarget `json:"target,omitempty"`
	// PatchType is `strategic`, `merge` or `json`.
	// The default is `strategic` for a built-in kind, and `merge` for a custom resource.
	// +optional
	PatchType PatchType `json:"patchType,omitempty"`
	// SuccessCondition makes the stage wait until it is true. It is false while a field that it reads is absent.
	// +optional
	SuccessCondition *Condition `json:"successCondition,omitempty"`
	// FailureCondition fails the stage as soon as it is true, even if `successCondition` is true too.
	// +optional
	FailureCondition *Condition `json:"failureCondition,omitempty"`
	// Owned makes the run the owner of the object that is created or applied, so that it is deleted with the run.
	// For a standalone Stage, the owner is the Stage.
	// +optional
	Owned bool `json:"owned,omitempty"`
}

// ResourceTarget names one object, or selects several of a kind.
// +kubebuilder:pruning:PreserveUnknownFields
type ResourceTarget struct {
	// APIVersion is the API version of the object, such as `v1` or `batch/v1`.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the kind of the object, such as `Job`.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Namespace is the namespace of the object. The default is the stage's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the name of one object. Set this or `selector`.
	// +optional
	Name string `json:"name,omitempty"`
	// Selector is a label selector, such as `app=web,tier!=test`. Expressions read the objects as `resource.items`.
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

// The reasons of a `resource` stage. ReasonForbidden goes with the phase Error, and the others with Failed.
const (
	ReasonResourceFailed  = "ResourceFailed"
	ReasonResourceMissing = "ResourceMissing"
	ReasonForbidden       = "Forbidden"
)
