package submit

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
)

// Settings is what the command line gives the runs, over what their files do.
type Settings struct {
	// Params are strings, which admission accepts for any type that they parse as.
	Params  map[string]string
	Labels  map[string]string
	Targets []string
}

// ParsePairs reads the NAME=VALUE pairs of a flag. Of two with the same name, the later wins.
func ParsePairs(flag string, pairs []string) (map[string]string, error) {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("%s %q: write it as %[1]s name=value", flag, pair)
		}
		if !utf8.ValidString(value) {
			return nil, fmt.Errorf("%s %s: the value is not UTF-8 text: encode it, with base64 for example", flag, name)
		}
		values[name] = value
	}
	return values, nil
}

// Apply gives the labels to each run and Stage, and the rest to each WorkflowRun. It reports whether there was one.
func (s Settings) Apply(objects []manifest.Object) (found bool) {
	for _, object := range objects {
		// Setting a field fails only where what is around it is not a map, which lint reports.
		if own, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "labels"); err == nil && object.IsRunOrStage() && len(s.Labels) > 0 {
			object.SetLabels(labels.Merge(own, s.Labels))
		}
		if !object.Is(v1alpha1.KindWorkflowRun) {
			continue
		}
		found = true
		if spec, ok := object.Object["spec"].(map[string]any); ok && spec["params"] == nil {
			delete(spec, "params") // `params:` with nothing under it
		}
		for name, value := range s.Params {
			_ = unstructured.SetNestedField(object.Object, value, "spec", "params", name)
		}
		if len(s.Targets) > 0 {
			_ = unstructured.SetNestedStringSlice(object.Object, s.Targets, "spec", "targets")
		}
	}
	return found
}
