package submit

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/engine/admission"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/view/runtree"
)

// trial is a submission that changes no existing object and switches on no trigger.
type trial struct {
	Submitter
	// inFiles holds the files' Workflows, and carried those of them that the runs must bring along.
	inFiles, carried map[client.ObjectKey]manifest.Object
	notes            []string
}

// try returns the objects that are to be created. Each run gets the specs of the Workflows that it needs and that are
// not created. Nothing has been written when it returns.
func (s Submitter) try(ctx context.Context, objects []manifest.Object) (fresh []manifest.Object, err error) {
	t := &trial{
		Submitter: s,
		inFiles:   map[client.ObjectKey]manifest.Object{},
		carried:   map[client.ObjectKey]manifest.Object{},
	}
	for _, object := range objects {
		create, err := t.consider(ctx, object)
		if err != nil {
			return nil, err
		}
		if create {
			fresh = append(fresh, object)
		}
	}
	fresh, err = t.carryCallers(ctx, fresh)
	if err != nil {
		return nil, err
	}
	for _, object := range fresh {
		if !object.IsRunOrStage() {
			continue
		}
		if err := t.equip(ctx, object); err != nil {
			return nil, err
		}
	}
	for _, note := range t.notes {
		s.Note(note)
	}
	return fresh, nil
}

// consider reports whether an object is to be created.
func (t *trial) consider(ctx context.Context, object manifest.Object) (bool, error) {
	if runsOnce(object) {
		return true, nil
	}
	stored, err := t.stored(ctx, object)
	switch {
	case err != nil:
		return false, t.explain(object, err)
	case object.Is(v1alpha1.KindWorkflow):
		return t.considerWorkflow(object, stored), nil
	case stored == nil:
		return true, nil
	}
	applied := object.DeepCopy()
	err = t.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied),
		serverSide, client.ForceOwnership, client.DryRunAll)
	if err != nil {
		return false, t.explain(object, err)
	}
	if !equality.Semantic.DeepEqual(content(stored), content(applied)) {
		return false, runtree.UserErrorf("%s differs from the one in the cluster, which other runs may use: "+
			"add --apply to change that, or give this one another name", object)
	}
	return false, nil
}

func (t *trial) considerWorkflow(workflow manifest.Object, stored *unstructured.Unstructured) (create bool) {
	key, spec := client.ObjectKeyFromObject(workflow), SpecOf(workflow)
	t.inFiles[key] = workflow
	if stored == nil && !HasActiveTriggers(workflow) {
		return true
	}
	if stored == nil {
		t.carried[key] = workflow
		t.notef("Workflow %s is not stored, because its triggers would start runs. To store it, add --apply.",
			workflow.GetName())
		return false
	}
	live := SpecOf(manifest.Object{Unstructured: stored})
	if admission.IsSameWorkflow(live, spec) {
		return false
	}
	t.notef("Workflow %s differs from the one in the cluster, which stays as it is: only this run uses the file's. "+
		"To replace it, add --apply.", workflow.GetName())
	live.Triggers, spec.Triggers = nil, nil
	if !admission.IsSameWorkflow(live, spec) {
		t.carried[key] = workflow
	}
	return false
}

// carryCallers returns the objects without the new Workflows that use a carried one, and has those carried too.
// The cluster would check and run them against its own version, which may lack what they use.
func (t *trial) carryCallers(ctx context.Context, objects []manifest.Object) (rest []manifest.Object, err error) {
	for _, object := range objects {
		used, err := t.carriedInUse(ctx, object.GetNamespace(), SpecOf(object), nil)
		if err != nil {
			return nil, t.explain(object, err)
		}
		if len(used) == 0 {
			rest = append(rest, object)
			continue
		}
		t.carried[client.ObjectKeyFromObject(object)] = object
		t.notef("Workflow %s is not stored, because it uses Workflow %s as only the files have it. "+
			"To store both, add --apply.", object.GetName(), used[0].GetName())
	}
	return rest, nil
}

