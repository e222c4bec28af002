package textview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	// maxShortLoop is the number of items above which a loop is folded, except for its first maxFailuresShown failures.
	maxShortLoop     = 20
	maxFailuresShown = 3
	// maxIndent keeps the names in a deep recursion on the screen.
	maxIndent = 6
)

// row is one line of the tree.
type row struct {
	*runtree.Node
	// depth is 0 for the children of the node that is being drawn.
	depth int
	// priority says which rows to keep if not all fit. It is the highest of the node and its descendants.
	priority int
}

// collectRows returns the rows below a node, depth first. Unless the tree is Wide or the user has asked for the node
// itself, it folds a node that has succeeded, and shows only some items of a loop.
func (t Tree) collectRows(node *runtree.Node, depth int) []row {
	showAll := depth == 0 || t.Wide
	if !showAll && node.Phase == v1alpha1.PhaseSucceeded {
		return nil
	}
	filterItems := !showAll && node.Loop != nil
	isLongLoop := filterItems && node.Loop.Total > maxShortLoop
	var rows []row
	shownChildren := int32(0)
	for child := range node.Children() {
		if isLongLoop && shownChildren == min(node.Loop.Failed, maxFailuresShown) {
			break
		}
		// A short loop also shows the items whose nested runs are under way.
		showAsActive := !isLongLoop && child.Run != nil && !child.Phase.Ended()
		if filterItems && !child.Failed() && !showAsActive {
			continue
		}
		shownChildren++
		childRow := row{Node: child, depth: depth, priority: priorityOf(child)}
		descendants := t.collectRows(child, depth+1)
		for _, descendant := range descendants {
			childRow.priority = max(childRow.priority, descendant.priority)
		}
		rows = append(rows, childRow)
		rows = append(rows, descendants...)
	}
	return rows
}

func priorityOf(node *runtree.Node) int {
	switch {
	case node.AwaitsApproval():
		return 4
	case node.Failed():
		return 3
	case node.Phase.Ended():
		return 0
	case node.Phase == v1alpha1.PhaseRunning || node.Reason != "":
		return 2
	}
	return 1
}

// fitRows keeps the rows with the highest priority that fit in maxLines, in their original order. If it drops any, it
// uses the last line for a summary of them. A row is never kept without its ancestors, because they come before it and
// have at least its priority.
func fitRows(rows []row, maxLines int) (keptRows []row, overflow string) {
	if len(rows) <= maxLines {
		return rows, ""
	}
	byPriority := make([]int, len(rows))
	for i := range byPriority {
		byPriority[i] = i
	}
	slices.SortStableFunc(byPriority, func(a, b int) int { return rows[b].priority - rows[a].priority })
	keepCount := max(0, maxLines-1)
	slices.Sort(byPriority[:keepCount])
	var droppedRows []row
	for rank, index := range byPriority {
		if rank < keepCount {
			keptRows = append(keptRows, rows[index])
		} else {
			droppedRows = append(droppedRows, rows[index])
		}
	}
	return keptRows, summarizeRows(droppedRows)
}

// summarizeRows returns a line such as "… 12 more: 2 Running, 10 Succeeded".
func summarizeRows(rows []row) string {
	var phases []v1alpha1.Phase
	counts := map[v1alpha1.Phase]int{}
	for _, row := range rows {
		phase := cmp.Or(row.Phase, v1alpha1.PhasePending)
		if counts[phase] == 0 {
			phases = append(phases, phase)
		}
		counts[phase]++
	}
	parts := make([]string, len(phases))
	for i, phase := range phases {
		parts[i] = fmt.Sprintf("%d %s", counts[phase], phase)
	}
	return fmt.Sprintf("… %d more: %s", len(rows), strings.Join(parts, ", "))
}

// drawBranches returns the line drawing, such as "│ └ ", that goes before each row. It works from the last row
// upwards, because what to draw depends on whether a sibling follows.
func drawBranches(rows []row) []string {
	branches := make([]string, len(rows))
	// siblingFollows says, for each depth, whether a later row at that depth has the same parent.
	var siblingFollows []bool
	for i, row := range slices.Backward(rows) {
		for len(siblingFollows) <= row.depth {
			siblingFollows = append(siblingFollows, false)
		}
		siblingFollows = siblingFollows[:row.depth+1]

		var branch strings.Builder
		for depth := max(0, row.depth-maxIndent); depth < row.depth; depth++ {
			if siblingFollows[depth] {
				branch.WriteString("│ ")
			} else {
				branch.WriteString("  ")
			}
		}
		if siblingFollows[row.depth] {
			branch.WriteString("├ ")
		} else {
			branch.WriteString("└ ")
		}
		branches[i] = branch.String()
		siblingFollows[row.depth] = true
	}
	return branches
}
