package effective

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/loop"
)

// Layer is a stage, a template or a block of defaults, with the values that its expressions read.
type Layer struct {
	*v1alpha1.Work
	// Vars lacks `attempt`, `attempts` and `last`. Add them with WithAttempts.
	Vars expr.Vars
}

// PodLayer is a `pod` block, with the values that its expressions read.
type PodLayer struct {
	*v1alpha1.PodSettings
	Vars expr.Vars
	// IsDefaults is true for a workflow's `defaults.pod`. It comes before the other layers, and even the stage's own
	// container overrides it.
	IsDefaults bool
}

// Resolved is the layers of a Stage, with each template's params bound for one attempt of one item.
type Resolved struct {
	// Layers holds the stage, and then each template that it uses. The last one has the workload.
	Layers []Layer
	// Defaults holds the run's defaults. It is empty unless they apply to the workload's kind.
	Defaults []Layer
	// Scope holds the values of the last layer, in the form in which they are stored.
	Scope v1alpha1.ExpressionScope
}

// WorkloadLayer returns the layer that has the workload and the outputs.
func (r Resolved) WorkloadLayer() Layer { return r.Layers[len(r.Layers)-1] }

// LayerThatSets returns the layer whose value of a field applies, given a function that reports whether that field is
// set. A stage overrides its template, and a template overrides the defaults. If no layer sets the field, it returns
// an empty layer.
func (r Resolved) LayerThatSets(isSet func(*v1alpha1.Work) bool) Layer {
	for _, layers := range [][]Layer{r.Layers, r.Defaults} {
		for _, layer := range layers {
			if isSet(layer.Work) {
				return layer
			}
		}
	}
	return Layer{Work: &v1alpha1.Work{}, Vars: expr.Vars{}}
}

// PodLayers returns the `pod` blocks in the order in which to apply them, so that each overrides those before it.
func (r Resolved) PodLayers(history v1alpha1.AttemptHistory) []PodLayer {
	var podLayers []PodLayer
	for i, layer := range slices.Backward(slices.Concat(r.Layers, r.Defaults)) {
		if layer.Pod != nil {
			podLayers = append(podLayers, PodLayer{
				PodSettings: layer.Pod,
				Vars:        layer.Vars.WithAttempts(history),
				IsDefaults:  i >= len(r.Layers),
			})
		}
	}
	return podLayers
}

// LoopPolicy renders `parallelism`, `maxFailures` and `failFast` for a loop with a number of items. Call it on the
// result of Resolver.ResolveLoop.
func (r Resolved) LoopPolicy(items int32) (policy loop.Policy, err error) {
	layer := r.LayerThatSets(func(work *v1alpha1.Work) bool { return work.FailFast != nil })
	policy.FailFast = ptr.Deref(layer.FailFast, false)

	layer = r.LayerThatSets(func(work *v1alpha1.Work) bool { return work.Parallelism != nil })
	policy.Parallelism, err = layer.Vars.RenderCount(layer.Parallelism, 1, 0)
	if err != nil {
		return policy, fmt.Errorf("parallelism: %w", err)
	}

	layer = r.LayerThatSets(func(work *v1alpha1.Work) bool { return work.MaxFailures != nil })
	if layer.MaxFailures == nil {
		return policy, nil
	}
	text, err := layer.Vars.Render(layer.MaxFailures.String())
	if err == nil {
		policy.MaxFailures, err = loop.ParseMaxFailures(text, items)
	}
	if err != nil {
		return policy, fmt.Errorf("maxFailures: %w", err)
	}
	return policy, nil
}
