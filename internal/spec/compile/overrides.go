package compile

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
)

// Overrides is the policy of a stage, rendered, as far as it wins over that of the plan which it
// runs nested. Locks are not among them: the stage takes its own, and the plan those that it needs.
type Overrides struct {
	Parallelism int32             `json:"parallelism,omitempty"`
	FailFast    *bool             `json:"failFast,omitempty"`
	Timeout     v1alpha1.Duration `json:"timeout,omitempty"`
	// Retry is true if the stage makes the further attempts.
	Retry bool `json:"retry,omitempty"`
}

// WithOverrides returns the plan with its caller's policy in the place of its own.
func (p *Plan) WithOverrides(caller Overrides) *Plan {
	plan := *p
	if p.IsSingleStage {
		node := *p.Stages[0]
		caller.applyToStage(&node)
		plan.Stages, plan.SortedStages, plan.byName = []*Node{&node}, []*Node{&node}, map[string]*Node{node.Name: &node}
		return &plan
	}
	if caller.Parallelism > 0 {
		plan.Parallelism = new(intstr.FromInt32(caller.Parallelism))
	}
	if caller.FailFast != nil {
		plan.FailFast = *caller.FailFast
	}
	if caller.Timeout != "" { // the stage keeps the time
		plan.Timeout = ""
	}
	return &plan
}

// applyToStage sets the policy of a template's only stage, which wins in turn over the templates below it.
func (o Overrides) applyToStage(node *Node) {
	if o.Parallelism > 0 {
		node.Parallelism = new(intstr.FromInt32(o.Parallelism))
	}
	if o.FailFast != nil {
		node.FailFast = o.FailFast
	}
	if node.HasLoop { // its timeout and retry are for each item, and the caller's for them all
		return
	}
	if o.Timeout != "" {
		node.Timeout = o.Timeout
	}
	if o.Retry {
		node.Retry = &v1alpha1.RetryPolicy{Limit: new(intstr.FromInt32(0))}
	}
}
