package submit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/engine/admission"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/view/runtree"
)

// noApplyPlanner plans a submission without --apply, which must change no existing object and start no trigger.
//
// The run must still follow the Workflows as the files have them. So a Workflow that cannot be stored is embedded: its
// spec is copied into the `spec.definitions` of each run that uses it.
type noApplyPlanner struct {
	Submitter
	// fileWorkflows holds all the Workflows in the files, and embeddedWorkflows those that are embedded.
	fileWorkflows     map[client.ObjectKey]manifest.Object
	embeddedWorkflows map[client.ObjectKey]manifest.Object
	notes             []string
}

// planWithoutApply returns the objects to create, with the Workflows embedded in the runs. It writes nothing.
func (s Submitter) planWithoutApply(ctx context.Context, objects []manifest.Object) ([]manifest.Object, error) {
	planner := &noApplyPlanner{
		Submitter:         s,
		fileWorkflows:     map[client.ObjectKey]manifest.Object{},
		embeddedWorkflows: map[client.ObjectKey]manifest.Object{},
	}
	var toCreate []manifest.Object
	for _, object := range objects {
		create, err := planner.planObject(ctx, object)
		if err != nil {
			return nil, err
		}
		if create {
			toCreate = append(toCreate, object)
		}
	}
	toCreate, err := planner.embedDependentWorkflows(ctx, toCreate)
	if err != nil {
		return nil, err
	}
	for _, object := range toCreate {
		if !object.IsRunOrStage() {
			continue
		}
		if err := planner.addDefinitions(ctx, object); err != nil {
			return nil, err
		}
	}
	for _, note := range planner.notes {
		s.Note(note)
	}
	return toCreate, nil
}

// planObject reports whether an object should be created. An existing object of another API group, such as a ConfigMap,
// must be the same as in the files.
func (p *noApplyPlanner) planObject(ctx context.Context, object manifest.Object) (create bool, err error) {
	if runsOnce(object) {
		return true, nil
	}
	stored, err := p.getStored(ctx, object)
	switch {
	case err != nil:
		return false, p.explainError(object, err)
	case object.Is(v1alpha1.KindWorkflow):
		return p.planWorkflow(object, stored), nil
	case stored == nil:
		return true, nil
	}
	// A dry run fills in the defaults, so that the two objects can be compared.
	applied := object.DeepCopy()
	err = p.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied),
		kubectlServerSide, client.ForceOwnership, client.DryRunAll)
	if err != nil {
		return false, p.explainError(object, err)
	}
	if !equality.Semantic.DeepEqual(comparableContent(stored), comparableContent(applied)) {
		return false, runtree.UserErrorf("%s differs from the one in the cluster, which other runs may use: "+
			"add --apply to change that, or give this one another name", object)
	}
	return false, nil
}

// planWorkflow reports whether a Workflow should be created, and embeds it if need be. stored may be nil.
func (p *noApplyPlanner) planWorkflow(workflow manifest.Object, stored *unstructured.Unstructured) (create bool) {
	key := client.ObjectKeyFromObject(workflow)
	p.fileWorkflows[key] = workflow
	if stored == nil && !HasActiveTriggers(workflow) {
		return true
	}
	if stored == nil {
		p.embeddedWorkflows[key] = workflow
		p.addNote("Workflow %s is not stored, because its triggers would start runs. To store it, add --apply.",
			workflow.GetName())
		return false
	}
	fileSpec := SpecOf(workflow)
	storedSpec := SpecOf(manifest.Object{Unstructured: stored})
	if admission.IsSameWorkflow(storedSpec, fileSpec) {
		return false
	}
	p.addNote("Workflow %s differs from the one in the cluster, which stays as it is: only this run uses the file's. "+
		"To replace it, add --apply.", workflow.GetName())
	// If only the triggers differ, the stored Workflow gives the same run.
	storedSpec.Triggers, fileSpec.Triggers = nil, nil
	if !admission.IsSameWorkflow(storedSpec, fileSpec) {
		p.embeddedWorkflows[key] = workflow
	}
	return false
}

// embedDependentWorkflows embeds the new Workflows that use an embedded one, and returns the other objects. If such a
// Workflow were stored, the cluster would check and run it against the stored version of the Workflow that it uses,
// which may lack what it needs.
func (p *noApplyPlanner) embedDependentWorkflows(
	ctx context.Context, objects []manifest.Object,
) ([]manifest.Object, error) {
	var remaining []manifest.Object
	for _, object := range objects {
		dependencies, err := p.findEmbeddedDependencies(ctx, object.GetNamespace(), SpecOf(object), nil)
		if err != nil {
			return nil, p.explainError(object, err)
		}
		if len(dependencies) == 0 {
			remaining = append(remaining, object)
			continue
		}
		p.embeddedWorkflows[client.ObjectKeyFromObject(object)] = object
		p.addNote("Workflow %s is not stored, because it uses Workflow %s as only the files have it. "+
			"To store both, add --apply.", object.GetName(), dependencies[0].GetName())
	}
	return remaining, nil
}

