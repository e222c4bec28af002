package compile

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/outputs"
)

// recordOutputReads records on each stage which of its outputs the rest of the plan reads. A stage stores the outputs
// that can be large, which are an HTTP response's body and a loop's lists, only if something reads them.
func (p *Plan) recordOutputReads() {
	allReads := slices.Clone(p.OutputReads)
	for _, node := range p.Stages {
		allReads = append(allReads, node.Reads...)
		allReads = append(allReads, bodiesReadThroughItem(node.Reads)...)
	}
	readsByStage, _ := allReads.GroupByStage()
	for _, node := range p.Stages {
		reads := readsByStage[node.Name]
		if slices.ContainsFunc(reads, isBodyOfItem) || reads.MayRead("stages", node.Name, "outputs", outputs.Body) {
			node.keepBody()
		}
		if node.HasLoop {
			node.Origin.ReadItems = reads.MayRead("stages", node.Name, "items")
			node.Origin.Read = node.loopOutputsRead(reads)
			node.Origin.Numbers = node.filterNumberOutputs(node.Origin.Read)
		} else if node.nested != nil { // A cache entry can replace the nested run only if it has these outputs.
			node.Origin.Read = outputNamesIn(reads)
		}
	}
}

// bodiesReadThroughItem handles a stage that loops over `stages.NAME.items` and reads `item.outputs.body`. It returns a
// read of the body of each such stage.
func bodiesReadThroughItem(reads expr.Reads) expr.Reads {
	isItemBody := func(read expr.Path) bool { return len(read) > 2 && read.Overlaps("item", "outputs", outputs.Body) }
	if !slices.ContainsFunc(reads, isItemBody) {
		return nil
	}
	var bodies expr.Reads
	for _, read := range reads {
		if len(read) == 3 && read[0] == "stages" && read[2] == "items" {
			bodies = append(bodies, expr.Path{"stages", read[1], "outputs", outputs.Body})
		}
	}
	return bodies
}

// isBodyOfItem reports whether a read of a stage has the form `stages.NAME.items[].outputs.body`.
func isBodyOfItem(read expr.Path) bool {
	return len(read) > 5 && read[2] == "items" && read[5] == outputs.Body
}

// loopOutputsRead returns the names of the loop's outputs that have to be collected, given the reads of the loop.
func (n *Node) loopOutputsRead(reads expr.Reads) []string {
	if n.shapes.loop == nil {
		return nil
	}
	// No output has an empty name, so only a read of the whole `outputs` map matches this path.
	readsAllOutputs := reads.MayRead("stages", n.Name, "outputs", "")
	if n.plan.IsSingleStage || n.Origin.ReadItems || readsAllOutputs {
		return n.shapes.loop.names
	}
	return outputNamesIn(reads)
}

// filterNumberOutputs returns those of the named outputs whose type is `number`.
func (n *Node) filterNumberOutputs(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	var numbers []string
	outputTypes := n.OutputTypes()
	for _, name := range names {
		if outputTypes[name] == v1alpha1.TypeNumber {
			numbers = append(numbers, name)
		}
	}
	return numbers
}

// outputNamesIn returns the sorted names in the reads that have the form `stages.STAGE.outputs.NAME`.
func outputNamesIn(reads expr.Reads) []string {
	var names []string
	for _, read := range reads {
		if len(read) > 3 && read[2] == "outputs" {
			names = append(names, read[3])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// keepBody declares the built-in output `body`, if the stage's workload is an HTTP call. The agent stores a response's
// body only if it is declared.
func (n *Node) keepBody() {
	if n.keepsBody {
		return
	}
	n.keepsBody = true
	if n.nested != nil && n.nested.IsSingleStage {
		n.nested.Stages[0].keepBody()
		return
	}
	work := n.InnermostWork()
	isBody := func(output v1alpha1.Output) bool { return output.Name == outputs.Body }
	if kinds.Request(work) != nil && !slices.ContainsFunc(work.Outputs, isBody) {
		// The clip makes append copy the slice, which other callers of the same template share.
		work.Outputs = append(slices.Clip(work.Outputs), v1alpha1.Output{Name: outputs.Body, Type: v1alpha1.TypeString})
	}
}
