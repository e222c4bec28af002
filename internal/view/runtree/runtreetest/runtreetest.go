// Package runtreetest builds runs, Stages and nested runs that refer to each other as the manager's would. The tests of
// the packages under internal/view use it.
package runtreetest

import (
	"cmp"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runtree"
)

// Namespace is the namespace of all the objects.
const Namespace = "ci"

// Builder collects objects for a fake cluster. Each object is described in YAML, without its name.
type Builder struct {
	t       *testing.T
	objects []client.Object
}

// New returns an empty Builder.
func New(t *testing.T) *Builder { return &Builder{t: t} }

// Add gives an object a name, a namespace and a UID, and adds it.
func (b *Builder) Add(name string, object client.Object) {
	object.SetNamespace(Namespace)
	object.SetName(name)
	object.SetUID(types.UID(name + "-uid"))
	b.objects = append(b.objects, object)
}

// Run adds an outermost run. If it has an inline workflow and a phase, it counts as having frozen that workflow.
func (b *Builder) Run(name, text string) *v1alpha1.WorkflowRun {
	run := kubetest.Decode[v1alpha1.WorkflowRun](b.t, text)
	if run.Spec.Workflow != nil && run.Status.Phase != "" {
		run.Status.Frozen = cmp.Or(run.Status.Frozen, &v1alpha1.FrozenDefinitions{})
	}
	b.Add(name, run)
	return run
}

// Stage adds the Stage of one of a run's stages, and lists it in the run's status. If its status has an attempt, that
// attempt has been launched.
func (b *Builder) Stage(run *v1alpha1.WorkflowRun, name, text string) *v1alpha1.Stage {
	stage := kubetest.Decode[v1alpha1.Stage](b.t, text)
	b.Add(names.Stage(run.Name, run.UID, name, run.Status.Round.Number), stage)
	stage.Labels = map[string]string{
		v1alpha1.LabelRun:   cmp.Or(run.Labels[v1alpha1.LabelRun], run.Name),
		v1alpha1.LabelStage: name,
	}
	if stage.Status.Attempt > 0 {
		launch := &stage.Status.Launch
		launch.Number = max(launch.Number, stage.Status.Attempt-1)
		launch.Name = names.Launch(stage.Name, stage.UID, launch.Number)
	}
	run.Status.Stages = append(run.Status.Stages, v1alpha1.StageSummary{Name: name, State: stage.Status.State})
	return stage
}

// NestedRun adds the run of a Stage that uses a template, and whose status has an attempt.
func (b *Builder) NestedRun(stage *v1alpha1.Stage, text string) *v1alpha1.WorkflowRun {
	run := kubetest.Decode[v1alpha1.WorkflowRun](b.t, text)
	b.Add(stage.Status.Launch.Name, run)
	root := stage.Labels[v1alpha1.LabelRun]
	run.Labels = map[string]string{v1alpha1.LabelRun: root}
	run.Spec.Nesting = &v1alpha1.NestedRunOrigin{
		InheritedSettings: v1alpha1.InheritedSettings{Root: root},
		Graph:             *stage.Spec.Uses,
	}
	return run
}

// Client returns a new fake client that holds copies of the objects.
func (b *Builder) Client() client.Client {
	copies := make([]client.Object, len(b.objects))
	for i, object := range b.objects {
		copies[i] = object.DeepCopyObject().(client.Object)
	}
	return kubetest.NewClient(copies...)
}

// Snapshot loads a run with its descendants.
func (b *Builder) Snapshot(run *v1alpha1.WorkflowRun) *runtree.Snapshot {
	b.t.Helper()
	snapshot, err := runtree.LoadFromCluster(b.t.Context(), b.Client(), run)
	if err != nil {
		b.t.Fatal(err)
	}
	return snapshot
}

// Node returns the one node of a run that has a path.
func (b *Builder) Node(run *v1alpha1.WorkflowRun, path string) *runtree.Node {
	b.t.Helper()
	for node := range b.Snapshot(run).Root().All() {
		if node.Path == path {
			return node
		}
	}
	b.t.Fatalf("run %s has no node %q", run.Name, path)
	return nil
}