// findEmbeddedDependencies returns the embedded Workflows that a spec uses, directly or not, sorted by name. The specs
// in ownDefinitions, which a run already has, take precedence over all others and are not returned.
func (p *noApplyPlanner) findEmbeddedDependencies(
	ctx context.Context, namespace string, spec *v1alpha1.WorkflowSpec, ownDefinitions map[string]v1alpha1.WorkflowSpec,
) ([]manifest.Object, error) {
	if len(p.embeddedWorkflows) == 0 {
		return nil, nil
	}
	gathered, _, err := compile.GatherDefinitions(ctx, spec, nil, p.workflowFinder(namespace).WithAll(ownDefinitions))
	if err != nil {
		return nil, err
	}
	var dependencies []manifest.Object
	for _, name := range slices.Sorted(maps.Keys(gathered.Used)) {
		workflow, isEmbedded := p.embeddedWorkflows[client.ObjectKey{Namespace: namespace, Name: name}]
		_, isOverridden := ownDefinitions[name]
		if isEmbedded && !isOverridden {
			dependencies = append(dependencies, workflow)
		}
	}
	return dependencies, nil
}

// runOrStageSpec decodes the fields with which a WorkflowRun or a Stage refers to Workflows.
type runOrStageSpec struct {
	v1alpha1.WorkflowRunSpec
	Uses *v1alpha1.TemplateRef `json:"uses"`
}

// asWorkflow returns the inline workflow, or else a workflow whose only stage makes the same reference.
func (s *runOrStageSpec) asWorkflow() *v1alpha1.WorkflowSpec {
	if s.Workflow != nil {
		return s.Workflow
	}
	uses := s.Uses
	if s.WorkflowRef != nil {
		uses = &v1alpha1.TemplateRef{Workflow: s.WorkflowRef.Name}
	}
	return &v1alpha1.WorkflowSpec{Stages: []v1alpha1.StageDefinition{{Work: v1alpha1.Work{Uses: uses}}}}
}

// addDefinitions copies the embedded Workflows that a run uses into its `spec.definitions`. A Stage has no such field.
func (p *noApplyPlanner) addDefinitions(ctx context.Context, run manifest.Object) error {
	spec, _ := manifest.DecodeSpec[runOrStageSpec](run) // Lint has checked the fields that are needed.
	dependencies, err := p.findEmbeddedDependencies(ctx, run.GetNamespace(), spec.asWorkflow(), spec.Definitions)
	if err != nil {
		return p.explainError(run, err)
	}
	for _, workflow := range dependencies {
		name := workflow.GetName()
		if run.Is(v1alpha1.KindStage) {
			return runtree.UserErrorf("%s uses Workflow %s, and a Stage can use only what the cluster has: "+
				"add --apply to store the file's version, or use it from a WorkflowRun", run, name)
		}
		definition, _, _ := unstructured.NestedMap(workflow.Object, "spec") // Lint has checked that it is a map.
		delete(definition, "triggers")
		if err := unstructured.SetNestedMap(run.Object, definition, "spec", "definitions", name); err != nil {
			return runtree.UserErrorf("%s: %w", run, err)
		}
	}
	return nil
}

// workflowFinder looks for a Workflow in the files, and then in the cluster.
func (p *noApplyPlanner) workflowFinder(namespace string) compile.WorkflowFinder {
	findInCluster := definitions.NewFinder(p.Client, namespace)
	return func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if workflow, found := p.fileWorkflows[client.ObjectKey{Namespace: namespace, Name: name}]; found {
			return SpecOf(workflow), nil
		}
		return findInCluster(ctx, name)
	}
}

func (p *noApplyPlanner) addNote(format string, args ...any) {
	p.notes = append(p.notes, fmt.Sprintf(format, args...))
}

// comparableContent returns an object without its status, and without the metadata that any write changes.
func comparableContent(object *unstructured.Unstructured) map[string]any {
	content := object.DeepCopy()
	content.SetManagedFields(nil)
	content.SetResourceVersion("")
	content.SetGeneration(0)
	content.SetAnnotations(annotationsWithoutLastApplied(content))
	delete(content.Object, "status")
	return content.Object
}
