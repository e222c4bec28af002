package dag

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// A daemon is a stage whose pod keeps running for other stages to use, such as a database for tests. The stages that
// need it start once it is ready, and the run stops it when they have all ended.

// DaemonStopped is the state of a daemon that has been cancelled. A daemon runs until then, so that is a success.
var DaemonStopped = v1alpha1.State{Phase: v1alpha1.PhaseSucceeded, Message: "the daemon is no longer needed"}

// isServing reports whether a stage is a daemon that is ready and has not ended.
func (w *walk) isServing(node *compile.Node) bool {
	result := w.results[node.Index]
	return !result.Phase.Ended() && result.daemonIP() != ""
}

// daemonIP returns the address of a daemon that has become ready. It is empty for any other stage.
func (r stageResult) daemonIP() string {
	if r.stage == nil {
		return ""
	}
	return r.stage.Status.Launch.IP
}

// stopUnneededDaemons stops the daemons among some stages once all the others have ended.
func (w *walk) stopUnneededDaemons(nodes []*compile.Node) {
	mayUseDaemons := func(node *compile.Node) bool { return !node.IsDaemon() && !w.hasEnded(node) }
	if slices.ContainsFunc(nodes, mayUseDaemons) {
		return
	}
	for _, node := range nodes {
		stage := w.results[node.Index].stage
		if stage == nil || w.hasEnded(node) {
			continue
		}
		if stage.Spec.Cancel == "" && w.controlsFor(node).Cancel == "" {
			stop := v1alpha1.RunControls{Cancel: v1alpha1.CancelStop}
			w.ControlUpdates = append(w.ControlUpdates, ControlUpdate{Stage: stage, RunControls: stop})
		}
	}
}

// hideDaemonStop returns the variables of a stage as the other stages of the same graph see them. To them, a daemon
// that the run has stopped still looks as it did while it was serving. Otherwise a `when` that was false at that time
// could become true at the end of the run.
func hideDaemonStop(node *compile.Node, variables v1alpha1.StageVariables) v1alpha1.StageVariables {
	if !node.IsDaemon() || variables.IP == "" || isFailure(variables.Phase) {
		return variables
	}
	running := v1alpha1.Outcome{State: v1alpha1.State{Phase: v1alpha1.PhaseRunning}}
	return v1alpha1.StageVariables{Outcome: running, IP: variables.IP}
}
