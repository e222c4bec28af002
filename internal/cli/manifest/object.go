package manifest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"windlass.dev/windlass/api/v1alpha1"
)

// Object is a Kubernetes object, with the file that it came from.
type Object struct {
	*unstructured.Unstructured
	File string
	// syntaxTree has the positions of the fields. It is nil for an object that was not read from a file.
	syntaxTree *yamlv3.Node
}

// IsWindlass reports whether the object belongs to Windlass's API group, in any version.
func (o Object) IsWindlass() bool {
	group, _, _ := strings.Cut(o.GetAPIVersion(), "/")
	return group == v1alpha1.GroupVersion.Group
}

// Is reports whether the object belongs to Windlass's API group and has one of these kinds.
func (o Object) Is(kinds ...string) bool {
	return o.IsWindlass() && slices.Contains(kinds, o.GetKind())
}

// IsRunOrStage reports whether the object is work that `windlass run` can follow to its end.
func (o Object) IsRunOrStage() bool { return o.Is(v1alpha1.KindWorkflowRun, v1alpha1.KindStage) }

// String names the object in a message, as in "ci.yaml: Workflow build".
func (o Object) String() string { return o.File + ": " + o.Title() }

// Title returns the object's kind and name.
func (o Object) Title() string {
	return o.GetKind() + " " + cmp.Or(o.GetName(), o.GetGenerateName(), "without a name")
}

// DecodeSpec converts the spec of an object to a Go type. With an error, it returns the part that it could decode.
func DecodeSpec[Spec any](object Object) (*Spec, error) {
	var spec Spec
	raw, err := json.Marshal(object.Object["spec"])
	if err == nil {
		err = json.Unmarshal(raw, &spec)
	}
	if err != nil {
		return &spec, fmt.Errorf("decoding the spec of %s: %w", object, err)
	}
	return &spec, nil
}

// Workflows returns the Workflows among the objects.
func Workflows(objects []Object) []Object {
	return slices.DeleteFunc(slices.Clone(objects), func(object Object) bool {
		return !object.Is(v1alpha1.KindWorkflow)
	})
}
