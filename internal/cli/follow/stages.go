package follow

import (
	"cmp"
	"context"

	"windlass.dev/windlass/api/v1alpha1"
)

func (s *session) showStage(ctx context.Context, stage *v1alpha1.Stage, at place) {
	status, v := &stage.Status, at.stage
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
	record := status.Execution
	if workload(stage).Uses != nil && record.Launch.Name != "" && !record.Phase.Ended() && record.Launch.Stop == nil {
		record.Reason, record.Message = "", "" // they repeat those of its nested run
	}
	line := executionProgress(&record)
	line.asks = record.Reason == v1alpha1.ReasonApproval
	switch news := s.say(v, line); {
	case news && line.asks:
		s.showAnswers(stage)
	case news && record.Reason == v1alpha1.ReasonSuspended && stage.UID == s.subject.GetUID():
		s.Console.Printf("  to resume: %s", s.Kubectl.Resume(v1alpha1.KindStage, stage))
	}
}

// workload returns the work that a Stage comes down to, through the templates that it uses.
func workload(stage *v1alpha1.Stage) *v1alpha1.Work {
	if calls := stage.Spec.Origin.Calls; len(calls) > 0 {
		return &calls[len(calls)-1].Work
	}
	return &stage.Spec.Work
}

var blanks = map[v1alpha1.ValueType]string{
	v1alpha1.TypeString: `""`, v1alpha1.TypeInteger: "0", v1alpha1.TypeNumber: "0",
	v1alpha1.TypeBoolean: "false", v1alpha1.TypeArray: "[]", v1alpha1.TypeObject: "{}",
}

// showAnswers gives the commands that answer an approval, with a blank for each output that it requires.
func (s *session) showAnswers(stage *v1alpha1.Stage) {
	yes, advice := v1alpha1.Result{Phase: v1alpha1.PhaseSucceeded, Outputs: v1alpha1.Values{}}, ""
	for _, output := range workload(stage).Outputs {
		if output.Value == nil && output.Default == nil && !output.Optional {
			yes.Outputs[output.Name] = v1alpha1.Value{Raw: []byte(blanks[cmp.Or(output.Type, v1alpha1.TypeString)])}
			advice = ", with your own outputs"
		}
	}
	s.Console.Printf("  to approve%s: %s", advice, s.Kubectl.Answer(stage, yes))
	s.Console.Printf("  to reject: %s", s.Kubectl.Answer(stage, v1alpha1.Result{Phase: v1alpha1.PhaseFailed}))
}
