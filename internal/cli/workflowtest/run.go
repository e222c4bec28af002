package workflowtest

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/workload/nested"
)

// run stands in for the WorkflowRun reconciler, for the outermost run or a nested one.
type run struct {
	*simulation
	object *v1alpha1.WorkflowRun
	// path is that of the stage or the item that started the run. It is empty for the outermost run.
	path  string
	input dag.Input
	// stages holds the stages that have started, by name.
	stages map[string]*stage
}

// startRun begins a run. If that is not possible, the run has ended in Error.
func (s *simulation) startRun(object *v1alpha1.WorkflowRun, runPath string) *run {
	r := &run{simulation: s, object: object, path: runPath, stages: map[string]*stage{}}
	r.input = dag.Input{
		Plan:       nested.Plan(s.program, object),
		Run:        dag.RunVariablesOf(s.root),
		Lookups:    s.lookups,
		ValueStore: s.store,
		Targets:    object.Spec.Targets,
		Stage:      r.findStageObject,
		StartedAt:  s.now,
	}
	if nesting := object.Spec.Nesting; nesting != nil {
		r.input.Inherited = nesting.InheritedSettings
	} else {
		r.input.Workflow = s.Name
		r.input.Inherited = v1alpha1.InheritedSettings{Root: object.Name, RootUID: object.UID}
	}
	if reason, err := r.begin(); err != nil {
		object.Status.State = v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: err.Error()}
	}
	return r
}

// begin binds the run's params and renders its settings. With an error, it returns the reason for the run's status.
func (r *run) begin() (reason string, err error) {
	in := &r.input
	if err := in.BindParams(r.object); err != nil {
		return v1alpha1.ReasonInvalidSpec, err
	}
	if err := in.ApplyPlanSettings(r.object.UID); err != nil {
		return v1alpha1.ReasonInvalidSpec, err
	}
	vars, err := in.Vars()
	if err != nil {
		return v1alpha1.ReasonExpression, err
	}
	timeout, err := vars.RenderTimeout(in.Plan.Timeout, 0)
	if err != nil {
		return v1alpha1.ReasonExpression, err
	}
	if timeout > 0 {
		in.Round.Deadline = &metav1.MicroTime{Time: r.now.Add(timeout)}
	}
	r.object.Status.StartedAt = &metav1.Time{Time: r.now}
	in.Inherited.Volumes, err = in.Volumes(r.object)
	return v1alpha1.ReasonExpression, err
}

func (r *run) findStageObject(name string) *v1alpha1.Stage {
	if started := r.stages[name]; started != nil {
		return started.object
	}
	return nil
}

// advance advances the run's stages, and then carries out what package dag decides.
func (r *run) advance() {
	status := &r.object.Status
	if status.Phase.Ended() {
		return
	}
	for _, node := range r.input.Plan.Stages {
		if started := r.stages[node.Name]; started != nil {
			started.advance()
		}
	}

	r.input.Now = r.now
	r.input.Controls = r.object.Spec.RunControls
	decision := dag.Decide(r.input)
	r.input.Round = decision.Round
	for _, update := range decision.ControlUpdates {
		update.Stage.Spec.RunControls = update.RunControls
	}
	for _, ready := range decision.Start {
		r.startStage(ready)
	}
	if deadline := decision.Round.Deadline; deadline != nil {
		r.wakeAt(deadline.Time)
	}
	status.State = decision.State
	if len(decision.Start)+len(decision.ControlUpdates) > 0 || status.Phase.Ended() {
		r.hasChanged = true
	}
	if status.Phase.Ended() {
		r.finish(decision)
	}
}

func (r *run) startStage(ready dag.ReadyStage) {
	name := names.Stage(r.object.Name, r.object.UID, ready.Name, 0)
	object := &v1alpha1.Stage{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: name, UID: types.UID(name)},
		Spec:       *ready.Spec.DeepCopy(),
	}
	r.stages[ready.Name] = &stage{run: r, object: object, node: ready.Node, path: path.Join(r.path, ready.Name)}
}

// finish stores the run's outputs, and records what has become of its stages.
func (r *run) finish(decision dag.Decision) {
	status := &r.object.Status
	status.Outputs, status.OutputRefs = outputs.SplitRefs(decision.Outputs)
	for _, summary := range decision.Stages {
		if r.stages[summary.Name] == nil {
			status := &v1alpha1.ExecutionStatus{Outcome: v1alpha1.Outcome{State: summary.State}}
			r.records[path.Join(r.path, summary.Name)] = &record{status: status}
		}
	}
}
