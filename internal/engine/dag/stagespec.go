package dag

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/kinds"
)

// stageSpec returns the spec of the Stage for a stage. The spec shares memory with the plan.
func (w *walk) stageSpec(node *compile.Node, scope v1alpha1.ExpressionScope) (v1alpha1.StageSpec, error) {
	defaults, err := node.StageDefaults(w.in.Inherited.Defaults, w.in.libraryInput())
	if err != nil {
		return v1alpha1.StageSpec{}, err
	}

	origin := node.Origin
	origin.InheritedSettings = w.in.Inherited
	origin.Defaults = defaults
	origin.Previous = w.Round.Resumed[node.Name]
	origin.Calls = slices.Clone(origin.Calls)
	for i := range origin.Calls {
		origin.Calls[i].Given = compile.ResolveArguments(origin.Calls[i].Params, nil, w.in.Lookups)
	}

	// The Stage stays small by leaving out the settings that its kind of work cannot use.
	work := node.InnermostWork()
	if !kinds.Of(work).UsesParallelism && work.Uses == nil {
		origin.Defaults = nil
		origin.Slots = nil
		origin.Volumes = nil
	} else if kinds.IsCall(work) {
		origin.Volumes = nil
	}

	// The scope has only what the stage's own expressions read. Templates and defaults can read any part of `run`,
	// and the cache key of a nested graph includes what its stages read of it.
	isCachedGraph := node.Cache != nil && origin.Graph != nil
	if len(origin.Calls) > 0 || len(origin.Defaults) > 0 || isCachedGraph {
		scope.Run = w.runVariables(node.IsFinally)
	}
	return v1alpha1.StageSpec{
		Work:               node.Work,
		ServiceAccountName: w.in.Run.ServiceAccountName,
		Scope:              scope,
		Origin:             origin,
	}, nil
}

// PreviewStageSpec returns the spec that the Stage for a stage would have, before the run has begun. Its scope has
// `params` and `run`, but nothing about other stages. The spec shares memory with the plan.
func (in *Input) PreviewStageSpec(node *compile.Node) (*v1alpha1.StageSpec, error) {
	w := &walk{in: *in}
	spec, err := w.stageSpec(node, v1alpha1.ExpressionScope{Params: in.Params, Run: in.Run})
	return &spec, err
}
