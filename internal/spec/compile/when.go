package compile

import (
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// checkWhenIsReachable refuses a `when` that tests for a failure after which it would never be evaluated.
func (c *checker) checkWhenIsReachable(plan *Plan, node *Node) {
	if node.When == nil || node.Always {
		return
	}
	condition, err := expr.ParseCondition(string(*node.When))
	if err != nil {
		return
	}
	for _, test := range condition.Comparisons {
		if len(test.Path) != 3 || test.Path[0] != "stages" {
			continue
		}
		if need := plan.byName[test.Path[1]]; slices.Contains(node.Dependencies, need) && !need.usesUnknown() && testsUnmetNeed(test, need) {
			c.invalidf(node.path.Child("when"),
				"it tests for a failure of %s, which would leave this stage Omitted: add `always: true`", need.Name)
			return
		}
	}
}

func testsUnmetNeed(test expr.Comparison, need *Node) bool {
	lists := func(value ref.Val) bool { return slices.Contains(test.Literals, value) }
	other := func(values ...ref.Val) bool {
		return slices.ContainsFunc(test.Literals, func(literal ref.Val) bool { return !slices.Contains(values, literal) })
	}
	switch test.Path[2] {
	case "phase":
		return testsUnmetPhase(test.Negated, need, func(phase v1alpha1.Phase) bool { return lists(types.String(phase)) })
	case "exitCode":
		return !need.AllowFailure && (test.Negated && lists(types.IntZero) || !test.Negated && other(types.IntZero))
	case "reason":
		return !need.AllowFailure && !test.Negated && other(types.String(""), types.String(v1alpha1.ReasonConditionFalse))
	}
	return false
}

func testsUnmetPhase(negated bool, need *Node, lists func(v1alpha1.Phase) bool) bool {
	met := []v1alpha1.Phase{v1alpha1.PhaseSucceeded}
	unmet := []v1alpha1.Phase{v1alpha1.PhaseOmitted, v1alpha1.PhaseCancelled}
	if need.canBeSkipped() {
		met = append(met, v1alpha1.PhaseSkipped)
	}
	if need.AllowFailure {
		met = append(met, v1alpha1.PhaseFailed, v1alpha1.PhaseError)
	} else {
		unmet = append(unmet, v1alpha1.PhaseFailed, v1alpha1.PhaseError)
	}
	if negated {
		return !slices.ContainsFunc(met, func(phase v1alpha1.Phase) bool { return !lists(phase) })
	}
	return slices.ContainsFunc(unmet, lists)
}

// canBeSkipped reports whether some `when` decides for the whole stage, and not for each item.
func (n *Node) canBeSkipped() bool {
	for _, layer := range slices.Concat([]*Node{n}, n.inlined) {
		reads := expr.ConditionReads(layer.When)
		if layer.When != nil && !reads.MayRead("item") && !reads.MayRead("index") {
			return true
		}
		if layer.IsLoop() {
			break
		}
	}
	return false
}
