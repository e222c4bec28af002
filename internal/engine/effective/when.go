package effective

import (
	"fmt"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// EvaluateWhen evaluates a `when`. It returns nil if the work is to be done, and otherwise its state.
func EvaluateWhen(when *v1alpha1.Condition, vars expr.Vars) *v1alpha1.State {
	if when == nil {
		return nil
	}
	holds, err := vars.EvalCondition(*when)
	switch {
	case err != nil:
		return ExpressionErrorState(fmt.Errorf("when: %w", err))
	case !holds:
		return &v1alpha1.State{Phase: v1alpha1.PhaseSkipped, Reason: v1alpha1.ReasonConditionFalse, Message: fmt.Sprintf("`%.200s` is false", *when)}
	}
	return nil
}

// FiltersItems reports whether a `when` filters a loop's items, rather than deciding for the whole stage.
func FiltersItems(work *v1alpha1.Work) bool {
	reads := expr.ConditionReads(work.When)
	return reads.MayRead("item") || reads.MayRead("index")
}

// ExpressionErrorState is the state of work that has an expression which failed.
func ExpressionErrorState(err error) *v1alpha1.State {
	return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonExpression, Message: err.Error()}
}
