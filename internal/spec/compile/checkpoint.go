package compile

import (
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/retry"
)

// HasCheckpoint reports whether the stage's Stage runs pods that save a checkpoint.
func (n *Node) HasCheckpoint() bool { return n.InnermostWork().Checkpoint.IsOn() }

// checkCheckpoint checks a stage's `checkpoint`, if it has one.
func (c *checker) checkCheckpoint(node *Node, scope *expr.Shape) {
	if !node.Checkpoint.IsOn() {
		return
	}
	path := node.path.Child("checkpoint")
	switch {
	case node.Uses != nil:
		c.invalidf(path, "it belongs beside the container that writes it: move it into what the stage uses")
	case !kinds.Of(&node.Work).HasFiles && node.WorkloadKind() != "":
		c.invalidf(path, "only a container or steps can have a checkpoint: remove this")
	}
	every := node.Checkpoint.Every
	if expr.HasExpr(string(every)) {
		c.checkDuration(every, path.Child("every"), scope)
		return
	}
	_, err := retry.RenderCheckpointInterval(every, nil)
	c.report(path.Child("every"), err)
}
