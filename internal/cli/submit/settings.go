package submit

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
)

// Settings holds the values from the command line that override those in the files.
type Settings struct {
	// Params are strings. Admission accepts a string for a param of any type, if it parses as that type.
	Params  map[string]string
	Labels  map[string]string
	Targets []string
}

// Apply sets the labels on each WorkflowRun and Stage, and the params and the targets on each WorkflowRun.
//
// Setting a field fails only if one of its parents is not a map. Apply leaves such an object for lint to report.
func (s Settings) Apply(objects []manifest.Object) {
	for _, object := range objects {
		if object.IsRunOrStage() {
			s.addLabels(object)
		}
		if object.Is(v1alpha1.KindWorkflowRun) {
			s.setParamsAndTargets(object)
		}
	}
}

func (s Settings) addLabels(object manifest.Object) {
	fileLabels, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "labels")
	if err == nil && len(s.Labels) > 0 {
		object.SetLabels(labels.Merge(fileLabels, s.Labels))
	}
}

func (s Settings) setParamsAndTargets(run manifest.Object) {
	if spec, ok := run.Object["spec"].(map[string]any); ok && spec["params"] == nil {
		// A `params:` with nothing under it is null, and no field can be set in that.
		delete(spec, "params")
	}
	for name, value := range s.Params {
		_ = unstructured.SetNestedField(run.Object, value, "spec", "params", name)
	}
	if len(s.Targets) > 0 {
		_ = unstructured.SetNestedStringSlice(run.Object, s.Targets, "spec", "targets")
	}
}
