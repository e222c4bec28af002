package compile

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/outputs"
)

// recordOutputReads tells each stage what is read of it, so that it stores no more than that of what
// can be large: a call's body, and the lists of a loop.
func (p *Plan) recordOutputReads() {
	all := slices.Clone(p.OutputReads)
	for _, node := range p.Stages {
		all = append(all, node.Reads...)
		// A loop over another's items reads their outputs through `item`.
		if slices.ContainsFunc(node.Reads, func(read expr.Path) bool { return len(read) > 2 && read.Overlaps("item", "outputs", outputs.Body) }) {
			for _, read := range node.Reads {
				if len(read) == 3 && read[0] == "stages" && read[2] == "items" {
					all = append(all, expr.Path{"stages", read[1], "outputs", outputs.Body})
				}
			}
		}
	}
	byStage, _ := all.GroupByStage()
	for _, node := range p.Stages {
		reads := byStage[node.Name]
		throughItems := slices.ContainsFunc(reads, func(read expr.Path) bool {
			return len(read) > 5 && read[2] == "items" && read[5] == outputs.Body
		})
		if throughItems || reads.MayRead("stages", node.Name, "outputs", outputs.Body) {
			node.keepBody()
		}
		if node.HasLoop {
			node.Origin.ReadItems = reads.MayRead("stages", node.Name, "items")
			node.Origin.Read = node.loopOutputsRead(reads)
			node.Origin.Numbers = node.filterNumberOutputs(node.Origin.Read)
		} else if node.nested != nil { // a cache entry that stands in for the graph must have these
			node.Origin.Read = outputNamesIn(reads)
		}
	}
}

// loopOutputsRead names those of a loop's outputs that some reads of it cover.
func (n *Node) loopOutputsRead(reads expr.Reads) []string {
	if n.shapes.loop == nil {
		return nil
	}
	// No output has an empty name, so only a read of them all covers that.
	if n.plan.IsSingleStage || n.Origin.ReadItems || reads.MayRead("stages", n.Name, "outputs", "") {
		return n.shapes.loop.names
	}
	return outputNamesIn(reads)
}

// filterNumberOutputs returns those of some outputs whose type is `number`.
func (n *Node) filterNumberOutputs(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	var numbers []string
	types := n.OutputTypes()
	for _, name := range names {
		if types[name] == v1alpha1.TypeNumber {
			numbers = append(numbers, name)
		}
	}
	return numbers
}

func outputNamesIn(reads expr.Reads) (names []string) {
	for _, read := range reads {
		if len(read) > 3 && read[2] == "outputs" {
			names = append(names, read[3])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// keepBody declares the built-in output `body` of the call that a stage ends in.
func (n *Node) keepBody() {
	if n.keepsBody {
		return
	}
	n.keepsBody = true
	work := n.InnermostWork()
	if n.nested != nil && n.nested.IsSingleStage {
		n.nested.Stages[0].keepBody()
	} else if kinds.Request(work) != nil && !slices.ContainsFunc(work.Outputs, func(output v1alpha1.Output) bool { return output.Name == outputs.Body }) {
		work.Outputs = append(slices.Clip(work.Outputs), v1alpha1.Output{Name: outputs.Body, Type: v1alpha1.TypeString})
	}
}
