package runtree

import (
	"maps"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/spec/compile"
)

// Params returns the values of the outermost run's params, including defaults. For a run that has not frozen its
// definitions yet, it returns only the values that the run was given.
func Params(root *Node) v1alpha1.Values {
	run := root.Run
	params := v1alpha1.Values{}
	maps.Copy(params, backup.ReadStartedWith(run).Params)
	maps.Copy(params, run.Spec.Params)
	maps.Copy(params, run.Status.Params)
	plan := root.Plan()
	if plan == nil || run.Status.Frozen == nil || v1alpha1.IsRestored(run) {
		return params
	}
	// The status has no room for large values. Compute them from the frozen definitions, as the manager does.
	arguments := compile.ResolveArguments(plan.Params, params, run.Status.Frozen.Lookups)
	bound, err := compile.BindParams(plan.Params, arguments, dag.RunVariablesOf(run), nil)
	if err != nil {
		// The run has ended with the same error, so it need not be reported here.
		return arguments
	}
	for name, param := range bound {
		params[name] = param.Value
	}
	return params
}
