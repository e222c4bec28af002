package compile

import (
	"slices"
	"strings"

	"windlass.dev/windlass/internal/spec/suggest"
)

// linkDependencies joins a stage to what it needs: the stages that it lists, and those that it reads.
func (c *checker) linkDependencies(plan *Plan, node *Node) {
	for i, name := range node.Needs {
		switch need, at := plan.byName[name], node.path.Child("needs").Index(i); {
		case need != nil && (node.IsFinally || !need.IsFinally):
			node.Dependencies = append(node.Dependencies, need)
		case need != nil:
			c.invalidf(at, "%s is in finally, which runs after this stage: remove the need, or move one of them", name)
		case !c.hasEnoughErrors():
			c.invalidf(at, "unknown stage %q: %s", name, suggest.Advice(name, plan.stageNames()))
		}
	}
	for _, read := range node.Reads {
		if read[0] != "stages" || len(read) < 2 || plan.IsSingleStage {
			continue
		}
		if need := plan.byName[read[1]]; need != nil && need.IsFinally == node.IsFinally {
			node.Dependencies = append(node.Dependencies, need)
		}
	}
	slices.SortFunc(node.Dependencies, func(a, b *Node) int { return a.Index - b.Index })
	node.Dependencies = slices.Compact(node.Dependencies)
}

// sortStages orders the stages so that each follows its needs, and reports the cycles that prevent it.
func (c *checker) sortStages(stages []*Node) []*Node {
	var (
		order, trail []*Node
		onTrail      = make([]bool, len(stages))
		visited      = make([]bool, len(stages))
		reported     = make([]bool, len(stages))
		visit        func(*Node)
	)
	visit = func(node *Node) {
		if onTrail[node.Index] && !reported[node.Index] {
			reported[node.Index] = true
			c.reportCycle(trail[slices.Index(trail, node):])
		}
		if visited[node.Index] {
			return
		}
		visited[node.Index], onTrail[node.Index], trail = true, true, append(trail, node)
		for _, need := range node.Dependencies {
			visit(need)
		}
		onTrail[node.Index], trail, order = false, trail[:len(trail)-1], append(order, node)
	}
	for _, node := range stages {
		visit(node)
	}
	return order
}

func (c *checker) reportCycle(members []*Node) {
	const maxNamed = 20
	var text strings.Builder
	text.WriteString(members[0].Name)
	for i, member := range members {
		next := members[(i+1)%len(members)]
		switch {
		case i == maxNamed && i < len(members)-1:
			text.WriteString(" ...")
		case i > maxNamed && i < len(members)-1:
		case slices.Contains(member.Needs, next.Name):
			text.WriteString(" -> " + next.Name)
		default:
			text.WriteString(" -> " + next.Name + " (by reading it)")
		}
	}
	c.invalidf(members[0].path.Child("needs"), "the stages need each other in a cycle: %s; remove one of these needs", text.String())
}
