package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// StageOrigin is what the manager tells a Stage that it makes. Users cannot set it.
type StageOrigin struct {
	// Lineage is what the Stage has from the runs around it.
	InheritedSettings `json:",inline"`
	// Calls holds the template that the stage uses, the one that this uses, and so on.
	// +optional
	Calls []TemplateCall `json:"calls,omitempty"`
	// Graph is what runs as a nested run, if the calls end in one.
	// +optional
	Graph *TemplateRef `json:"graph,omitempty"`
	// Read names the outputs of a loop or a graph that the run reads.
	// +optional
	Read []string `json:"read,omitempty"`
	// ReadItems is true if the run reads the loop's `items`.
	// +optional
	ReadItems bool `json:"readItems,omitempty"`
	// Numbers names the outputs of a loop whose type is `number`.
	// +optional
	Numbers []string `json:"numbers,omitempty"`
	// Previous names the Stage that this one reruns, whose successful parts are kept.
	// +optional
	Previous string `json:"previous,omitempty"`
	// Shard makes the Stage a part of its owner's loop, whose spec it then follows.
	// +optional
	Shard *Shard `json:"shard,omitempty"`
}

// TemplateCall is one use of a template, as frozen.
type TemplateCall struct {
	// Params are the template's.
	// +optional
	Params []Param `json:"params,omitempty"`
	// Given holds the values of params that came from ConfigMaps.
	// +optional
	Given Values `json:"given,omitempty"`

	Work `json:",inline"`
}

// Shard is a range of a loop's items.
type Shard struct {
	// Offset is the index of the first.
	Offset int32 `json:"offset"`
	// Count is their number.
	Count int32 `json:"count"`
}

// InheritedSettings is what runs hand down to the Stages and runs within them.
type InheritedSettings struct {
	// Root names the outermost run, which holds the frozen definitions.
	// +optional
	Root string `json:"root,omitempty"`
	// RootUID is that run's UID.
	// +optional
	RootUID types.UID `json:"rootUID,omitempty"`
	// Depth is the number of nested runs around this point.
	// +optional
	Depth int32 `json:"depth,omitempty"`
	// Priority is the outermost run's.
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// PodGC is the outermost run's.
	// +optional
	PodGC PodGC `json:"podGC,omitempty"`
	// Repository is the outermost run's.
	// +optional
	Repository string `json:"repository,omitempty"`
	// ArchiveLogs is the outermost run's.
	// +optional
	ArchiveLogs bool `json:"archiveLogs,omitempty"`
	// Execution is the outermost run's, with its namespace filled in, if the pods run elsewhere.
	// +optional
	Execution *ExecutionTarget `json:"execution,omitempty"`
	// Definitions is the hash of the outermost run's frozen definitions.
	// +optional
	Definitions string `json:"definitions,omitempty"`
	// Defaults are those of the workflows around this point, innermost first.
	// +optional
	Defaults []ScopedDefaults `json:"defaults,omitempty"`
	// Volumes are what a pod can mount: the volumes and claims of the workflows around this point, rendered.
	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty"`
	// Images maps images to the digests that are in the cache keys of the stages around this point.
	// +optional
	Images map[string]string `json:"images,omitempty"`
	// RefreshCache is set on a stage that a rerun names, and on all within it. They run without looking
	// in the cache, and replace its entries.
	// +optional
	RefreshCache bool `json:"refreshCache,omitempty"`
	// Slots are the `parallelism` limits that each pod and call counts against.
	// +optional
	Slots []Permit `json:"slots,omitempty"`
	// Held is what the runs and attempts around this point hold, outermost first.
	// +optional
	Held []HeldPermits `json:"held,omitempty"`
}

// ScopedDefaults are a workflow's defaults, with the params that they read.
type ScopedDefaults struct {
	Defaults `json:",inline"`
	// Workflow names the Workflow that has them. It is empty for an inline workflow.
	// +optional
	Workflow string `json:"workflow,omitempty"`
	// Params is read as `params`.
	// +optional
	Params map[string]TypedValue `json:"params,omitempty"`
}

// NestedRunOrigin is what a Stage tells the run that it makes for a graph. Users cannot set it.
type NestedRunOrigin struct {
	InheritedSettings `json:",inline"`
	// Graph is what to run.
	Graph TemplateRef `json:"graph"`
	// Previous names the run that this one reruns, whose successful stages are kept.
	// +optional
	Previous string `json:"previous,omitempty"`
}
