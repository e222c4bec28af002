package expr

import (
	"maps"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
)

// WithResource adds `resource` to a scope.
func (s *Shape) WithResource() *Shape {
	return s.With(map[string]*Shape{"resource": ShapeOf(v1alpha1.TypeObject)})
}

// WithResource adds `resource`.
func (v Vars) WithResource(resource ref.Val) Vars {
	vars := maps.Clone(v)
	vars["resource"] = resource
	return vars
}
