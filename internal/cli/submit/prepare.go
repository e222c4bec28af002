package submit

import (
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/suggest"
	"windlass.dev/windlass/internal/view/actions"
)

// generatedSuffixLength is the length of the suffix that the API server adds to a generateName.
const generatedSuffixLength = 5

// StripClusterMetadata removes the metadata that an object has because it was saved from a cluster. With that metadata
// the API server would refuse it, or the manager would take it for a restored run, which must not start.
func StripClusterMetadata(object manifest.Object) {
	for _, field := range []string{"resourceVersion", "uid", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	for _, key := range backup.StartAnnotationKeys {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
	}
}

// ImpliedRun returns the run to start when the files have none: a run of the Workflow that ChooseWorkflow returns.
func ImpliedRun(objects []manifest.Object, workflowName string) (manifest.Object, error) {
	workflow, err := ChooseWorkflow(objects, workflowName)
	if err != nil {
		return manifest.Object{}, err
	}
	return RunOf(workflow, workflow.File), nil
}

// ChooseWorkflow returns the Workflow with the given name. If the name is empty, it returns the one Workflow that has
// stages and that no other Workflow uses.
func ChooseWorkflow(objects []manifest.Object, name string) (manifest.Object, error) {
	workflows := manifest.Workflows(objects)
	if name != "" {
		return findWorkflowByName(workflows, name)
	}
	if len(workflows) == 0 {
		return manifest.Object{}, errors.New("nothing to run: give a file with a Workflow, a WorkflowRun or a Stage")
	}
	candidates := slices.DeleteFunc(workflows, func(workflow manifest.Object) bool {
		return len(SpecOf(workflow).Stages) == 0
	})
	if len(candidates) == 0 {
		return manifest.Object{}, errors.New(
			"nothing to run, since a Workflow with only templates is a library: give a file that uses it too")
	}
	if unused := filterUnused(candidates, objects); len(unused) > 0 {
		candidates = unused
	}
	if len(candidates) > 1 {
		return manifest.Object{}, fmt.Errorf(
			"the files hold %d Workflows and no run: choose one with --workflow NAME", len(candidates))
	}
	return candidates[0], nil
}

func findWorkflowByName(workflows []manifest.Object, name string) (manifest.Object, error) {
	var otherNames []string
	for _, workflow := range workflows {
		if workflow.GetName() == name {
			return workflow, nil
		}
		otherNames = append(otherNames, workflow.GetName())
	}
	return manifest.Object{}, fmt.Errorf("the files hold no Workflow %q: %s", name, suggest.Advice(name, otherNames))
}

// filterUnused returns those of the workflows that no other Workflow among the objects uses.
func filterUnused(workflows, objects []manifest.Object) []manifest.Object {
	isUsed := map[string]bool{}
	for _, object := range objects {
		for name := range compile.UsedWorkflows(SpecOf(object), nil) {
			if name != object.GetName() {
				isUsed[name] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(workflows), func(workflow manifest.Object) bool {
		return isUsed[workflow.GetName()]
	})
}

// RunOf returns a run of a Workflow, with a generated name. Messages about the run name source as its file.
func RunOf(workflow metav1.Object, source string) manifest.Object {
	if workflow.GetName() == "" {
		// The run must refer to the Workflow by name before the API server could generate one.
		workflow.SetName(names.LabelValue(workflow.GetGenerateName() + rand.String(generatedSuffixLength)))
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

// SpecOf returns the spec of a Workflow that has passed lint. For any other kind it returns an empty spec.
func SpecOf(object manifest.Object) *v1alpha1.WorkflowSpec {
	if !object.Is(v1alpha1.KindWorkflow) {
		return &v1alpha1.WorkflowSpec{}
	}
	spec, _ := manifest.DecodeSpec[v1alpha1.WorkflowSpec](object) // Lint has decoded it too.
	return spec
}

// HasActiveTriggers reports whether an object is a Workflow that would start runs by itself once it is stored.
func HasActiveTriggers(object manifest.Object) bool {
	return slices.ContainsFunc(SpecOf(object).Triggers, func(trigger v1alpha1.Trigger) bool { return !trigger.Suspend })
}
