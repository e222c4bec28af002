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

const wordSuspended = "Suspended"

// handleRun prints what only a run's status says: why the run waits, and which stages have no Stage object.
func (s *session) handleRun(run *v1alpha1.WorkflowRun, position position) {
	if !run.Status.Phase.Ended() {
		if run.UID == s.subject.GetUID() {
			s.printSubjectRunState(run)
		} else if isWaitingToBegin(run) {
			// The Stage of this nested run is already Running, and its tracker would refuse a Pending line.
			ownPosition := s.descendants.stagePosition(position, "", string(run.UID))
			s.printIfNew(ownPosition.tracker, newStatusLine(run.Status.State, ""))
		}
	}
	for _, stage := range run.Status.Stages {
		neverRuns := stage.Phase == v1alpha1.PhaseSkipped || stage.Phase == v1alpha1.PhaseOmitted
		// These reasons mean either that the Stage cannot be created, or that it exists and cannot create its pod.
		mayLackObject := stage.Reason == v1alpha1.ReasonQuota || stage.Reason == v1alpha1.ReasonCreateBlocked
		if !neverRuns && !mayLackObject {
			continue
		}
		tracker := s.stageTracker(run, position, stage.Name)
		if neverRuns || tracker.lastLine.phase == "" {
			s.printIfNew(tracker, newStatusLine(stage.State, ""))
		}
	}
}

func isWaitingToBegin(run *v1alpha1.WorkflowRun) bool {
	return run.Status.StartedAt == nil && run.Status.Reason != v1alpha1.ReasonSuspended
}

// stageTracker returns the tracker of a stage in a run's current round.
func (s *session) stageTracker(run *v1alpha1.WorkflowRun, runPosition position, stageName string) *tracker {
	round := &run.Status.Round
	objectName := cmp.Or(round.Kept[stageName], names.Stage(run.Name, run.UID, stageName, round.Number))
	return s.descendants.stagePosition(runPosition, stageName, objectName).tracker
}

// printSubjectRunState prints what affects the outermost run as a whole. It skips the run's other messages, because
// those only repeat the messages of its stages.
func (s *session) printSubjectRunState(run *v1alpha1.WorkflowRun) {
	status := &run.Status
	switch {
	case status.Round.Interruption != nil:
		detail := ": " + status.Round.Interruption.Message
		s.printIfNew(s.subjectTracker, statusLine{phase: status.Phase, word: "Stopping", detail: detail})
	case status.Reason == v1alpha1.ReasonSuspended && run.Spec.Suspend:
		isNew := s.printIfNew(s.subjectTracker, statusLine{phase: status.Phase, word: wordSuspended, needsUser: true})
		if isNew {
			s.Console.Printf("  to resume: %s", s.Hints.Resume(v1alpha1.KindWorkflowRun, run))
		}
	case s.subjectTracker.lastLine.word == wordSuspended && !run.Spec.Suspend:
		s.printIfNew(s.subjectTracker, statusLine{phase: status.Phase, word: "Resumed"})
	case isWaitingToBegin(run):
		s.printIfNew(s.subjectTracker, newStatusLine(status.State, ""))
	}
}

// advanceToRerun checks whether somebody has asked for a rerun since a round ended. If so, it prints the end of that
// round, switches the session to the next, and reports true.
func (s *session) advanceToRerun(ctx context.Context, ended *v1alpha1.WorkflowRun) bool {
	var runs v1alpha1.WorkflowRunList
	// If this fails, the list just before it has failed too, and has printed a warning.
	_ = s.Client.List(ctx, &runs,
		client.InNamespace(ended.Namespace), client.MatchingFields{"metadata.name": ended.Name})
	i := slices.IndexFunc(runs.Items, func(run v1alpha1.WorkflowRun) bool {
		return run.UID == ended.UID && run.RerunCount() > ended.Status.Round.Number
	})
	if i < 0 {
		return false
	}
	s.handleRun(ended, s.rootPosition())
	s.printIfNew(s.subjectTracker, newStatusLine(ended.Status.State, runDuration(&ended.Status)))

	s.round = runs.Items[i].RerunCount()
	s.subjectTracker = &tracker{prefix: s.subjectTracker.prefix}
	s.printIfNew(s.subjectTracker, statusLine{
		phase:  v1alpha1.PhasePending,
		word:   "Rerunning",
		detail: fmt.Sprintf(": rerun.count is %d", s.round),
	})
	return true
}

// isFromEarlierRound reports whether a Stage belongs to a round that had been rerun before the following began. A Stage
// that the current round has kept does not count as earlier.
func isFromEarlierRound(stage *v1alpha1.Stage, subject client.Object) bool {
	run, isRun := subject.(*v1alpha1.WorkflowRun)
	if !isRun || !metav1.IsControlledBy(stage, run) {
		return false
	}
	stageName := stageNameOf(stage)
	if run.Status.Round.Number == run.RerunCount() && run.Status.Round.Kept[stageName] == stage.Name {
		return false
	}
	for round := range run.RerunCount() {
		if stage.Name == names.Stage(run.Name, run.UID, stageName, round) {
			return true
		}
	}
	return false
}
