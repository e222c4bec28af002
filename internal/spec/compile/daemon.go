package compile

import (
	"slices"

	"windlass.dev/windlass/internal/spec/kinds"
)

// IsDaemon reports whether the stage, or a template inlined in it, is a daemon.
func (n *Node) IsDaemon() bool {
	return n.Daemon || slices.ContainsFunc(n.inlined, func(inner *Node) bool { return inner.Daemon })
}

// checkDaemon checks that a daemon is one container, without a loop and without outputs.
func (c *checker) checkDaemon(node *Node) {
	path := node.path.Child("daemon")
	innermost := node.innermost()
	switch {
	case node.nested != nil && node.nested.IsSingleStage && node.nested.Stages[0].IsDaemon():
		c.invalidf(node.path.Child("uses"),
			"the template is a daemon, which cannot run nested: use it from a plain stage of a workflow")
	case !node.IsDaemon() || node.mayInlineUnknown():
		// There is nothing to check, or not yet.
	case node.HasLoop:
		c.invalidf(path, "a daemon is one pod with one address: to have one for each item, "+
			"put it in a template with stages and loop over that")
	case kinds.Container(&innermost.Work) == nil && node.WorkloadKind() != "":
		c.invalidf(path, "only a container can be a daemon: remove this")
	case len(innermost.Outputs) > 0:
		stageName := node.Name
		if node.plan.IsSingleStage || node.isStandalone() {
			stageName = "NAME"
		}
		c.invalidf(path, "what needs a daemon starts before it ends, so it can have no outputs: "+
			"remove them, and read stages.%s.ip", stageName)
	}
}
