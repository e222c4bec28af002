package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Work is what a stage does: exactly one workload, and the policy around it.
type Work struct {
	// When skips the stage if it is false. In a loop, one that reads `item` or `index` is
	// evaluated for each item.
	// +optional
	When *Condition `json:"when,omitempty"`
	// ForEach is a list, or an expression that gives one. The workload runs once for each entry,
	// with `item` and `index`, and each output becomes a list in that order.
	// +optional
	ForEach *Value `json:"forEach,omitempty"`
	// Matrix is a map of lists, or an expression that gives one. It is `forEach` over their
	// product, with the keys sorted and the last varying fastest, and `item.KEY` for each key.
	// +optional
	Matrix *Value `json:"matrix,omitempty"`
	// Parallelism is the most items of a loop that run at once, or an expression that gives it.
	// On a template with `stages`, it is as on a workflow.
	// +optional
	Parallelism *intstr.IntOrString `json:"parallelism,omitempty"`
	// FailFast cancels the rest of a loop once the stage is bound to fail. On a template with
	// `stages`, it is as on a workflow.
	// +optional
	FailFast *bool `json:"failFast,omitempty"`
	// MaxFailures is how many items may fail, with null outputs, in a loop that still succeeds.
	// It is 0 by default.
	// +optional
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
	// Retry tries the stage, or an item of it, again when it does not succeed.
	// +optional
	Retry *RetryPolicy `json:"retry,omitempty"`
	// Timeout limits each attempt, from when its pod exists or its call begins. That of an `http`
	// call is 30s by default, unless it polls; other workloads have none.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Locks are taken, all together, for each attempt.
	// +optional
	Locks []Lock `json:"locks,omitempty"`
	// Cache reuses an earlier success.
	// +optional
	Cache *Cache `json:"cache,omitempty"`
	// Inputs are files for a `container` or `steps`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Inputs []Input `json:"inputs,omitempty"`
	// Outputs are the values that the stage produces.
	// +optional
	Outputs []Output `json:"outputs,omitempty"`
	// Daemon keeps a container up, at `stages.NAME.ip`, until the other stages of its graph have
	// ended. What needs it starts once its pod is ready, and being stopped is its success.
	// +optional
	Daemon bool `json:"daemon,omitempty"`
	// Pod sets where and as whom a container runs.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Pod *PodSettings `json:"pod,omitempty"`

	// Container runs a pod: a Kubernetes container, plus `script`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Container *Container `json:"container,omitempty"`
	// Steps runs named containers, each with an optional `script`, in order in one pod. They share
	// the folders `$WORKSPACE` and `$OUTPUTS`, and the first to fail ends the attempt.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Steps []Container `json:"steps,omitempty"`
	// HTTP makes a call.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`
	// Resource creates, applies, patches, deletes or gets a Kubernetes object.
	// +optional
	Resource *Resource `json:"resource,omitempty"`
	// Plugin is `{NAME: any}`, a task for the executor plugin of that name. Its strings may hold expressions.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Plugin Values `json:"plugin,omitempty"`
	// Delegate posts the stage to an outside service, and waits for its result.
	// +optional
	Delegate *Delegate `json:"delegate,omitempty"`
	// Sleep waits so long.
	// +optional
	Sleep Duration `json:"sleep,omitempty"`
	// Fail ends the stage as `Failed` at once, with this message. With `when`, it is a check that needs no pod.
	// +optional
	Fail string `json:"fail,omitempty"`
	// Approval waits for a person to set the Stage's `spec.result`.
	// +optional
	Approval *Approval `json:"approval,omitempty"`
	// Uses runs a template or a whole Workflow, and has its outputs.
	// +optional
	Uses *TemplateRef `json:"uses,omitempty"`
	// With gives the params of what the stage uses. Its strings may hold expressions.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	With Values `json:"with,omitempty"`
}

// IsLoop reports whether the work has `forEach` or `matrix`.
func (w *Work) IsLoop() bool { return w.ForEach != nil || w.Matrix != nil }

// HasContainers reports whether the workload is `container` or `steps`.
func (w *Work) HasContainers() bool { return w.Container != nil || w.Steps != nil }

// MovesFiles reports whether a container or steps have inputs, or outputs from files or standard output.
func (w *Work) MovesFiles() bool {
	return w.HasContainers() && (len(w.Inputs) > 0 || slices.ContainsFunc(w.Outputs, func(output Output) bool { return output.Value == nil }))
}

// IsCall reports whether the agent does the workload, or begins it.
func (w *Work) IsCall() bool { return w.HTTP != nil || w.Plugin != nil || w.Delegate != nil }

// IsPod reports whether the workload runs in a pod of its own.
func (w *Work) IsPod() bool { return w.HasContainers() || w.Resource != nil }

// StageDefinition is one stage of a graph.
// +kubebuilder:pruning:PreserveUnknownFields
type StageDefinition struct {
	// Name is a DNS label, unique over `stages` and `finally`.
	Name string `json:"name"`
	// Needs lists the stages to wait for. Reading `stages.x` in an expression adds `x`. A need is
	// met by `Succeeded`, `Skipped`, an allowed failure, or a daemon that is ready.
	// +optional
	Needs []string `json:"needs,omitempty"`
	// Always starts the stage once its needs have ended, however they ended.
	// +optional
	Always bool `json:"always,omitempty"`
	// AllowFailure keeps a `Failed` or `Error` of this stage from failing the run or stopping
	// the stages that need it.
	// +optional
	AllowFailure bool `json:"allowFailure,omitempty"`

	Work `json:",inline"`
}
