package dag

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// serving reports whether a stage is a daemon that is ready and has not ended.
func (w *walk) serving(node *compile.Node) bool {
	known := w.results[node.Index]
	return !known.Phase.Ended() && known.ip() != ""
}

func (r result) ip() string {
	if r.stage == nil {
		return ""
	}
	return r.stage.Status.Launch.IP
}

// settled reports whether a stage's needs have come as far as it waits for.
func (w *walk) settled(node *compile.Node) bool {
	return !slices.ContainsFunc(node.Dependencies, func(need *compile.Node) bool { return !w.results[need.Index].Phase.Ended() && !w.serving(need) })
}

// dismiss stops a graph's daemons once its other stages have ended.
func (w *walk) dismiss(graph []*compile.Node) {
	if slices.ContainsFunc(graph, func(node *compile.Node) bool { return !node.IsDaemon() && !w.results[node.Index].Phase.Ended() }) {
		return
	}
	for _, node := range graph {
		if known := w.results[node.Index]; known.stage != nil && !known.Phase.Ended() && known.stage.Spec.Cancel == "" && w.orders(node).Cancel == "" {
			w.ControlUpdates = append(w.ControlUpdates, ControlUpdate{Stage: known.stage, RunControls: v1alpha1.RunControls{Cancel: v1alpha1.CancelStop}})
		}
	}
}

// asNeed is how a stage of the same graph sees a daemon that was stopped: as it was while it
// served. Otherwise a `when` that was false then could come true at the end.
func asNeed(node *compile.Node, facts v1alpha1.StageVariables) v1alpha1.StageVariables {
	if node.IsDaemon() && facts.IP != "" && facts.Phase != v1alpha1.PhaseFailed && facts.Phase != v1alpha1.PhaseError {
		return v1alpha1.StageVariables{Outcome: v1alpha1.Outcome{State: v1alpha1.State{Phase: v1alpha1.PhaseRunning}}, IP: facts.IP}
	}
	return facts
}

// revive has the daemons run again if anything else does, since that may rely on them. What
// succeeded beside them is still kept.
func (w *walk) revive(next *v1alpha1.RoundStatus, again []bool) {
	for _, node := range w.main {
		if node.IsDaemon() && slices.Contains(again, true) {
			delete(next.Kept, node.Name)
		}
	}
}
