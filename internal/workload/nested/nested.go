// Package nested is the workload of a stage that uses a graph. It decides what run a launch is, and
// what became of it.
package nested

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/workload"
)

// MaxDepth is how deep runs may be nested.
const MaxDepth = 100

// Executor runs a graph as a WorkflowRun of its own.
type Executor struct{ workload.Clients }

// Start implements workload.Executor.
func (w Executor) Start(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	if launch.Spec.Origin.Depth >= MaxDepth {
		return attempt.EndedInError(v1alpha1.ReasonTooDeep,
			"the recursion is over the limit of 100 levels of nesting depth: give it a `when` that ends it sooner"), nil
	}
	run, err := Build(launch)
	if err != nil {
		return attempt.EndedInError(v1alpha1.ReasonExpression, err.Error()), nil
	}
	made, refusal, err := w.CreateChild(ctx, launch, run, &v1alpha1.WorkflowRun{})
	if made == nil {
		return refusal, err
	}
	return ObserveRun(made.(*v1alpha1.WorkflowRun), launch), nil
}

// Observe implements workload.Executor. It also passes the Stage's `suspend` on.
func (w Executor) Observe(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	var run v1alpha1.WorkflowRun
	found, err := w.FindChild(ctx, launch, &run)
	switch {
	case err != nil || !found && launch.Status.Name == "":
		return attempt.Observation{}, err
	case !found:
		return deleted(launch.Status.Name), nil
	case !run.Status.Phase.Ended():
		err = workload.PropagateRunControls(ctx, w.Client, &run, run.Spec.RunControls, v1alpha1.RunControls{Suspend: launch.Stage.Spec.Suspend})
	}
	return ObserveRun(&run, launch), err
}

// Stop implements workload.Executor. The run's `finally` still runs, unless the Stage is terminated.
func (w Executor) Stop(ctx context.Context, launch attempt.Launch) error {
	var run v1alpha1.WorkflowRun
	if found, err := w.FindChild(ctx, launch, &run); !found {
		return err
	}
	orders := launch.Stage.Spec.RunControls
	orders.Cancel = max(orders.Cancel, v1alpha1.CancelStop)
	return workload.PropagateRunControls(ctx, w.Client, &run, run.Spec.RunControls, orders)
}

// Terminate terminates a run, unless it is over.
func Terminate(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) error {
	if run.Status.Phase.Ended() || run.DeletionTimestamp != nil {
		return nil
	}
	return workload.PropagateRunControls(ctx, writer, run, run.Spec.RunControls, v1alpha1.RunControls{Cancel: v1alpha1.CancelTerminate})
}

// Build returns the run of a launch, with its params rendered.
func Build(launch attempt.Launch) (*v1alpha1.WorkflowRun, error) {
	params, err := effective.RenderArguments(launch.Work.With, launch.Vars)
	if err != nil {
		return nil, err
	}
	if params, err = shelve(params, launch.Vars); err != nil {
		return nil, err
	}
	origin := &launch.Spec.Origin
	nesting := &v1alpha1.NestedRunOrigin{InheritedSettings: origin.InheritedSettings, Previous: launch.PreviousRun}
	nesting.Depth, nesting.Held = origin.Depth+1, launch.HeldPermits
	nesting.Images = launch.ImageDigests
	spec := v1alpha1.WorkflowRunSpec{Params: params, ServiceAccountName: launch.Spec.ServiceAccountName, Priority: origin.Priority, Nesting: nesting}
	if origin.Graph != nil {
		nesting.Graph = *origin.Graph
	} else { // a Stage that stands alone has no frozen definitions, so its run is an outermost one
		spec.WorkflowRef, nesting.Graph.Template = &v1alpha1.WorkflowRef{Name: launch.Work.Uses.Workflow}, launch.Work.Uses.Template
	}
	run := &v1alpha1.WorkflowRun{ObjectMeta: launch.ObjectMeta(), Spec: *spec.DeepCopy()}
	overrides, err := renderOverrides(launch)
	if err != nil {
		return nil, err
	}
	if overrides != (compile.Overrides{}) {
		data, _ := json.Marshal(overrides) // numbers, booleans and text always encode
		run.Annotations[overridesKey] = string(data)
	}
	return run, nil
}

// shelve keeps large params out of a run's spec.
func shelve(params v1alpha1.Values, vars expr.Vars) (v1alpha1.Values, error) {
	scope := v1alpha1.ExpressionScope{Params: map[string]v1alpha1.TypedValue{}}
	for name, value := range params {
		scope.Params[name] = v1alpha1.TypedValue{Value: value}
	}
	scope, err := vars.ShrinkScope(scope)
	for name, typed := range scope.Params {
		params[name] = typed.Value
	}
	return params, err
}

// overridesKey names the annotation in which a run has the policy of the stage that made it.
const overridesKey = "windlass.dev/overrides"

// Plan returns the graph that a run follows, or nil. A nested run's is under its caller's policy.
func Plan(program *compile.Program, run *v1alpha1.WorkflowRun) *compile.Plan {
	if run.Spec.Nesting == nil {
		return program.Plan(v1alpha1.TemplateRef{})
	}
	var overrides compile.Overrides
	plan := program.Plan(run.Spec.Nesting.Graph)
	if plan == nil || json.Unmarshal([]byte(run.Annotations[overridesKey]), &overrides) != nil {
		return plan
	}
	return plan.WithOverrides(overrides)
}

// ObserveRun says where a launch stands, given its run.
func ObserveRun(run *v1alpha1.WorkflowRun, launch attempt.Launch) attempt.Observation {
	state := run.Status.State
	switch stop := launch.Status.Stop; {
	case state.Phase.Ended():
		if stop != nil && state.Phase == v1alpha1.PhaseCancelled {
			state = stop.State
		}
		seen := attempt.Observation{Progress: attempt.Ended, Name: run.Name, Outcome: v1alpha1.Outcome{State: state}, Outputs: outputs.OfRun(&run.Status)}
		if began := run.Status.Round.BeganAt; began != nil {
			seen.WorkStartedAt = began.Time
		}
		return seen
	case run.DeletionTimestamp != nil:
		return deleted(run.Name)
	}
	seen := attempt.Observation{Progress: attempt.Running, Name: run.Name, Wait: attempt.Wait{Reason: state.Reason, Message: state.Message}}
	seen.Queued = !slices.ContainsFunc(run.Status.Stages, func(stage v1alpha1.StageSummary) bool {
		return stage.Phase == v1alpha1.PhaseRunning || stage.Phase == v1alpha1.PhaseWaiting
	})
	if run.Status.StartedAt != nil { // its wait for its own locks does not count against the timeout
		seen.TimeoutStart = launch.Now
	}
	return seen
}

func deleted(name string) attempt.Observation {
	return attempt.EndedInError(v1alpha1.ReasonDeleted, fmt.Sprintf("its run %s was deleted", name))
}
