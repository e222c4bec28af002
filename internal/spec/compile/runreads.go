package compile

import (
	"encoding/json"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// RunReads returns what the plan reads of `run`, including what its callees read. A cache key needs it.
func (p *Plan) RunReads() expr.Reads {
	var reads expr.Reads
	for _, plan := range p.reachablePlans() {
		reads = slices.Concat(reads, plan.OutputReads, plan.DefaultsReads,
			readsOf(plan.Params), readsOf(plan.Volumes), readsOf(plan.Claims))
		for _, node := range plan.Stages {
			reads = append(reads, node.Reads...)
			if library := findLibrary(node.callee, plan); library != nil {
				reads = slices.Concat(reads, library.DefaultsReads, readsOf(library.libraryDefaults.params))
			}
		}
	}
	return sortAndDeduplicate(slices.DeleteFunc(reads, func(read expr.Path) bool { return read[0] != "run" }))
}

// readsOf returns what the expressions anywhere in a list of declarations read.
func readsOf[Declaration any](declarations []Declaration) expr.Reads {
	raw, _ := json.Marshal(declarations) // A decoded spec always encodes.
	return expr.ValueReads(&v1alpha1.Value{Raw: raw})
}
