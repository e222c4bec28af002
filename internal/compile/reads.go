package compile

import (
	"maps"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/outputs"
)

// noteWhatIsRead tells each stage what is read of it, so that it stores no more than that of what
// can be large: a call's body, and the lists of a loop.
func (p *Plan) noteWhatIsRead() {
	byStage := map[string]expr.Reads{}
	collect := func(reads expr.Reads) {
		for _, read := range reads {
			if read[0] == "stages" {
				byStage[read[1]] = append(byStage[read[1]], read)
			}
		}
	}
	collect(p.OutputReads)
	for _, node := range p.Stages {
		collect(node.Reads)
	}
	for _, node := range p.Stages {
		reads := byStage[node.Name]
		throughItems := slices.ContainsFunc(reads, func(read expr.Path) bool {
			return len(read) > 5 && read[2] == "items" && read[5] == outputs.Body
		})
		if throughItems || reads.Cover("stages", node.Name, "outputs", outputs.Body) {
			node.keepBody()
		}
		if !node.Looped {
			continue
		}
		node.Origin.ReadItems = reads.Cover("stages", node.Name, "items")
		for _, name := range slices.Sorted(maps.Keys(node.shapes.outputs)) {
			if p.Single || node.Origin.ReadItems || reads.Cover("stages", node.Name, "outputs", name) {
				node.Origin.Read = append(node.Origin.Read, name)
			}
		}
	}
}

// keepBody declares the built-in output `body` of the call that a stage ends in.
func (n *Node) keepBody() {
	if n.keepsBody {
		return
	}
	n.keepsBody = true
	work := n.Innermost()
	if n.nested != nil && n.nested.Single {
		n.nested.Stages[0].keepBody()
	} else if work.HTTP != nil && !slices.ContainsFunc(work.Outputs, func(output v1alpha1.Output) bool { return output.Name == outputs.Body }) {
		work.Outputs = append(slices.Clip(work.Outputs), v1alpha1.Output{Name: outputs.Body, Type: v1alpha1.TypeString})
	}
}
