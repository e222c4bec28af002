package textview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// A loop of more than maxOpened items shows of its own accord only its first failures.
const (
	maxOpened     = 20
	firstFailures = 3
)

// row is a node at its depth beneath the top.
type row struct {
	*runtree.Node
	depth int
	// interest is the greatest of the node's and its descendants'.
	interest int
}

// rows returns those beneath a node. What has succeeded is folded, and so is a long loop.
func (t Tree) rows(node *runtree.Node, depth int) (rows []row) {
	all := depth == 0 || t.Wide
	if !all && node.Phase == v1alpha1.PhaseSucceeded {
		return nil
	}
	long, shown := !all && node.Loop != nil && node.Loop.Total > maxOpened, int32(0)
	for child := range node.Children() {
		if long && shown == min(node.Loop.Failed, firstFailures) {
			break
		}
		if !all && node.Loop != nil && !child.Failed() && (long || child.Phase.Ended() || child.Run == nil) {
			continue
		}
		shown++
		own, beneath := row{Node: child, depth: depth, interest: interest(child)}, t.rows(child, depth+1)
		for _, other := range beneath {
			own.interest = max(own.interest, other.interest)
		}
		rows = append(append(rows, own), beneath...)
	}
	return rows
}

func interest(node *runtree.Node) int {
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

// fit keeps the most interesting rows that fit in some lines, and sums up the others in the last.
// A row is never kept without those around it, which come first and are as interesting.
func fit(rows []row, lines int) (kept []row, rest string) {
	if len(rows) <= lines {
		return rows, ""
	}
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return rows[b].interest - rows[a].interest })
	room, counts := max(0, lines-1), map[v1alpha1.Phase]int{}
	slices.Sort(order[:room])
	for _, i := range order[:room] {
		kept = append(kept, rows[i])
	}
	var phases []v1alpha1.Phase
	for _, i := range order[room:] {
		phase := cmp.Or(rows[i].Phase, v1alpha1.PhasePending)
		if counts[phase]++; counts[phase] == 1 {
			phases = append(phases, phase)
		}
	}
	parts := make([]string, len(phases))
	for i, phase := range phases {
		parts[i] = fmt.Sprintf("%d %s", counts[phase], phase)
	}
	return kept, fmt.Sprintf("… %d more: %s", len(rows)-room, strings.Join(parts, ", "))
}

// maxIndent keeps the names in a deep recursion in sight.
const maxIndent = 6

// branches returns the lines that lead to each row.
func branches(rows []row) []string {
	drawn := make([]string, len(rows))
	// follows says, for each depth, whether a later row there has the same parent.
	var follows []bool
	for i, r := range slices.Backward(rows) {
		follows = append(follows, make([]bool, max(0, r.depth+1-len(follows)))...)[:r.depth+1]
		var text strings.Builder
		for depth := max(0, r.depth-maxIndent); depth < r.depth; depth++ {
			text.WriteString(pick(follows[depth], "│ ", "  "))
		}
		drawn[i], follows[r.depth] = text.String()+pick(follows[r.depth], "├ ", "└ "), true
	}
	return drawn
}

func pick(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
