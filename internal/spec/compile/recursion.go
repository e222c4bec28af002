package compile

import (
	"cmp"
	"slices"
	"strings"
)

// checkRecursionEnds reports each recursion that nothing can end: no stage on its way round has a `when`, a
// loop that may be empty, or a failure that is allowed.
func (c *checker) checkRecursionEnds(program *Program) {
	var (
		trail []*Node
		done  = map[*Plan]bool{}
		open  = map[*Plan]bool{}
		visit func(*Plan)
	)
	visit = func(plan *Plan) {
		if done[plan] {
			return
		}
		open[plan] = true
		for _, node := range plan.Stages {
			if node.callee == nil || node.When != nil || node.IsLoop() || node.AllowFailure {
				continue
			}
			if trail = append(trail, node); open[node.callee] {
				c.reportRecursion(trail, slices.IndexFunc(trail, func(step *Node) bool { return step.plan == node.callee }))
			} else {
				visit(node.callee)
			}
			trail = trail[:len(trail)-1]
		}
		open[plan], done[plan] = false, true
	}
	for _, plan := range program.planOrder {
		visit(plan)
	}
}

// reportRecursion reports the cycle at the end of a trail. One that lies in Workflows that are used is
// reported at the stage that leads there, since this may be one of them.
func (c *checker) reportRecursion(trail []*Node, start int) {
	const maxNamed = 20
	cycle, at := trail[start:], trail[start]
	if at.plan.key.Workflow != "" {
		at = trail[0]
	}
	var members []string
	for _, node := range append(slices.Clip(cycle[:min(len(cycle), maxNamed)]), cycle[0]) {
		members = append(members, cmp.Or(node.plan.key.Template, node.plan.key.Workflow))
	}
	if !c.hasEnoughErrors() {
		c.invalidf(at.path.Child("uses"), "the recursion %s has no end: give one of its stages a `when`", strings.Join(members, " -> "))
	}
}
