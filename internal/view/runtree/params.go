package runtree

import (
	"maps"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/spec/compile"
)

// Params returns the values that the outermost run's params have. A run that has yet to read its definitions has
// only those that it was given.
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
	// The values that the status has no room for follow from what the run has frozen, as they do in the manager.
	supplied := compile.ResolveArguments(plan.Params, params, run.Status.Frozen.Lookups)
	bound, err := compile.BindParams(plan.Params, supplied, dag.RunVariablesOf(run), nil)
	if err != nil { // The run has ended with this error.
		return supplied
	}
	for name, typed := range bound {
		params[name] = typed.Value
	}
	return params
}
