package runtree

import "windlass.dev/windlass/api/v1alpha1"

// Stopping reports whether a run, a stage or an item has been told to stop, and has not ended yet.
func (n *Node) Stopping() bool {
	if n.Path == "" {
		return RunIsStopping(n.Run)
	}
	return n.Execution != nil && !n.Phase.Ended() && (n.Execution.Launch.Stop != nil || n.Stage.Spec.Cancel != "")
}

// RunIsStopping reports whether a run has been cancelled, deleted or timed out, and has not ended yet.
func RunIsStopping(run *v1alpha1.WorkflowRun) bool {
	if run.Status.Phase.Ended() {
		return false
	}
	return run.Spec.Cancel != "" || run.Status.Round.Interruption != nil || run.DeletionTimestamp != nil
}
