package manifest

import (
	"cmp"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"windlass.dev/windlass/api/v1alpha1"
)

// Object is a Kubernetes object with the file that it came from.
type Object struct {
	*unstructured.Unstructured
	File string
	// source is nil for an object that was not read from text.
	source *yamlv3.Node
}

// IsWindlass reports whether the object is of Windlass's API group, in whatever version.
func (o Object) IsWindlass() bool {
	group, _, _ := strings.Cut(o.GetAPIVersion(), "/")
	return group == v1alpha1.GroupVersion.Group
}

// Is reports whether the object is of one of these kinds of Windlass's.
func (o Object) Is(kinds ...string) bool {
	return o.IsWindlass() && slices.Contains(kinds, o.GetKind())
}

// IsRunOrStage reports whether the object is work that runs once, to an end.
func (o Object) IsRunOrStage() bool { return o.Is(v1alpha1.KindWorkflowRun, v1alpha1.KindStage) }

// String names the object as its author would look for it.
func (o Object) String() string { return o.File + ": " + o.Title() }

// Title is the object's kind and name.
func (o Object) Title() string {
	return o.GetKind() + " " + cmp.Or(o.GetName(), o.GetGenerateName(), "without a name")
}
