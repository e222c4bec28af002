package layout

import (
	"fmt"
	"math/big"
	"slices"
)

// minBlockSize is how many stages must have the same arrows before they are drawn as a block.
const minBlockSize = 7

// node is what Dagre places as one piece: a single stage, a block of stages, or the junction.
type node struct {
	// stages has indexes into Graph.Stages. It is empty for the junction.
	stages []int
	// needs has the indexes of other nodes.
	needs []int
}

func (n node) isJunction() bool { return len(n.stages) == 0 }

func (n node) isBlock() bool { return len(n.stages) > 1 }

// simplify returns the nodes to draw for a graph's stages.
func simplify(stages []Stage) []node {
	needs := dropImpliedNeeds(addJunction(stages))
	return groupIntoNodes(needs, len(stages))
}

// addJunction returns the needs of each stage. If there are both main stages and finally stages, it appends an entry
// for the junction. The junction needs every main stage, and every finally stage needs the junction.
func addJunction(stages []Stage) [][]int {
	var (
		needs      [][]int
		mainStages []int
	)
	for i, stage := range stages {
		needs = append(needs, stage.Needs)
		if !stage.IsFinally {
			mainStages = append(mainStages, i)
		}
	}
	if len(mainStages) == 0 || len(mainStages) == len(stages) {
		return needs
	}
	junction := len(stages)
	for i, stage := range stages {
		if stage.IsFinally {
			needs[i] = append(slices.Clone(stage.Needs), junction)
		}
	}
	return append(needs, mainStages)
}

// dropImpliedNeeds returns the transitive reduction of a graph. For example, if c needs a and b, and b needs a, then
// the arrow from a to c is dropped.
func dropImpliedNeeds(needs [][]int) [][]int {
	reduced := make([][]int, len(needs))
	// ancestors[i] is a bit set of everything that i needs, directly or not. It is nil until i has been visited.
	ancestors := make([]*big.Int, len(needs))
	var visit func(i int) *big.Int
	visit = func(i int) *big.Int {
		if ancestors[i] != nil {
			return ancestors[i]
		}
		reachable := new(big.Int)
		for _, need := range needs[i] {
			reachable.Or(reachable, visit(need))
		}
		for _, need := range slices.Sorted(slices.Values(needs[i])) {
			if reachable.Bit(need) == 0 {
				reduced[i] = append(reduced[i], need)
				reachable.SetBit(reachable, need, 1)
			}
		}
		ancestors[i] = reachable
		return reachable
	}
	for i := range needs {
		visit(i)
	}
	return reduced
}

// groupIntoNodes makes a node for each stage, or one node for a large group of stages with the same arrows. If needs
// has more than stageCount entries, the last is the junction.
func groupIntoNodes(needs [][]int, stageCount int) []node {
	groups := groupBySameArrows(needs, stageCount)
	var nodes []node
	nodeOf := make([]int, len(needs))
	for i := range needs {
		nodeOf[i] = len(nodes)
		switch {
		case i == stageCount:
			nodes = append(nodes, node{})
		case len(groups[i]) < minBlockSize:
			nodes = append(nodes, node{stages: []int{i}})
		case groups[i][0] == i:
			nodes = append(nodes, node{stages: groups[i]})
		default:
			// The first stage of the group has already made the block.
			nodeOf[i] = nodeOf[groups[i][0]]
		}
	}
	for i := range needs {
		n := &nodes[nodeOf[i]]
		for _, need := range needs[i] {
			n.needs = append(n.needs, nodeOf[need])
		}
		slices.Sort(n.needs)
		n.needs = slices.Compact(n.needs)
	}
	return nodes
}

// groupBySameArrows returns, for each stage, all the stages that have the same incoming and outgoing arrows as it has,
// including itself.
func groupBySameArrows(needs [][]int, stageCount int) [][]int {
	neededBy := make([][]int, len(needs))
	for i := range needs {
		for _, need := range needs[i] {
			neededBy[need] = append(neededBy[need], i)
		}
	}
	stagesByArrows := map[string][]int{}
	for i := range stageCount {
		arrows := fmt.Sprint(needs[i], neededBy[i])
		stagesByArrows[arrows] = append(stagesByArrows[arrows], i)
	}
	groups := make([][]int, stageCount)
	for _, group := range stagesByArrows {
		for _, stage := range group {
			groups[stage] = group
		}
	}
	return groups
}

// estimateRankSpans estimates how many ranks all the arrows span together. It assumes that each node is in the first
// rank that its needs allow.
func estimateRankSpans(nodes []node) int {
	// Ranks count from 1, so that 0 can mean "not computed yet".
	ranks := make([]int, len(nodes))
	var rankOf func(i int) int
	rankOf = func(i int) int {
		if ranks[i] == 0 {
			ranks[i] = 1
			for _, need := range nodes[i].needs {
				ranks[i] = max(ranks[i], rankOf(need)+1)
			}
		}
		return ranks[i]
	}
	total := 0
	for i, n := range nodes {
		for _, need := range n.needs {
			if nodes[need].needs == nil {
				// Dagre moves a node that has no needs next to the nodes that need it.
				total++
			} else {
				total += rankOf(i) - rankOf(need)
			}
		}
	}
	return total
}
