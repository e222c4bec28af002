package nested

import (
	"errors"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
)

// renderOverrides returns the policy that a launch lays over the plan which it runs nested. Down to a
// loop's own layer, `parallelism` and `failFast` are for that loop.
func renderOverrides(launch attempt.Launch) (compile.Overrides, error) {
	all := effective.WorkLayers(launch.Spec)
	overrides := compile.Overrides{Retry: slices.ContainsFunc(all, func(work *v1alpha1.Work) bool { return work.Retry != nil })}
	if launch.Timeout > 0 {
		overrides.Timeout = v1alpha1.Duration(launch.Timeout.String())
	}
	below := slices.IndexFunc(all, (*v1alpha1.Work).IsLoop) + 1
	if !slices.ContainsFunc(all[below:], func(work *v1alpha1.Work) bool { return work.Parallelism != nil || work.FailFast != nil }) {
		return overrides, nil
	}
	job, err := resolve(launch)
	if err != nil {
		return overrides, err
	}
	job.Layers = job.Layers[below:]
	policy, err := job.LoopPolicy()
	overrides.Parallelism, overrides.FailFast = policy.Parallelism, job.LayerThatSets(func(work *v1alpha1.Work) bool { return work.FailFast != nil }).FailFast
	return overrides, err
}

// resolve returns the job of a launch, which carries only its last layer.
func resolve(launch attempt.Launch) (effective.Resolved, error) {
	source, err := effective.NewResolver(launch.Spec)
	if err != nil {
		return effective.Resolved{}, err
	}
	source = source.WithValueStore(launch.Vars.ValueStore())
	var item *effective.Item
	if launch.Index != nil {
		item = &effective.Item{Index: *launch.Index, Value: launch.Item}
	}
	job, halt := source.Resolve(item, launch.History)
	if halt != nil {
		return effective.Resolved{}, errors.New(halt.Message)
	}
	return job, nil
}
