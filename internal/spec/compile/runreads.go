package compile

import (
	"encoding/json"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// RunReads returns what a plan reads of `run`, with all the templates and graphs that it uses.
func (p *Plan) RunReads() expr.Reads {
	var reads expr.Reads
	seen := map[*Plan]bool{p: true}
	for queue := []*Plan{p}; len(queue) > 0; queue = queue[1:] {
		plan := queue[0]
		reads = slices.Concat(reads, plan.OutputReads, plan.DefaultsReads,
			readsOf(plan.Params), readsOf(plan.Volumes), readsOf(plan.Claims))
		for _, node := range plan.Stages {
			reads = append(reads, node.Reads...)
			if library := findLibrary(node.callee, plan); library != nil {
				reads = slices.Concat(reads, library.DefaultsReads, readsOf(library.libraryDefaults.params))
			}
			if node.callee != nil && !seen[node.callee] {
				seen[node.callee] = true
				queue = append(queue, node.callee)
			}
		}
	}
	return sortAndDeduplicate(slices.DeleteFunc(reads, func(read expr.Path) bool { return read[0] != "run" }))
}

// readsOf returns what the strings of a list of declarations read.
func readsOf[Declaration any](declared []Declaration) expr.Reads {
	raw, _ := json.Marshal(declared) // a decoded spec always encodes
	return expr.ValueReads(&v1alpha1.Value{Raw: raw})
}
