package nested

import (
	"encoding/json"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
)

// Build returns the WorkflowRun of a launch, with its params rendered.
func Build(launch attempt.Launch) (*v1alpha1.WorkflowRun, error) {
	params, err := renderParams(launch)
	if err != nil {
		return nil, err
	}
	origin := &launch.Spec.Origin
	nesting := &v1alpha1.NestedRunOrigin{InheritedSettings: origin.InheritedSettings, Previous: launch.PreviousRun}
	nesting.Depth = origin.Depth + 1
	nesting.Held = launch.HeldPermits
	nesting.Images = launch.ImageDigests
	spec := v1alpha1.WorkflowRunSpec{
		Params:             params,
		ServiceAccountName: launch.Spec.ServiceAccountName,
		Priority:           origin.Priority,
		Nesting:            nesting,
	}
	if origin.Graph != nil {
		nesting.Graph = *origin.Graph
	} else {
		// A Stage that is not part of a run has no frozen definitions. Its run names the Workflow and freezes it, as
		// an outermost run does.
		spec.WorkflowRef = &v1alpha1.WorkflowRef{Name: launch.Work.Uses.Workflow}
		nesting.Graph.Template = launch.Work.Uses.Template
	}
	run := &v1alpha1.WorkflowRun{ObjectMeta: launch.ObjectMeta(), Spec: *spec.DeepCopy()}

	overrides, err := renderOverrides(launch)
	if err != nil {
		return nil, err
	}
	if overrides != (compile.Overrides{}) {
		encoded, _ := json.Marshal(overrides) // Numbers, booleans and strings always encode.
		run.Annotations[overridesAnnotation] = string(encoded)
	}
	return run, nil
}

// renderParams renders the stage's `with`. Large values are saved in the gateway and replaced with references, so that
// the run's spec stays small.
func renderParams(launch attempt.Launch) (v1alpha1.Values, error) {
	params, err := effective.RenderArguments(launch.Work.With, launch.Vars)
	if err != nil {
		return nil, err
	}
	scope := v1alpha1.ExpressionScope{Params: map[string]v1alpha1.TypedValue{}}
	for name, value := range params {
		scope.Params[name] = v1alpha1.TypedValue{Value: value}
	}
	scope, err = launch.Vars.ShrinkScope(scope)
	if err != nil {
		return nil, err
	}
	for name, param := range scope.Params {
		params[name] = param.Value
	}
	return params, nil
}
