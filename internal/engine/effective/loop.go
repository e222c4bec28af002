package effective

import (
	"fmt"

	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/loop"
)

// LoopPolicy renders the policy of the job that Source.Loop returns.
func (j Resolved) LoopPolicy() (policy loop.Policy, err error) {
	policy.FailFast = ptr.Deref(j.LayerThatSets(setsFailFast).FailFast, false)
	layer := j.LayerThatSets(func(work *v1alpha1.Work) bool { return work.Parallelism != nil })
	if policy.Parallelism, err = layer.Vars.RenderCount(layer.Parallelism, 1, 0); err != nil {
		return policy, fmt.Errorf("parallelism: %w", err)
	}
	layer = j.LayerThatSets(func(work *v1alpha1.Work) bool { return work.MaxFailures != nil })
	if policy.MaxFailures, err = layer.Vars.RenderCount(layer.MaxFailures, 0, 0); err != nil {
		return policy, fmt.Errorf("maxFailures: %w", err)
	}
	return policy, nil
}

func setsFailFast(work *v1alpha1.Work) bool { return work.FailFast != nil }
