package effective

import (
	"fmt"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// EvaluateWhen evaluates a `when`, which may be nil. It returns nil if the work is to be done. Otherwise it returns
// the state in which the work ends: Skipped, or Error if the condition cannot be evaluated.
func EvaluateWhen(when *v1alpha1.Condition, vars expr.Vars) *v1alpha1.State {
	if when == nil {
		return nil
	}
	isTrue, err := vars.EvalCondition(*when)
	if err != nil {
		return ExpressionErrorState(fmt.Errorf("when: %w", err))
	}
	if isTrue {
		return nil
	}
	return &v1alpha1.State{
		Phase:   v1alpha1.PhaseSkipped,
		Reason:  v1alpha1.ReasonConditionFalse,
		Message: fmt.Sprintf("`%.200s` is false", *when),
	}
}

// FiltersItems reports whether the `when` of a loop is evaluated for each item, and not once for the whole stage.
func FiltersItems(work *v1alpha1.Work) bool {
	reads := expr.ConditionReads(work.When)
	return reads.MayRead("item") || reads.MayRead("index")
}

// ExpressionErrorState returns the state in which work ends when one of its expressions has failed.
func ExpressionErrorState(err error) *v1alpha1.State {
	return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonExpression, Message: err.Error()}
}
