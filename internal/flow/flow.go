// Package flow decides the course of a run: which stages start, which are skipped or omitted, and
// how the run ends. It has no client and no clock, and the same facts always give the same decision.
package flow

import (
	"fmt"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/execution"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/outputs"
)

// Input is all that a decision depends on.
type Input struct {
	Plan   *compile.Plan
	Params map[string]v1alpha1.TypedValue
	Run    *v1alpha1.RunFacts
	// Stage returns the Stage that was made for a stage, or nil.
	Stage func(name string) *v1alpha1.Stage
	// Recorded is the run's last summary.
	Recorded []v1alpha1.StageSummary
}

// Decision is where a run stands, and what is to be done for it.
type Decision struct {
	// Start holds the Stages to make.
	Start []Start
	// Lost names the stages newly taken to have lost their Stage. The decision stands only if the
	// API server confirms that.
	Lost []string
	// Stages has the state of every stage, in the order declared.
	Stages []v1alpha1.StageSummary
	// State is the run's own.
	State v1alpha1.State
	// Outputs is set once the run has ended.
	Outputs v1alpha1.Values
}

// Start is a stage that is ready.
type Start struct {
	*compile.Node
	Spec v1alpha1.StageSpec
}

// result is what is known of one stage.
type result struct {
	v1alpha1.Outcome
	outputs v1alpha1.Values
}

type walk struct {
	Input
	Decision
	recorded map[string]v1alpha1.State
	results  []result
}

// Decide works out a run's state from its Stages. A stage that is skipped or omitted has no Stage:
// that follows anew each time from facts that no longer change.
func Decide(in Input) Decision {
	w := &walk{Input: in, recorded: map[string]v1alpha1.State{}, results: make([]result, len(in.Plan.Stages))}
	for _, summary := range in.Recorded {
		w.recorded[summary.Name] = summary.State
	}
	w.Stages = make([]v1alpha1.StageSummary, len(in.Plan.Stages))
	for _, node := range in.Plan.Order {
		w.results[node.Index] = w.resolve(node)
		w.Stages[node.Index] = v1alpha1.StageSummary{Name: node.Name, State: w.results[node.Index].State}
	}
	w.conclude()
	w.State.Message = names.Cut(w.State.Message, names.MaxMessage)
	return w.Decision
}

var pending = result{Outcome: v1alpha1.Outcome{State: v1alpha1.State{Phase: v1alpha1.PhasePending}}}

func (w *walk) resolve(node *compile.Node) result {
	if stage := w.Stage(node.Name); stage != nil {
		if stage.Status.Phase == "" {
			return pending
		}
		return result{Outcome: stage.Status.Outcome, outputs: stage.Status.Outputs}
	}
	var unmet *compile.Node
	for _, need := range node.Requires {
		if !w.results[need.Index].Phase.Ended() {
			return pending
		}
		if unmet == nil && !w.met(need) {
			unmet = need
		}
	}
	if unmet != nil && !node.Always {
		return w.without(node, v1alpha1.State{
			Phase: v1alpha1.PhaseOmitted, Reason: v1alpha1.ReasonNeedNotMet,
			Message: fmt.Sprintf("it needs %s, which is %s", unmet.Name, w.results[unmet.Index].Phase),
		})
	}
	return w.ready(node)
}

// met reports whether a stage that has ended lets those that need it start.
func (w *walk) met(node *compile.Node) bool {
	phase := w.results[node.Index].Phase
	return phase == v1alpha1.PhaseSucceeded || phase == v1alpha1.PhaseSkipped ||
		node.AllowFailure && (phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseError)
}

// ready resolves a stage whose needs are met, and that has no Stage.
func (w *walk) ready(node *compile.Node) result {
	scope := w.scope(node.Reads)
	if state := gate(node, &scope); state != nil {
		return w.without(node, *state)
	}
	switch recorded := w.recorded[node.Name]; {
	case recorded.Phase == v1alpha1.PhaseError && (recorded.Reason == v1alpha1.ReasonDeleted || recorded.Reason == v1alpha1.ReasonRefused):
		return w.without(node, recorded)
	case recorded.Phase != "" && recorded.Phase != v1alpha1.PhasePending:
		w.Lost = append(w.Lost, node.Name)
		return w.without(node, v1alpha1.State{
			Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonDeleted, Message: "its Stage was removed before the run had ended",
		})
	}
	spec := v1alpha1.StageSpec{Work: node.Work, ServiceAccountName: w.Run.ServiceAccountName, Scope: scope}
	spec.When = nil
	w.Start = append(w.Start, Start{Node: node, Spec: spec})
	return pending
}

// gate returns the state of a ready stage that is not to start, or nil.
func gate(node *compile.Node, scope *v1alpha1.Scope) *v1alpha1.State {
	if node.When != nil {
		vars, err := expr.NewVars(scope)
		if err != nil {
			return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonExpression, Message: err.Error()}
		}
		if state := execution.Gate(node.When, vars); state != nil {
			return state
		}
	}
	return oversized(scope)
}

// without is the result of a stage that has no Stage. Its outputs are their defaults.
func (w *walk) without(node *compile.Node, state v1alpha1.State) result {
	state.Message = names.Cut(state.Message, names.MaxMessage)
	ended := result{Outcome: v1alpha1.Outcome{State: state}}
	if len(node.Outputs) > 0 {
		if vars, err := expr.NewVars(new(w.scope(node.Reads))); err == nil {
			ended.outputs, _ = outputs.WithDefaults(nil, node.Outputs, vars) // a default that fails stays absent
		}
	}
	return ended
}
