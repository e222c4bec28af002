package follow

import (
	"context"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/view/runtree"
)

func (s *session) showStage(ctx context.Context, stage *v1alpha1.Stage, at place) {
	status, v := &stage.Status, at.stage
	s.seekPods(ctx, stage, at)
	switch {
	case stage.Spec.Origin.Shard != nil: // its loop speaks for it
		s.showFailures(ctx, stage, at)
		return
	case status.Loop != nil:
		s.showLoop(ctx, stage, at)
		return
	case status.Phase.Ended() || status.Reason == v1alpha1.ReasonBackoff:
		s.awaitLogs(ctx, stage, v)
	}
	record := status.ExecutionStatus
	if runtree.WorkOf(stage).Uses != nil && record.Launch.Name != "" && !record.Phase.Ended() && record.Launch.Stop == nil {
		record.Reason, record.Message = "", "" // they repeat those of its nested run
	}
	line := executionProgress(&record)
	line.asks = record.Reason == v1alpha1.ReasonApproval
	switch news := s.say(v, line); {
	case news && line.asks:
		s.showAnswers(stage, at)
	case news && record.Reason == v1alpha1.ReasonSuspended && stage.UID == s.subject.GetUID():
		s.Console.Printf("  to resume: %s", s.Hints.Resume(v1alpha1.KindStage, stage))
	}
}

// showAnswers gives the commands that answer an approval, with a blank for each output that it requires.
func (s *session) showAnswers(stage *v1alpha1.Stage, at place) {
	run, _ := s.subject.(*v1alpha1.WorkflowRun)
	path, advice := strings.TrimPrefix(at.path, s.root().path+"/"), ""
	if len(console.RequiredOutputs(stage)) > 0 {
		advice = ", with your own outputs"
	}
	s.Console.Printf("  to approve%s: %s", advice, s.Hints.Answer(run, path, stage, true))
	s.Console.Printf("  to reject: %s", s.Hints.Answer(run, path, stage, false))
}
