package compile

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// checkWhenIsReachable refuses a `when` such as `stages.build.phase == 'Failed'` on a stage without `always`. If build
// did fail, the stage would be omitted before its `when` was evaluated.
func (c *checker) checkWhenIsReachable(plan *Plan, node *Node) {
	if node.When == nil || node.Always {
		return
	}
	condition, err := expr.ParseCondition(string(*node.When))
	if err != nil {
		return // checkWork has reported it.
	}
	for _, comparison := range condition.Comparisons {
		if len(comparison.Path) != 3 || comparison.Path[0] != "stages" {
			continue
		}
		dependency := plan.byName[comparison.Path[1]]
		if !slices.Contains(node.Dependencies, dependency) || dependency.usesUnknown() {
			continue
		}
		if testsForFailure(comparison, dependency) {
			c.invalidf(node.path.Child("when"),
				"it tests for a failure of %s, which would leave this stage Omitted: add `always: true`",
				dependency.Name)
			return
		}
	}
}

// testsForFailure reports whether a comparison of `stages.NAME.FIELD` looks for an outcome of the dependency that would
// keep its dependents from running.
func testsForFailure(comparison expr.Comparison, dependency *Node) bool {
	hasLiteralOtherThan := func(values ...ref.Val) bool {
		return slices.ContainsFunc(comparison.Literals, func(literal ref.Val) bool {
			return !slices.Contains(values, literal)
		})
	}
	fieldName := comparison.Path[2]
	switch {
	case fieldName == "phase":
		return testsForBlockingPhase(comparison, dependency)
	case dependency.AllowFailure:
		return false
	case fieldName == "exitCode" && comparison.Negated:
		return slices.Contains(comparison.Literals, ref.Val(types.IntZero))
	case fieldName == "exitCode":
		return hasLiteralOtherThan(types.IntZero)
	case fieldName == "reason" && !comparison.Negated:
		return hasLiteralOtherThan(types.String(""), types.String(v1alpha1.ReasonConditionFalse))
	}
	return false
}

// testsForBlockingPhase is testsForFailure for a comparison of `stages.NAME.phase`.
func testsForBlockingPhase(comparison expr.Comparison, dependency *Node) bool {
	// After a passing phase, the dependents go on. After a blocking one, they are omitted.
	passing := []v1alpha1.Phase{v1alpha1.PhaseSucceeded}
	blocking := []v1alpha1.Phase{v1alpha1.PhaseOmitted, v1alpha1.PhaseCancelled}
	if dependency.canBeSkipped() {
		passing = append(passing, v1alpha1.PhaseSkipped)
	}
	if dependency.AllowFailure {
		passing = append(passing, v1alpha1.PhaseFailed, v1alpha1.PhaseError)
	} else {
		blocking = append(blocking, v1alpha1.PhaseFailed, v1alpha1.PhaseError)
	}
	isListed := func(phase v1alpha1.Phase) bool {
		return slices.Contains(comparison.Literals, ref.Val(types.String(phase)))
	}
	if comparison.Negated { // It is a mistake only if it rules out every passing phase.
		return !slices.ContainsFunc(passing, func(phase v1alpha1.Phase) bool { return !isListed(phase) })
	}
	return slices.ContainsFunc(blocking, isListed)
}

// canBeSkipped reports whether the stage has a `when` that applies to the whole stage, and not to each item.
func (n *Node) canBeSkipped() bool {
	for _, layer := range n.withInlined() {
		reads := expr.ConditionReads(layer.When)
		if layer.When != nil && !reads.MayRead("item") && !reads.MayRead("index") {
			return true
		}
		if layer.IsLoop() { // Any `when` further in is evaluated for each item.
			break
		}
	}
	return false
}
