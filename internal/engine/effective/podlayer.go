package effective

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// PodLayer is a `pod` block, with the scope that it was written in.
type PodLayer struct {
	*v1alpha1.PodSettings
	Vars expr.Vars
	// IsDefaults marks the workflow's `defaults.pod`, which comes first and lies under the container too.
	IsDefaults bool
}
