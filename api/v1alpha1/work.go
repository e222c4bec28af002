package v1alpha1

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// Work is what a stage does. It has exactly one workload, such as `container` or `http`, and the policy for running
// it, such as `retry` and `timeout`.
type Work struct {
	// When skips the stage if it is false.
	// In a loop, a condition that reads `item` or `index` is evaluated for each item, and skips only that item.
	// +optional
	When *Condition `json:"when,omitempty"`
	// ForEach makes the stage a loop. It is a list, or an expression that gives one.
	// The workload runs once for each entry, which it reads as `item`, with its position as `index`.
	// Each output of the stage becomes a list, in the order of the entries.
	// +optional
	ForEach *Value `json:"forEach,omitempty"`
	// Matrix makes the stage a loop over every combination of some lists. It is a map of lists, or an expression that
	// gives one. The workload reads its combination as `item.KEY`.
	// The keys are sorted, and the values of the last key vary fastest.
	// +optional
	Matrix *Value `json:"matrix,omitempty"`
	// Parallelism is the highest number of a loop's items that run at once. It may be an expression.
	// On a template with `stages`, it means what `parallelism` means on a workflow.
	// +optional
	Parallelism *intstr.IntOrString `json:"parallelism,omitempty"`
	// FailFast cancels the other items of a loop as soon as the stage is certain to fail.
	// On a template with `stages`, it means what `failFast` means on a workflow.
	// +optional
	FailFast *bool `json:"failFast,omitempty"`
	// MaxFailures is the number of items that may fail without failing the loop. The default is 0.
	// It may be a percentage of all the items, such as `5%`, which is rounded down.
	// The outputs of a failed item are null.
	// +optional
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
	// Retry runs the stage, or an item of its loop, again when it does not succeed.
	// +optional
	Retry *RetryPolicy `json:"retry,omitempty"`
	// Checkpoint gives a `container` or `steps` the folder `$CHECKPOINT`. It is saved when an attempt fails or is told
	// to stop, and is there again for the next attempt, also after a rerun.
	// It is `true`, or a map such as `{every: 10m}`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	// Timeout limits each attempt, counted from when its pod is created or its call begins.
	// The default is `30s` for an `http` call that does not poll. Other workloads have no default.
	// +optional
	Timeout Duration `json:"timeout,omitempty"`
	// Locks lists the locks that each attempt must hold. The attempt takes all of them at once.
	// +optional
	Locks []Lock `json:"locks,omitempty"`
	// Cache reuses the outputs of an earlier success instead of running the stage.
	// +optional
	Cache *Cache `json:"cache,omitempty"`
	// Inputs lists files and folders to put in place for a `container` or for `steps`, or values for a `plugin`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Inputs []Input `json:"inputs,omitempty"`
	// Outputs are the values that the stage produces.
	// A stage that has no workload computes them from their `value`, without a pod.
	// +optional
	Outputs []Output `json:"outputs,omitempty"`
	// Daemon keeps the container running until the other stages of its graph have ended. They reach it at
	// `stages.NAME.ip`. A stage that needs a daemon starts once the daemon's pod is ready.
	// A daemon succeeds by running until it is stopped.
	// +optional
	Daemon bool `json:"daemon,omitempty"`
	// Pod holds settings for the stage's pod, such as its node, its service account and its sidecars.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Pod *PodSettings `json:"pod,omitempty"`

	// Container runs one container in a pod. It has the fields of a Kubernetes container, and also `script`.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +structType=atomic
	Container *Container `json:"container,omitempty"`
	// Steps runs several named containers one after another in one pod. Each may have a `script`.
	// They share the folders `$WORKSPACE` and `$OUTPUTS`. The first step that fails ends the attempt.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Steps []Container `json:"steps,omitempty"`
	// HTTP sends an HTTP request, without a pod of its own.
	// +optional
	HTTP *HTTP `json:"http,omitempty"`
	// Resource creates, applies, patches, deletes or gets a Kubernetes object.
	// +optional
	Resource *Resource `json:"resource,omitempty"`
	// Plugin is a task for an executor plugin, written as `{PLUGIN_NAME: ANY_VALUE}`. Its strings may hold expressions.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Plugin Values `json:"plugin,omitempty"`
	// Delegate posts the stage to a service outside Windlass, and waits until that service reports a result.
	// +optional
	Delegate *Delegate `json:"delegate,omitempty"`
	// Sleep waits for this long, without a pod.
	// +optional
	Sleep Duration `json:"sleep,omitempty"`
	// Fail ends the stage as `Failed` at once, with this message. Together with `when`, it is a check without a pod.
	// +optional
	Fail string `json:"fail,omitempty"`
	// Approval waits until a person approves or rejects the stage by setting the Stage's `spec.result`.
	// +optional
	Approval *Approval `json:"approval,omitempty"`
	// Uses runs a template or a whole Workflow. The outputs of that become the outputs of the stage.
	// +optional
	Uses *TemplateRef `json:"uses,omitempty"`
	// With gives values to the params of the template or the Workflow in `uses`. Its strings may hold expressions.
	// +optional
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	With Values `json:"with,omitempty"`
}

