package compile

import (
	"slices"
	"strings"

	"windlass.dev/windlass/internal/spec/suggest"
)

// linkDependencies fills in node.Dependencies, from the stages that it lists in `needs` and those that it reads.
func (c *checker) linkDependencies(plan *Plan, node *Node) {
	for i, name := range node.Needs {
		dependency := plan.byName[name]
		path := node.path.Child("needs").Index(i)
		switch {
		case dependency != nil && (node.IsFinally || !dependency.IsFinally):
			node.Dependencies = append(node.Dependencies, dependency)
		case dependency != nil:
			c.invalidf(path, "%s is in finally, which runs after this stage: remove the need, or move one of them",
				name)
		case !c.hasEnoughErrors():
			c.invalidf(path, "unknown stage %q: %s", name, suggest.Advice(name, plan.stageNames()))
		}
	}
	for _, read := range node.Reads {
		if read[0] != "stages" || len(read) < 2 || plan.IsSingleStage {
			continue
		}
		// A stage in `finally` does not depend on a main stage that it reads, because it runs however that one ended.
		if dependency := plan.byName[read[1]]; dependency != nil && dependency.IsFinally == node.IsFinally {
			node.Dependencies = append(node.Dependencies, dependency)
		}
	}
	slices.SortFunc(node.Dependencies, func(a, b *Node) int { return a.Index - b.Index })
	node.Dependencies = slices.Compact(node.Dependencies)
}

// sortStages returns the stages in an order in which each comes after its dependencies. It reports any cycles.
func (c *checker) sortStages(stages []*Node) []*Node {
	var (
		sorted []*Node
		// stack holds the stages that the depth-first search is inside. The other slices are indexed by Node.Index.
		stack      []*Node
		isOnStack  = make([]bool, len(stages))
		isVisited  = make([]bool, len(stages))
		isReported = make([]bool, len(stages))
		visit      func(*Node)
	)
	visit = func(node *Node) {
		if isOnStack[node.Index] && !isReported[node.Index] {
			isReported[node.Index] = true
			c.reportCycle(stack[slices.Index(stack, node):])
		}
		if isVisited[node.Index] {
			return
		}
		isVisited[node.Index] = true
		isOnStack[node.Index] = true
		stack = append(stack, node)
		for _, dependency := range node.Dependencies {
			visit(dependency)
		}
		stack = stack[:len(stack)-1]
		isOnStack[node.Index] = false
		sorted = append(sorted, node)
	}
	for _, node := range stages {
		visit(node)
	}
	return sorted
}

// maxNamesInCycle is the most steps of a cycle that an error lists.
const maxNamesInCycle = 20

// reportCycle reports stages of which each depends on the next, and the last on the first.
func (c *checker) reportCycle(cycle []*Node) {
	var text strings.Builder
	text.WriteString(cycle[0].Name)
	for i, node := range cycle {
		if i >= maxNamesInCycle && i < len(cycle)-1 { // The step that closes the cycle is always listed.
			if i == maxNamesInCycle {
				text.WriteString(" ...")
			}
			continue
		}
		next := cycle[(i+1)%len(cycle)]
		text.WriteString(" -> " + next.Name)
		if !slices.Contains(node.Needs, next.Name) {
			text.WriteString(" (by reading it)")
		}
	}
	c.invalidf(cycle[0].path.Child("needs"), "the stages need each other in a cycle: %s; remove one of these needs",
		text.String())
}
