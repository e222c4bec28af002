package submit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/names"
)

// Params holds the values given on the command line. They are strings, which admission accepts
// for any type that they parse as.
type Params map[string]string

// ParseParams reads NAME=VALUE pairs. Of two with the same name, the later wins.
func ParseParams(pairs []string) (Params, error) {
	params := Params{}
	for _, pair := range pairs {
		name, value, found := strings.Cut(pair, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("-p %q: write it as -p name=value", pair)
		}
		if !utf8.ValidString(value) {
			return nil, fmt.Errorf("-p %s: the value is not UTF-8 text: encode it, with base64 for example", name)
		}
		params[name] = value
	}
	return params, nil
}

// Set gives the values to each WorkflowRun, over those in its file, and reports whether there was one.
func (p Params) Set(objects []manifest.Object) (found bool) {
	for _, object := range objects {
		if !object.Is(v1alpha1.KindWorkflowRun) {
			continue
		}
		found = true
		if spec, ok := object.Object["spec"].(map[string]any); ok && spec["params"] == nil {
			delete(spec, "params") // `params:` with nothing under it
		}
		for name, value := range p {
			// This fails only where the spec or its params are not maps, which lint reports.
			_ = unstructured.SetNestedField(object.Object, value, "spec", "params", name)
		}
	}
	return found
}

// ImpliedRun returns a run of the only Workflow among the objects that is there to be run.
func ImpliedRun(objects []manifest.Object) (manifest.Object, error) {
	workflows := slices.DeleteFunc(slices.Clone(objects), func(o manifest.Object) bool { return !o.Is(v1alpha1.KindWorkflow) })
	if len(workflows) == 0 {
		return manifest.Object{}, errors.New("nothing to run: give a file with a Workflow, a WorkflowRun or a Stage")
	}
	if workflows = slices.DeleteFunc(workflows, func(o manifest.Object) bool { return len(SpecOf(o).Stages) == 0 }); len(workflows) == 0 {
		return manifest.Object{}, errors.New("nothing to run, since a Workflow with only templates is a library: give a file that uses it too")
	}
	if unused := withoutUsed(workflows, objects); len(unused) > 0 {
		workflows = unused
	}
	if len(workflows) > 1 {
		return manifest.Object{}, fmt.Errorf("the files hold %d Workflows and no run: give only one, or add a WorkflowRun whose workflowRef names the one to run", len(workflows))
	}
	workflow := workflows[0]
	if workflow.GetName() == "" {
		// The run has to name it before the API server could.
		const suffixLength = 5
		workflow.SetName(names.Label(workflow.GetGenerateName() + rand.String(suffixLength)))
	}
	run := &unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{"workflowRef": map[string]any{"name": workflow.GetName()}},
	}}
	run.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	run.SetNamespace(workflow.GetNamespace())
	run.SetGenerateName(names.Label(workflow.GetName()) + "-")
	return manifest.Object{Unstructured: run, File: workflow.File}, nil
}

// withoutUsed returns the Workflows that no other among the objects uses.
func withoutUsed(workflows, objects []manifest.Object) []manifest.Object {
	used := map[string]bool{}
	for _, user := range objects {
		for name := range compile.UsedWorkflows(SpecOf(user), nil) {
			used[name] = used[name] || name != user.GetName()
		}
	}
	return slices.DeleteFunc(slices.Clone(workflows), func(o manifest.Object) bool { return used[o.GetName()] })
}

// SpecOf returns the spec of a Workflow that has passed lint, and an empty one for any other kind.
func SpecOf(object manifest.Object) *v1alpha1.WorkflowSpec {
	var spec v1alpha1.WorkflowSpec
	if object.Is(v1alpha1.KindWorkflow) {
		raw, _ := json.Marshal(object.Object["spec"]) // it was read from JSON
		_ = json.Unmarshal(raw, &spec)                // as lint has done
	}
	return &spec
}
