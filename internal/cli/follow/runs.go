package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

func (s *session) showRun(run *v1alpha1.WorkflowRun, at place) {
	switch status := &run.Status; {
	case status.Phase.Ended():
	case run.UID == s.subject.GetUID():
		s.showCourse(run)
	case status.StartedAt == nil && status.Reason != v1alpha1.ReasonSuspended:
		// Its Stage is running by now, so the wait needs a voice of its own.
		s.say(s.family.stageIn(at, "", string(run.UID)).stage, stateProgress(status.State, ""))
	}
	for _, stage := range run.Status.Stages {
		// These have no Stage to speak for them, or may have none.
		unmade := stage.Reason == v1alpha1.ReasonQuota || stage.Reason == v1alpha1.ReasonCreateBlocked
		if stage.Phase == v1alpha1.PhaseSkipped || stage.Phase == v1alpha1.PhaseOmitted {
			s.say(s.voiceOf(run, at, stage.Name), stateProgress(stage.State, ""))
		} else if unmade && s.voiceOf(run, at, stage.Name).said.phase == "" {
			s.say(s.voiceOf(run, at, stage.Name), stateProgress(stage.State, ""))
		}
	}
}

// voiceOf returns the voice of a stage in a run's current round.
func (s *session) voiceOf(run *v1alpha1.WorkflowRun, at place, stage string) *voice {
	round := &run.Status.Round
	return s.family.stageIn(at, stage, cmp.Or(round.Kept[stage], names.Stage(run.Name, run.UID, stage, round.Number))).stage
}

// showCourse tells of what holds up the subject as a whole. Otherwise, once it has begun, its
// message only repeats those of its stages.
func (s *session) showCourse(run *v1alpha1.WorkflowRun) {
	const suspended = "Suspended"
	switch status := &run.Status; {
	case status.Round.Interruption != nil:
		s.say(s.own, progress{phase: status.Phase, word: "Stopping", detail: ": " + status.Round.Interruption.Message})
	case status.Reason == v1alpha1.ReasonSuspended && run.Spec.Suspend:
		if s.say(s.own, progress{phase: status.Phase, word: suspended, asks: true}) {
			s.Console.Printf("  to resume: %s", s.Hints.Resume(v1alpha1.KindWorkflowRun, run))
		}
	case s.own.said.word == suspended && !run.Spec.Suspend:
		s.say(s.own, progress{phase: status.Phase, word: "Resumed"})
	case status.StartedAt == nil && status.Reason != v1alpha1.ReasonSuspended:
		s.say(s.own, stateProgress(status.State, ""))
	}
}

// reruns reports whether a rerun has been asked for since a round ended, and if so moves on to it.
func (s *session) reruns(ctx context.Context, ended *v1alpha1.WorkflowRun) bool {
	var runs v1alpha1.WorkflowRunList
	// If it fails, so has the listing before it, with a warning.
	_ = s.Client.List(ctx, &runs, client.InNamespace(ended.Namespace), client.MatchingFields{"metadata.name": ended.Name})
	i := slices.IndexFunc(runs.Items, func(run v1alpha1.WorkflowRun) bool {
		return run.UID == ended.UID && run.RerunCount() > ended.Status.Round.Number
	})
	if i < 0 {
		return false
	}
	s.showRun(ended, s.root())
	s.say(s.own, stateProgress(ended.Status.State, runDuration(&ended.Status)))
	s.round, s.own = runs.Items[i].RerunCount(), &voice{subject: s.own.subject}
	s.say(s.own, progress{phase: v1alpha1.PhasePending, word: "Rerunning", detail: fmt.Sprintf(": rerun.count is %d", s.round)})
	return true
}

// rounds returns the round that a subject is in or about to begin, and a test for the Stages that it has replaced.
func rounds(subject client.Object) (int32, func(*v1alpha1.Stage) bool) {
	run, _ := subject.(*v1alpha1.WorkflowRun)
	if run == nil || run.RerunCount() == 0 {
		return 0, func(*v1alpha1.Stage) bool { return false }
	}
	return run.RerunCount(), func(stage *v1alpha1.Stage) bool {
		name := cmp.Or(stage.Labels[v1alpha1.LabelStage], stage.Labels[v1alpha1.LabelSuperseded])
		if !metav1.IsControlledBy(stage, run) || run.Status.Round.Number == run.RerunCount() && run.Status.Round.Kept[name] == stage.Name {
			return false
		}
		for round := range run.RerunCount() {
			if stage.Name == names.Stage(run.Name, run.UID, name, round) {
				return true
			}
		}
		return false
	}
}
