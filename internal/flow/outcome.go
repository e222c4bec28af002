package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/outputs"
)

// conclude sets the run's own state and, once every stage has ended, its outputs.
func (w *walk) conclude() {
	if slices.ContainsFunc(w.results, func(known result) bool { return !known.Phase.Ended() }) {
		w.State = Underway(w.Stages)
		return
	}
	values, problem := w.runOutputs()
	w.State, w.Outputs = *cmp.Or(w.failure(), problem, &v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}), values
}

// Underway is the state of a run that has not ended. It repeats the first stage that says why it waits.
func Underway(stages []v1alpha1.StageSummary) v1alpha1.State {
	state := v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	for _, stage := range stages {
		if !stage.Phase.Ended() && stage.Message != "" {
			state.Reason, state.Message = stage.Reason, fmt.Sprintf("stage %s: %s", stage.Name, stage.Message)
			break
		}
	}
	return state
}

// endings lists, worst first, what a stage's end makes of its run.
var endings = []struct {
	phase        v1alpha1.Phase
	reason, verb string
}{
	{v1alpha1.PhaseFailed, v1alpha1.ReasonStageFailed, "failed"},
	{v1alpha1.PhaseError, v1alpha1.ReasonStageError, "ended in error"},
	{v1alpha1.PhaseCancelled, v1alpha1.ReasonDeleted, "was cancelled"},
}

// failure names the stage that keeps the run from succeeding, and the cause. It is nil if none does.
func (w *walk) failure() *v1alpha1.State {
	for _, ending := range endings {
		var culprits []*compile.Node
		for _, node := range w.Plan.Order {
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
func (w *walk) runOutputs() (v1alpha1.Values, *v1alpha1.State) {
	vars, err := expr.NewVars(new(w.scope(w.Plan.OutputReads)))
	if err != nil {
		return nil, &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonExpression, Message: err.Error()}
	}
	var (
		set   outputs.Set
		first *v1alpha1.State
	)
	for _, output := range w.Plan.Spec.Outputs {
		if value, err := evaluate(output, vars); err != nil {
			first = cmp.Or(first, outputs.Unevaluable(output.Name, err))
		} else {
			first = cmp.Or(first, set.Add(output.Name, value))
		}
	}
	return set.Values, first
}

func evaluate(output v1alpha1.WorkflowOutput, vars expr.Vars) (ref.Val, error) {
	value, err := vars.RenderValue(*output.Value)
	if _, absent := errors.AsType[*expr.AbsentError](err); absent && output.Default != nil {
		return vars.RenderValue(*output.Default)
	}
	return value, err
}