// IsLoop reports whether the work has `forEach` or `matrix`.
func (w *Work) IsLoop() bool { return w.ForEach != nil || w.Matrix != nil }

// WorkloadKind names a kind of workload. Its value is the JSON name of the field of Work that holds the workload.
// To add a kind, follow docs/development/adding-a-workload.md.
type WorkloadKind string

// The kinds of workload.
const (
	WorkloadContainer WorkloadKind = "container"
	WorkloadSteps     WorkloadKind = "steps"
	WorkloadHTTP      WorkloadKind = "http"
	WorkloadPlugin    WorkloadKind = "plugin"
	WorkloadDelegate  WorkloadKind = "delegate"
	WorkloadResource  WorkloadKind = "resource"
	WorkloadSleep     WorkloadKind = "sleep"
	WorkloadFail      WorkloadKind = "fail"
	WorkloadApproval  WorkloadKind = "approval"
	WorkloadUses      WorkloadKind = "uses"
	// WorkloadOutputs is the kind of work that has no other workload, and computes the `value` of its outputs.
	WorkloadOutputs WorkloadKind = "outputs"
)

// WorkloadKinds lists every kind, in the order in which messages name them.
var WorkloadKinds = []WorkloadKind{
	WorkloadContainer,
	WorkloadSteps,
	WorkloadHTTP,
	WorkloadPlugin,
	WorkloadDelegate,
	WorkloadResource,
	WorkloadSleep,
	WorkloadFail,
	WorkloadApproval,
	WorkloadUses,
	WorkloadOutputs,
}

// HasWorkload reports whether the field of a kind is set.
func (w *Work) HasWorkload(kind WorkloadKind) bool {
	switch kind {
	case WorkloadContainer:
		return w.Container != nil
	case WorkloadSteps:
		return w.Steps != nil
	case WorkloadHTTP:
		return w.HTTP != nil
	case WorkloadPlugin:
		return w.Plugin != nil
	case WorkloadDelegate:
		return w.Delegate != nil
	case WorkloadResource:
		return w.Resource != nil
	case WorkloadSleep:
		return w.Sleep != ""
	case WorkloadFail:
		return w.Fail != ""
	case WorkloadApproval:
		return w.Approval != nil
	case WorkloadUses:
		return w.Uses != nil
	case WorkloadOutputs:
		hasOther := func(other WorkloadKind) bool { return other != WorkloadOutputs && w.HasWorkload(other) }
		hasValue := func(output Output) bool { return output.Value != nil }
		return slices.ContainsFunc(w.Outputs, hasValue) && !slices.ContainsFunc(WorkloadKinds, hasOther)
	}
	return false
}

// WorkloadKind returns the kind of the work's workload, or "" if it has none.
// Valid work has exactly one. For work that has several, it returns the first.
func (w *Work) WorkloadKind() WorkloadKind {
	if i := slices.IndexFunc(WorkloadKinds, w.HasWorkload); i >= 0 {
		return WorkloadKinds[i]
	}
	return ""
}

// StageDefinition is one stage of a graph.
// +kubebuilder:pruning:PreserveUnknownFields
type StageDefinition struct {
	// Name is a DNS label. No other stage in `stages` or `finally` may have it.
	Name string `json:"name"`
	// Needs lists the stages that this one waits for. A stage that an expression reads, as `stages.x`, is added.
	// A need is met when that stage is `Succeeded` or `Skipped`, has failed with `allowFailure`, or is a ready daemon.
	// +optional
	Needs []string `json:"needs,omitempty"`
	// Always starts the stage once the stages that it needs have ended, however they ended.
	// +optional
	Always bool `json:"always,omitempty"`
	// AllowFailure lets this stage end as `Failed` or `Error` without failing the run.
	// The stages that need it still start.
	// +optional
	AllowFailure bool `json:"allowFailure,omitempty"`

	Work `json:",inline"`
}
