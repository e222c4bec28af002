package dag

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
)

var (
	succeeded = v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}
	// Suspended is the wait of a run that may start nothing.
	Suspended = v1alpha1.State{Phase: v1alpha1.PhaseRunning, Reason: v1alpha1.ReasonSuspended, Message: "suspended; set spec.suspend to false to go on"}
)

// conclude sets the run's own state and, once every stage has ended, its outputs.
func (w *walk) conclude() {
	if !w.ended(w.in.Plan.SortedStages) {
		if w.State = RunningState(w.Stages); w.orders(w.main[0]).Suspend {
			w.State = Suspended
		}
		return
	}
	if w.in.Plan.IsSingleStage && w.Round.Interruption == nil && w.results[0].Phase != v1alpha1.PhaseSkipped {
		w.State, w.Outputs = w.results[0].State, w.results[0].outputs
		return
	}
	values, problem := w.runOutputs()
	if w.State, w.Outputs = w.mainOutcome(), values; w.State.Phase != v1alpha1.PhaseSucceeded {
		return
	}
	var terminated *v1alpha1.State
	if slices.ContainsFunc(w.final, func(node *compile.Node) bool { return w.results[node.Index].Reason == v1alpha1.ReasonRunEnded }) {
		terminated = &Cancelled
	}
	w.State = *cmp.Or(w.failure(w.final, failed, errored, cancelled), terminated, problem, &succeeded)
}

// mainOutcome is the outcome before `finally`.
func (w *walk) mainOutcome() v1alpha1.State {
	interruption := w.Round.Interruption
	if interruption != nil && interruption.Reason == v1alpha1.ReasonTimedOut {
		return *interruption
	}
	return *cmp.Or(w.failure(w.main, failed, errored), interruption, w.failure(w.main, cancelled), &succeeded)
}

// RunningState is the state of a run that has not ended. It repeats the first stage that says why it
// waits, and a wait for the run's own slots only if there is no other.
func RunningState(stages []v1alpha1.StageSummary) v1alpha1.State {
	state := v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	routine := func(reason string) bool {
		return reason == v1alpha1.ReasonParallelism || reason == v1alpha1.ReasonSleep
	}
	for _, stage := range stages {
		if !stage.Phase.Ended() && stage.Message != "" && (state.Message == "" || routine(state.Reason) && !routine(stage.Reason)) {
			state.Reason, state.Message = stage.Reason, fmt.Sprintf("stage %s: %s", stage.Name, stage.Message)
		}
	}
	return state
}

// ending is what a stage's end makes of its run.
type ending struct {
	phase        v1alpha1.Phase
	reason, verb string
}

var (
	failed    = ending{v1alpha1.PhaseFailed, v1alpha1.ReasonStageFailed, "failed"}
	errored   = ending{v1alpha1.PhaseError, v1alpha1.ReasonStageError, "ended in error"}
	cancelled = ending{v1alpha1.PhaseCancelled, v1alpha1.ReasonCancelled, "did not finish"}
)

// failure names a stage with the first of the endings that any has, and the cause. It is nil if none has.
func (w *walk) failure(graph []*compile.Node, endings ...ending) *v1alpha1.State {
	for _, ending := range endings {
		var culprits []*compile.Node
		for _, node := range graph {
			if w.results[node.Index].Phase == ending.phase && !w.met(node) {
				culprits = append(culprits, node)
			}
		}
		if culprits == nil {
			continue
		}
		subject := "stage " + culprits[0].Name
		if len(culprits) > 1 {
			subject += fmt.Sprintf(" (and %d more)", len(culprits)-1)
		}
		return &v1alpha1.State{Phase: ending.phase, Reason: ending.reason, Message: fmt.Sprintf(
			"%s %s: %s", subject, ending.verb, w.results[culprits[0].Index].Message)}
	}
	return nil
}

// runOutputs returns the outputs that can be computed, and the problem with the first that cannot.
// A run with targets leaves out those that are absent.
func (w *walk) runOutputs() (v1alpha1.Values, *v1alpha1.State) {
	if w.in.Plan.IsSingleStage {
		return w.results[0].outputs, nil
	}
	vars, err := w.in.varsOf(new(w.scope(nil)))
	if err != nil {
		return nil, effective.ExpressionErrorState(err)
	}
	var (
		set   = outputs.Set{Vars: vars}
		first *v1alpha1.State
	)
	for _, output := range w.in.Plan.Outputs {
		value, err := vars.RenderKeepingRef(*output.Value)
		_, absent := errors.AsType[*expr.AbsentError](err)
		if absent && output.Default != nil {
			value, err = vars.RenderKeepingRef(*output.Default)
		}
		if err == nil {
			first = cmp.Or(first, set.AddUntyped(output.Name, value))
		} else if !absent || w.targeted == nil {
			first = cmp.Or(first, outputs.ExpressionFailure(output.Name, err))
		}
	}
	return set.Values, first
}