// carriedInUse returns the carried Workflows that a spec uses, directly or not, in the order of their names.
// The specs in own take the place of any others, and are not returned.
func (t *trial) carriedInUse(
	ctx context.Context, namespace string, spec *v1alpha1.WorkflowSpec, own map[string]v1alpha1.WorkflowSpec,
) (used []manifest.Object, err error) {
	if len(t.carried) == 0 {
		return nil, nil
	}
	definitions, _, err := compile.GatherDefinitions(ctx, spec, nil, t.finder(namespace).WithAll(own))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(definitions.Used)) {
		workflow, carried := t.carried[client.ObjectKey{Namespace: namespace, Name: name}]
		if _, replaced := own[name]; carried && !replaced {
			used = append(used, workflow)
		}
	}
	return used, nil
}

func (t *trial) notef(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// equip puts into a run's `spec.definitions` the carried Workflows that it uses, directly or not.
func (t *trial) equip(ctx context.Context, run manifest.Object) error {
	var spec struct {
		v1alpha1.WorkflowRunSpec
		Uses *v1alpha1.TemplateRef `json:"uses"`
	}
	raw, _ := json.Marshal(run.Object["spec"]) // It was read from JSON.
	_ = json.Unmarshal(raw, &spec)             // Lint has done the same.
	entry := spec.Workflow
	if spec.WorkflowRef != nil {
		spec.Uses = &v1alpha1.TemplateRef{Workflow: spec.WorkflowRef.Name}
	}
	if entry == nil {
		entry = &v1alpha1.WorkflowSpec{Stages: []v1alpha1.StageDefinition{{Work: v1alpha1.Work{Uses: spec.Uses}}}}
	}
	used, err := t.carriedInUse(ctx, run.GetNamespace(), entry, spec.Definitions)
	if err != nil {
		return t.explain(run, err)
	}
	for _, workflow := range used {
		name := workflow.GetName()
		if run.Is(v1alpha1.KindStage) {
			return runtree.UserErrorf("%s uses Workflow %s, and a Stage can use only what the cluster has: "+
				"add --apply to store the file's version, or use it from a WorkflowRun", run, name)
		}
		definition, _, _ := unstructured.NestedMap(workflow.Object, "spec") // Lint has found it to be a map.
		delete(definition, "triggers")
		if err := unstructured.SetNestedMap(run.Object, definition, "spec", "definitions", name); err != nil {
			return runtree.UserErrorf("%s: %w", run, err)
		}
	}
	return nil
}

// finder looks for a Workflow in the files, and then in the cluster.
func (t *trial) finder(namespace string) compile.WorkflowFinder {
	return func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if workflow, found := t.inFiles[client.ObjectKey{Namespace: namespace, Name: name}]; found {
			return SpecOf(workflow), nil
		}
		return definitions.NewFinder(t.Client, namespace)(ctx, name)
	}
}

// stored returns the object that the cluster has under an object's name, or nil.
func (s Submitter) stored(ctx context.Context, object manifest.Object) (*unstructured.Unstructured, error) {
	if object.GetName() == "" {
		return nil, nil
	}
	stored := &unstructured.Unstructured{}
	stored.SetGroupVersionKind(object.GroupVersionKind())
	err := s.Client.Get(ctx, client.ObjectKeyFromObject(object), stored)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return stored, err
}

// content returns an object without its status, and without the record of who wrote it and when.
func content(object *unstructured.Unstructured) map[string]any {
	bare := object.DeepCopy()
	bare.SetManagedFields(nil)
	bare.SetResourceVersion("")
	bare.SetGeneration(0)
	bare.SetAnnotations(withoutLastApplied(bare))
	delete(bare.Object, "status")
	return bare.Object
}

// HasActiveTriggers reports whether an object is a Workflow that starts runs by itself once it is stored.
func HasActiveTriggers(object manifest.Object) bool {
	return slices.ContainsFunc(SpecOf(object).Triggers, func(trigger v1alpha1.Trigger) bool { return !trigger.Suspend })
}
