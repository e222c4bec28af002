package submit

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/suggest"
	"windlass.dev/windlass/internal/view/actions"
)

// ImpliedRun returns a run of the Workflow that Choose does.
func ImpliedRun(objects []manifest.Object, name string) (manifest.Object, error) {
	workflow, err := ChooseWorkflow(objects, name)
	if err != nil {
		return manifest.Object{}, err
	}
	return RunOf(workflow, workflow.File), nil
}

// ChooseWorkflow returns the Workflow of a name or, without one, the only Workflow that is there to be run.
func ChooseWorkflow(objects []manifest.Object, name string) (manifest.Object, error) {
	workflows := slices.DeleteFunc(slices.Clone(objects), func(o manifest.Object) bool { return !o.Is(v1alpha1.KindWorkflow) })
	if name != "" {
		var others []string
		for _, workflow := range workflows {
			if others = append(others, workflow.GetName()); workflow.GetName() == name {
				return workflow, nil
			}
		}
		return manifest.Object{}, fmt.Errorf("the files hold no Workflow %q: %s", name, suggest.Advice(name, others))
	}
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
		return manifest.Object{}, fmt.Errorf("the files hold %d Workflows and no run: choose one with --workflow NAME", len(workflows))
	}
	return workflows[0], nil
}

// RunOf returns a run of a Workflow, under a generated name. A mistake in it is laid to source.
func RunOf(workflow metav1.Object, source string) manifest.Object {
	if workflow.GetName() == "" {
		// The run has to name it before the API server could.
		const suffixLength = 5
		workflow.SetName(names.LabelValue(workflow.GetGenerateName() + rand.String(suffixLength)))
	}
	run := &unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{"workflowRef": map[string]any{"name": workflow.GetName()}},
	}}
	run.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	run.SetNamespace(workflow.GetNamespace())
	run.SetGenerateName(names.LabelValue(workflow.GetName()) + "-")
	run.SetLabels(actions.InheritedLabels(workflow))
	return manifest.Object{Unstructured: run, File: source}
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
