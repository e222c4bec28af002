package model

import (
	"testing/synctest"

	"windlass.dev/windlass/api/v1alpha1"
)

// actAsUser does what a run's user would do at this step. If the round has just ended, it checks the round and reruns
// at once. Otherwise it performs the next action, if that is due.
func (s *simulation) actAsUser(round *roundRecord) {
	if round.ended {
		return
	}
	run := s.getRun(round.plan.name)
	if run.IsFinished() {
		s.checkRound(round, run)
		round.ended = true
		if round.number+1 < len(round.plan.rounds) && s.failure == "" {
			s.rerun(round, run)
		}
		return
	}
	if len(round.pendingActions) > 0 && s.step >= round.lastActionStep+round.pendingActions[0].delaySteps {
		s.performAction(round, run, round.pendingActions[0].verb)
		round.pendingActions = round.pendingActions[1:]
		round.lastActionStep = s.step
	}
}

func (s *simulation) rerun(previous *roundRecord, run *v1alpha1.WorkflowRun) {
	next := s.newRound(previous.plan, previous.number+1, previous.results)
	s.rounds[run.Name] = next
	stages := next.plan.rounds[next.number].rerunStages
	s.logf("user: rerun %s %v", run.Name, stages)
	s.editRun(run, func(spec *v1alpha1.WorkflowRunSpec) {
		spec.Rerun = &v1alpha1.Rerun{Count: int32(next.number), Stages: stages}
		spec.Cancel = "" // in a cluster, the admission webhook clears this
	})
}

func (s *simulation) performAction(round *roundRecord, run *v1alpha1.WorkflowRun, verb string) {
	s.logf("user: %s %s", verb, run.Name)
	switch verb {
	case verbRestartManager:
		s.manager.stop()
		synctest.Wait()
		s.startManager()
	case verbSuspend:
		s.editRun(run, func(spec *v1alpha1.WorkflowRunSpec) { spec.Suspend = true })
	case verbResume:
		delete(round.blockedPaths, run.Name)
		s.editRun(run, func(spec *v1alpha1.WorkflowRunSpec) { spec.Suspend = false })
	case verbStop:
		s.cancelRun(round, run, stopped, verb)
	case verbTerminate:
		s.cancelRun(round, run, terminated, verb)
	}
}

// cancelRun sets spec.cancel. A Stop never replaces a Terminate, which sorts after it.
func (s *simulation) cancelRun(round *roundRecord, run *v1alpha1.WorkflowRun, level interruption, mode string) {
	round.cancelLevel = max(round.cancelLevel, level)
	s.editRun(run, func(spec *v1alpha1.WorkflowRunSpec) {
		spec.Cancel = max(spec.Cancel, v1alpha1.CancelMode(mode))
	})
}

func (s *simulation) editRun(run *v1alpha1.WorkflowRun, edit func(*v1alpha1.WorkflowRunSpec)) {
	run = run.DeepCopy()
	run.Generation++
	edit(&run.Spec)
	s.failOnError(s.server.update(run))
}
