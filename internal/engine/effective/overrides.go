package effective

import (
	"errors"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/workload"
)

// Overrides returns the policy that a launch lays over the plan which it runs nested. Down to a
// loop's own layer, `parallelism` and `failFast` are for that loop.
func Overrides(launch workload.Launch) (compile.Overrides, error) {
	all := Works(launch.Spec)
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
	overrides.Parallelism, overrides.FailFast = policy.Parallelism, job.Policy(func(work *v1alpha1.Work) bool { return work.FailFast != nil }).FailFast
	return overrides, err
}

// resolve returns the job of a launch, which carries only its last layer.
func resolve(launch workload.Launch) (Job, error) {
	source, err := New(launch.Spec)
	if err != nil {
		return Job{}, err
	}
	source = source.On(launch.Vars.Shelf())
	var item *Item
	if launch.Index != nil {
		item = &Item{Index: *launch.Index, Value: launch.Item}
	}
	job, halt := source.Resolve(item, launch.History)
	if halt != nil {
		return Job{}, errors.New(halt.Message)
	}
	return job, nil
}
