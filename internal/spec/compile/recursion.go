package compile

import (
	"cmp"
	"slices"
	"strings"
)

// checkRecursionEnds reports each cycle of `uses` that can never end. A cycle can end if one of its stages has a
// `when`, is a loop, which may be empty, or is allowed to fail.
func (c *checker) checkRecursionEnds(program *Program) {
	var (
		// stack holds the calling stages that the depth-first search has passed through.
		stack     []*Node
		isOnStack = map[*Plan]bool{}
		isDone    = map[*Plan]bool{}
		visit     func(*Plan)
	)
	visit = func(plan *Plan) {
		if isDone[plan] {
			return
		}
		isOnStack[plan] = true
		for _, node := range plan.Stages {
			if node.callee == nil || node.When != nil || node.IsLoop() || node.AllowFailure {
				continue
			}
			stack = append(stack, node)
			if isOnStack[node.callee] {
				cycleStart := slices.IndexFunc(stack, func(caller *Node) bool { return caller.plan == node.callee })
				c.reportRecursion(stack, cycleStart)
			} else {
				visit(node.callee)
			}
			stack = stack[:len(stack)-1]
		}
		isOnStack[plan] = false
		isDone[plan] = true
	}
	for _, plan := range program.planOrder {
		visit(plan)
	}
}

// reportRecursion reports the cycle in stack[cycleStart:].
func (c *checker) reportRecursion(stack []*Node, cycleStart int) {
	if c.hasEnoughErrors() {
		return
	}
	cycle := stack[cycleStart:]
	// Admission drops the errors in used Workflows, but the outermost workflow may be one of those, under its name. So
	// a cycle there is reported at the first stage that leads to it.
	reportedStage := cycle[0]
	if reportedStage.plan.key.Workflow != "" {
		reportedStage = stack[0]
	}
	planName := func(node *Node) string { return cmp.Or(node.plan.key.Template, node.plan.key.Workflow) }
	var planNames []string
	for _, node := range cycle[:min(len(cycle), maxNamesInCycle)] {
		planNames = append(planNames, planName(node))
	}
	planNames = append(planNames, planName(cycle[0]))
	c.invalidf(reportedStage.path.Child("uses"), "the recursion %s has no end: give one of its stages a `when`",
		strings.Join(planNames, " -> "))
}
