package nested

import (
	"encoding/json"
	"errors"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
)

// overridesAnnotation holds, on a nested run, the policy of the calling stage that overrides the template's own.
// For example, the stage's `parallelism: 2` wins over the template's `parallelism: 5`.
const overridesAnnotation = "windlass.dev/overrides"

// Plan returns the graph that a run follows, or nil if the program does not have it.
// For a nested run, the graph has the overrides of the calling stage applied.
func Plan(program *compile.Program, run *v1alpha1.WorkflowRun) *compile.Plan {
	if run.Spec.Nesting == nil {
		return program.Plan(v1alpha1.TemplateRef{})
	}
	plan := program.Plan(run.Spec.Nesting.Graph)
	if plan == nil {
		return nil
	}
	var overrides compile.Overrides
	if err := json.Unmarshal([]byte(run.Annotations[overridesAnnotation]), &overrides); err != nil {
		return plan // Most runs do not have the annotation.
	}
	return plan.WithOverrides(overrides)
}

// renderOverrides returns the policy of a launch's stage that overrides that of the graph which it runs.
func renderOverrides(launch attempt.Launch) (compile.Overrides, error) {
	works := effective.WorkLayers(launch.Spec)
	setsRetry := func(work *v1alpha1.Work) bool { return work.Retry != nil }
	overrides := compile.Overrides{Retry: slices.ContainsFunc(works, setsRetry)}
	if launch.Timeout > 0 {
		overrides.Timeout = v1alpha1.Duration(launch.Timeout.String())
	}

	// On a loop and on the layers outside it, `parallelism` and `failFast` are for the loop's items. Only those of the
	// layers inside the loop are for the graph. Without a loop, every layer counts as inside.
	firstInside := slices.IndexFunc(works, (*v1alpha1.Work).IsLoop) + 1
	setsFailFast := func(work *v1alpha1.Work) bool { return work.FailFast != nil }
	setsGraphPolicy := func(work *v1alpha1.Work) bool { return work.Parallelism != nil || setsFailFast(work) }
	if !slices.ContainsFunc(works[firstInside:], setsGraphPolicy) {
		return overrides, nil
	}
	resolved, err := resolveLayers(launch)
	if err != nil {
		return overrides, err
	}
	resolved.Layers = resolved.Layers[firstInside:]
	policy, err := resolved.LoopPolicy(0) // A graph has no items.
	overrides.Parallelism = policy.Parallelism
	overrides.FailFast = resolved.LayerThatSets(setsFailFast).FailFast
	return overrides, err
}

// resolveLayers resolves all the layers of a launch again, because a Launch carries only the innermost one.
func resolveLayers(launch attempt.Launch) (effective.Resolved, error) {
	resolver, err := effective.NewResolver(launch.Spec)
	if err != nil {
		return effective.Resolved{}, err
	}
	var item *effective.Item
	if launch.Index != nil {
		item = &effective.Item{Index: *launch.Index, Value: launch.Item}
	}
	resolved, endState := resolver.WithValueStore(launch.Vars.ValueStore()).Resolve(item, launch.History)
	if endState != nil {
		return effective.Resolved{}, errors.New(endState.Message)
	}
	return resolved, nil
}
