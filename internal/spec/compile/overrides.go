package compile

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"windlass.dev/windlass/api/v1alpha1"
)

// Overrides holds the rendered policy of a stage that starts a nested run. It takes precedence over the policy of the
// nested plan. Locks are not overridden: the stage takes its own, and the nested run takes the plan's.
type Overrides struct {
	Parallelism int32             `json:"parallelism,omitempty"`
	FailFast    *bool             `json:"failFast,omitempty"`
	Timeout     v1alpha1.Duration `json:"timeout,omitempty"`
	// Retry is true if the calling stage has a `retry`, so that the nested run must not retry as well.
	Retry bool `json:"retry,omitempty"`
}

// WithOverrides returns a copy of the plan with its caller's policy in place of its own.
func (p *Plan) WithOverrides(caller Overrides) *Plan {
	plan := *p
	if p.IsSingleStage {
		node := *p.Stages[0]
		caller.applyToStage(&node)
		plan.setOnlyStage(&node)
		plan.SortedStages = []*Node{&node}
		return &plan
	}
	if caller.Parallelism > 0 {
		plan.Parallelism = new(intstr.FromInt32(caller.Parallelism))
	}
	if caller.FailFast != nil {
		plan.FailFast = *caller.FailFast
	}
	if caller.Timeout != "" { // The calling stage enforces its timeout itself.
		plan.Timeout = ""
	}
	return &plan
}

// applyToStage sets the policy of a template's only stage. That in turn overrides the templates which the stage uses.
func (o Overrides) applyToStage(node *Node) {
	if o.Parallelism > 0 {
		node.Parallelism = new(intstr.FromInt32(o.Parallelism))
	}
	if o.FailFast != nil {
		node.FailFast = o.FailFast
	}
	if node.HasLoop { // A loop's timeout and retry apply to each item, and the caller's apply to the loop as a whole.
		return
	}
	if o.Timeout != "" {
		node.Timeout = o.Timeout
	}
	if o.Retry {
		node.Retry = &v1alpha1.RetryPolicy{Limit: new(intstr.FromInt32(0))}
	}
}
