package layout

import (
	"fmt"
	"math/big"
	"slices"
)

// minBlock is the number of stages with the same arrows from which they are drawn as a block.
const minBlock = 7

// withJunction returns the needs of each stage. If there is a `finally`, one more entry joins it to the rest.
func withJunction(stages []Stage) (needs [][]int) {
	var main []int
	for i, stage := range stages {
		if needs = append(needs, stage.Needs); !stage.Final {
			main = append(main, i)
		}
	}
	if main == nil || len(main) == len(stages) {
		return needs
	}
	for i, stage := range stages {
		if stage.Final {
			needs[i] = append(slices.Clone(stage.Needs), len(stages))
		}
	}
	return append(needs, main)
}

// reduce leaves out each need that another implies.
func reduce(needs [][]int) [][]int {
	reduced, before := make([][]int, len(needs)), make([]*big.Int, len(needs))
	var visit func(i int) *big.Int
	visit = func(i int) *big.Int {
		if before[i] != nil {
			return before[i]
		}
		earlier := new(big.Int)
		for _, need := range needs[i] {
			earlier.Or(earlier, visit(need))
		}
		for _, need := range slices.Sorted(slices.Values(needs[i])) {
			if earlier.Bit(need) == 0 {
				reduced[i] = append(reduced[i], need)
				earlier.SetBit(earlier, need, 1)
			}
		}
		before[i] = earlier
		return earlier
	}
	for i := range needs {
		visit(i)
	}
	return reduced
}

// unit is what is laid out as one: a stage, a block of them, or with none the junction.
type unit struct {
	stages []int
	// needs holds positions among the units.
	needs []int
}

// gather makes the units. An entry past the count of stages is the junction.
func gather(needs [][]int, count int) (units []unit) {
	neededBy := make([][]int, len(needs))
	for i := range needs {
		for _, need := range needs[i] {
			neededBy[need] = append(neededBy[need], i)
		}
	}
	alike, arrows := map[string][]int{}, make([]string, count)
	for i := range count {
		arrows[i] = fmt.Sprint(needs[i], neededBy[i])
		alike[arrows[i]] = append(alike[arrows[i]], i)
	}
	unitOf := make([]int, len(needs))
	for i := range needs {
		unitOf[i] = len(units)
		switch {
		case i == count:
			units = append(units, unit{})
		case len(alike[arrows[i]]) < minBlock:
			units = append(units, unit{stages: []int{i}})
		case alike[arrows[i]][0] == i:
			units = append(units, unit{stages: alike[arrows[i]]})
		default:
			unitOf[i] = unitOf[alike[arrows[i]][0]]
		}
	}
	for i := range needs {
		own := &units[unitOf[i]]
		for _, need := range needs[i] {
			own.needs = append(own.needs, unitOf[need])
		}
		slices.Sort(own.needs)
		own.needs = slices.Compact(own.needs)
	}
	return units
}

// spans estimates the ranks that the arrows cross, with each unit as far to the left as it can be.
func spans(units []unit) (total int) {
	ranks := make([]int, len(units))
	var rank func(i int) int
	rank = func(i int) int {
		if ranks[i] == 0 {
			ranks[i] = 1
			for _, need := range units[i].needs {
				ranks[i] = max(ranks[i], rank(need)+1)
			}
		}
		return ranks[i]
	}
	for i, u := range units {
		for _, need := range u.needs {
			if units[need].needs == nil { // it is drawn next to what needs it
				total++
			} else {
				total += rank(i) - rank(need)
			}
		}
	}
	return total
}
