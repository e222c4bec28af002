package follow

import (
	"context"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/view/runtree"
)

// handleStage prints a Stage's new state, and the commands to type if it waits for the user.
func (s *session) handleStage(ctx context.Context, stage *v1alpha1.Stage, position position) {
	s.findMissedPods(ctx, stage, position)
	if stage.Spec.Origin.Shard != nil {
		// The shard's loop prints the counts.
		s.printFailedItems(ctx, stage, position)
		return
	}
	if stage.Status.Loop != nil {
		s.handleLoop(ctx, stage, position)
		return
	}
	status := stage.Status.ExecutionStatus
	if status.Phase.Ended() || status.Reason == v1alpha1.ReasonBackoff {
		waitForStageLogs(ctx, stage, position.tracker)
	}
	hasActiveNestedRun := runtree.WorkOf(stage).Uses != nil && status.Launch.Name != "" && !status.Phase.Ended()
	if hasActiveNestedRun && status.Launch.Stop == nil {
		// The reason and the message repeat those of a nested stage, which has its own line.
		status.Reason, status.Message = "", ""
	}
	line := newExecutionLine(&status)
	line.needsUser = status.Reason == v1alpha1.ReasonApproval
	isNew := s.printIfNew(position.tracker, line)
	switch {
	case isNew && line.needsUser:
		s.printApprovalCommands(stage, position)
	case isNew && status.Reason == v1alpha1.ReasonSuspended && stage.UID == s.subject.GetUID():
		s.Console.Printf("  to resume: %s", s.Hints.Resume(v1alpha1.KindStage, stage))
	}
}

func (s *session) printApprovalCommands(stage *v1alpha1.Stage, position position) {
	run, _ := s.subject.(*v1alpha1.WorkflowRun) // It is nil for a standalone Stage.
	pathInRun := strings.TrimPrefix(position.path, s.rootPosition().path+"/")
	label := "to approve"
	if len(console.RequiredOutputs(stage)) > 0 {
		label += ", with your own outputs"
	}
	s.Console.Printf("  %s: %s", label, s.Hints.Approve(run, pathInRun, stage))
	s.Console.Printf("  to reject: %s", s.Hints.Reject(run, pathInRun, stage))
}
