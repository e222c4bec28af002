package runtree

import (
	"strconv"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/outputs"
)

// Title names the node for use in a sentence, as in "stage deploy" or "item deploy#1 (lima)".
func (n *Node) Title() string {
	if n.IsRoot() {
		return "run " + n.Name
	}
	title := "stage " + n.Path
	if n.Index != nil {
		title = "item " + n.Path
	}
	if n.ItemLabel != "" {
		title += " (" + n.ItemLabel + ")"
	}
	return title
}

// DisplayName names the node in a list of its siblings, as in "deploy" or "#1 lima".
func (n *Node) DisplayName() string {
	if n.Index == nil || n.ItemLabel == "" {
		return n.Name
	}
	return n.Name + " " + n.ItemLabel
}

// Work returns the workload of a stage or an item. It is empty if that is not known.
func (n *Node) Work() *v1alpha1.Work {
	switch {
	case n.Stage != nil:
		return WorkOf(n.Stage)
	case n.Definition != nil:
		return n.Definition.InnermostWork()
	}
	return &v1alpha1.Work{}
}

// WorkOf returns the workload of a Stage. If the Stage uses templates, that is the workload of the innermost one.
func WorkOf(stage *v1alpha1.Stage) *v1alpha1.Work {
	if calls := stage.Spec.Origin.Calls; len(calls) > 0 {
		return &calls[len(calls)-1].Work
	}
	return &stage.Spec.Work
}

// Outputs returns the outputs of the run, the stage or the item.
func (n *Node) Outputs() v1alpha1.Values {
	switch {
	case n.IsRoot():
		return outputs.OfRun(&n.Run.Status)
	case n.Execution != nil:
		return n.Execution.Outputs
	}
	return nil
}

// Failed reports whether the node's phase is Failed or Error.
func (n *Node) Failed() bool {
	return n.Phase == v1alpha1.PhaseFailed || n.Phase == v1alpha1.PhaseError
}

// AllowsFailure reports whether the node is a stage whose failure does not fail its run.
func (n *Node) AllowsFailure() bool { return n.Definition != nil && n.Definition.AllowFailure }

// AwaitsApproval reports whether the node is an approval that nobody has answered yet.
func (n *Node) AwaitsApproval() bool {
	isApproval := n.Stage != nil && n.Work().Approval != nil
	return isApproval && n.Phase == v1alpha1.PhaseWaiting && n.Stage.Spec.Result == nil
}

// Stopping reports whether a run, a stage or an item has been told to stop and has not ended yet.
func (n *Node) Stopping() bool {
	if n.IsRoot() {
		return RunIsStopping(n.Run)
	}
	if n.Execution == nil || n.Phase.Ended() {
		return false
	}
	return n.Execution.Launch.Stop != nil || n.Stage.Spec.Cancel != ""
}

// RunIsStopping reports whether a run has been cancelled or deleted or has timed out, and has not ended yet.
func RunIsStopping(run *v1alpha1.WorkflowRun) bool {
	if run.Status.Phase.Ended() {
		return false
	}
	return run.Spec.Cancel != "" || run.Status.Round.Interruption != nil || run.DeletionTimestamp != nil
}

// StartTime returns when a stage or an item began, or the zero time if it has not.
func (n *Node) StartTime() time.Time {
	if n.Execution == nil || n.Execution.StartedAt == nil {
		return time.Time{}
	}
	return n.Execution.StartedAt.Time
}

// Duration returns how long the node took, or has taken so far. The boolean is false if it has not begun.
func (n *Node) Duration(now time.Time) (time.Duration, bool) {
	if n.IsRoot() {
		return RunDuration(n.Run, now)
	}
	if n.Execution == nil || n.Execution.StartedAt == nil {
		return 0, false
	}
	end := now
	if n.Execution.FinishedAt != nil {
		end = n.Execution.FinishedAt.Time
	}
	return max(0, end.Sub(n.Execution.StartedAt.Time)), true
}

// RunDuration is Duration for a run. It is in whole seconds, because a run's timestamps are.
func RunDuration(run *v1alpha1.WorkflowRun, now time.Time) (time.Duration, bool) {
	if run.Status.StartedAt == nil {
		return 0, false
	}
	end := now
	if run.Status.FinishedAt != nil {
		end = run.Status.FinishedAt.Time
	}
	return max(0, end.Sub(run.Status.StartedAt.Time)).Truncate(time.Second), true
}

// PodNames returns the names of the pods that a stage or an item has created, oldest first. They may have been deleted.
func (n *Node) PodNames() []string {
	if n.Execution == nil || n.Loop != nil || !kinds.IsPod(n.Work()) {
		return nil
	}
	var pods []string
	latest := n.Execution.Launch
	for number := range latest.Number {
		pods = append(pods, n.launchName(number))
	}
	if latest.Name != "" {
		pods = append(pods, latest.Name)
	}
	return pods
}

// launchName returns the name of the pod or the nested run of one launch. Launches are counted from 0.
func (n *Node) launchName(number int32) string {
	owner := n.StatusOwner
	if n.Index == nil {
		return names.Launch(owner.Name, owner.UID, number)
	}
	latest := n.Execution.Launch
	if latest.Name != "" && latest.Name != names.ItemLaunch(owner.Name, owner.UID, *n.Index, latest.Number) {
		// A rerun has kept this item, so its pods are named after an earlier round's Stage. Their names differ from
		// the latest one only in the number at the end.
		prefix := strings.TrimSuffix(latest.Name, strconv.Itoa(int(latest.Number)))
		return prefix + strconv.Itoa(int(number))
	}
	return names.ItemLaunch(owner.Name, owner.UID, *n.Index, number)
}
