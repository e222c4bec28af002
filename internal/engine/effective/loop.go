package effective

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/loop"
)

// Loop is what a loop's expressions evaluate to.
type Loop struct {
	loop.Policy
	List loop.List
}

// EvaluateLoop evaluates the items and the policy of a Stage that is a loop. It returns a state instead if the loop is
// not to run, because its `when` is false or an expression has failed.
func (r *Resolver) EvaluateLoop() (*Loop, *v1alpha1.State) {
	resolved, endState := r.ResolveLoop()
	if endState != nil {
		return nil, endState
	}
	layer := resolved.WorkloadLayer()
	list, err := loop.Evaluate(layer.Work, layer.Vars)
	if err != nil {
		return nil, ExpressionErrorState(err)
	}
	policy, err := resolved.LoopPolicy(list.Len)
	if err != nil {
		return nil, ExpressionErrorState(err)
	}
	return &Loop{Policy: policy, List: list}, nil
}
