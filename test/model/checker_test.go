package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

type phase = v1alpha1.Phase

const (
	succeeded = v1alpha1.PhaseSucceeded
	failed    = v1alpha1.PhaseFailed
	errored   = v1alpha1.PhaseError
	cancelled = v1alpha1.PhaseCancelled
	skipped   = v1alpha1.PhaseSkipped
	omitted   = v1alpha1.PhaseOmitted
)

// interruption says whether work may have been cut short by a cancellation, a timeout or failFast. The levels are
// ordered, so max combines them.
type interruption int

const (
	uninterrupted interruption = iota
	// stopped interrupts a graph's main stages, but lets its `finally` run.
	stopped
	// terminated interrupts `finally` too.
	terminated
)

// roundChecker is the sequential model. It goes through a finished round one stage at a time, as the docs describe it.
// If nothing was interrupted, it allows exactly one phase for each stage, and one set of launches. Otherwise the result
// depends on timing, so it allows several phases, and continues from the one that the controllers reported.
type roundChecker struct {
	round *roundRecord
	failf func(format string, values ...any)
	// unexplainedLaunches starts as all the round's launches. The model removes each one that it expects.
	unexplainedLaunches map[string]*launch
}

// checkRound compares a finished round with the model.
func (s *simulation) checkRound(round *roundRecord, run *v1alpha1.WorkflowRun) {
	for _, launch := range s.activeLaunches {
		if launch.round == round {
			s.failf("%s is still running, though its run has ended", launch.path)
		}
	}
	if s.mayDeadlock && run.Status.Reason != v1alpha1.ReasonInvalidSpec {
		return
	}
	plan := round.plan
	checker := roundChecker{round: round, failf: s.failf, unexplainedLaunches: maps.Clone(round.launches)}
	round.results.resetForRound(plan.graph, plan.rounds[round.number].rerunStages)
	checker.checkRun(plan.graph, run, round.results, round.cancelLevel, plan.targets)
	for _, path := range slices.Sorted(maps.Keys(checker.unexplainedLaunches)) {
		s.failf("%s should not have started", path)
	}
}

func (c roundChecker) expectPhase(subject string, got phase, allowed ...phase) {
	if !slices.Contains(allowed, got) {
		c.failf("%s is %q, but should be one of %v", subject, got, allowed)
	}
}

// runChecker is the model's state while it goes through one run, which may be nested.
type runChecker struct {
	roundChecker
	runPath string
	results graphResults
	// phases has the phase that the run reports for each stage.
	phases map[string]phase
	// endVersions has the API server's version at which each stage, and everything that it needs, had ended.
	endVersions map[*stagePlan]int
	// mainOutcome is the run's phase before `finally`.
	mainOutcome phase
}

// checkRun checks a run's main stages, its `finally` and its final phase. external is the interruption that came from
// outside the run: from the user, or from the stage that started it.
func (c roundChecker) checkRun(
	graph *graphPlan, run *v1alpha1.WorkflowRun, results graphResults, external interruption, targets []string,
) {
	r := &runChecker{
		roundChecker: c,
		runPath:      stringParam(run, "path"),
		results:      results,
		phases:       reportedPhases(run),
		endVersions:  map[*stagePlan]int{},
	}
	status := &run.Status
	if status.StartedAt == nil {
		if external == uninterrupted || status.Phase != cancelled {
			c.failf("%s never began: %v", r.runPath, status.State)
		}
		return
	}
	mayHaveTimedOut := graph.timeout > 0 && status.FinishedAt.Sub(status.StartedAt.Time) >= graph.timeout
	worst := worstPhase(graph.stages, r.phases)
	level := external
	if mayHaveTimedOut || (graph.failFast && worst != succeeded) {
		level = max(level, stopped)
	}
	allCompleted := r.checkStages(graph.stages, selectTargets(graph, targets), level, 0)
	allowed := allowedOutcomes(worst, allCompleted, external)
	if mayHaveTimedOut && status.Reason == v1alpha1.ReasonTimedOut {
		allowed = []phase{failed}
	}
	if len(graph.finally) > 0 {
		r.mainOutcome = cmp.Or(status.Round.Ending, &v1alpha1.GraphOutcome{}).Phase
		c.expectPhase("run.phase in "+r.runPath, r.mainOutcome, allowed...)
		allowed = r.checkFinally(graph.finally, external)
	}
	c.expectPhase(r.runPath, status.Phase, allowed...)
}

// checkFinally checks the stages in `finally`, and returns the phases that the run may end in.
func (r *runChecker) checkFinally(stages []*stagePlan, external interruption) []phase {
	level := uninterrupted
	if external == terminated {
		level = terminated
	}
	mainEndVersion := 0
	for _, version := range r.endVersions {
		mainEndVersion = max(mainEndVersion, version)
	}
	allCompleted := r.checkStages(stages, stages, level, mainEndVersion)
	if r.mainOutcome != succeeded {
		return []phase{r.mainOutcome}
	}
	return allowedOutcomes(worstPhase(stages, r.phases), allCompleted, level)
}

// checkStages checks each stage's phase and launches, and reports whether all completed without being interrupted.
// Only the selected stages may run, and none may start before the version notBefore.
func (r *runChecker) checkStages(stages, selected []*stagePlan, level interruption, notBefore int) bool {
	allCompleted := true
	for _, stage := range stages {
		r.endVersions[stage] = notBefore
		for _, need := range stage.allNeeds() {
			r.endVersions[stage] = max(r.endVersions[stage], r.endVersions[need])
		}
		got, result := r.phases[stage.name], r.results[stage.name]
		unexplainedBefore := len(r.unexplainedLaunches)
		allowed := []phase{omitted}
		if result.survivesRerun() {
			allowed = []phase{result.phase}
		} else if slices.Contains(selected, stage) {
			allowed = r.checkStage(stage, level)
		}
		allCompleted = allCompleted && got != cancelled && slices.Contains(allowed, got)
		// A stage that launched nothing may have been interrupted before it started.
		launchedNothing := len(r.unexplainedLaunches) == unexplainedBefore
		if level != uninterrupted && !result.survivesRerun() && launchedNothing {
			allowed = append(allowed, omitted)
		}
		r.expectPhase(r.runPath+"/"+stage.name, got, allowed...)
		result.phase = got
	}
	return allCompleted
}

// checkStage checks a stage's launches, and returns the phases that it may end in.
func (r *runChecker) checkStage(stage *stagePlan, level interruption) []phase {
	for _, need := range stage.allNeeds() {
		got := r.phases[need.name]
		satisfied := got == succeeded || got == skipped || (isFailure(got) && need.allowFailure)
		if !satisfied && !stage.always {
			return []phase{omitted}
		}
	}
	switch {
	case stage.when.kind == unevaluable:
		return []phase{errored}
	case !r.isTrue(stage.when):
		return []phase{skipped}
	case stage.loop != nil:
		return []phase{r.checkLoop(stage, level)}
	}
	return r.checkAttempts(stage, 0, level, r.endVersions[stage])
}

func (r *runChecker) isTrue(when condition) bool {
	switch when.kind {
	case never:
		return false
	case ifRunFailed:
		return r.mainOutcome != succeeded
	case ifSucceeded:
		return r.phases[when.stage.name] == succeeded
	case unlessSucceeded:
		return r.phases[when.stage.name] != succeeded
	default:
		return true
	}
}

func (r *roundRecord) countFailedItems(runPath string, stage *stagePlan) (count int) {
	for index := range stage.loop.items {
		if isFailure(r.itemPhases[itemPath(runPath, stage, index)]) {
			count++
		}
	}
	return count
}

// checkLoop checks each item of a loop, and returns the phase that the loop must end in.
func (r *runChecker) checkLoop(stage *stagePlan, level interruption) phase {
	tooManyFailures := r.round.countFailedItems(r.runPath, stage) > stage.loop.maxFailures
	if tooManyFailures && stage.loop.failFast {
		level = max(level, stopped)
	}
	notBefore := r.endVersions[stage]
	succeededItems := r.results[stage.name].succeededItems
	seenPhases := map[phase]bool{}
	for index := range stage.loop.items {
		skippedByWhen := index%stage.loop.stride != 0
		allowed := []phase{succeeded}
		if skippedByWhen {
			allowed = []phase{skipped}
		} else if !succeededItems[index] {
			allowed = r.checkAttempts(stage, index, level, notBefore)
		}
		path := itemPath(r.runPath, stage, index)
		got, reported := r.round.itemPhases[path]
		got = cmp.Or(got, cancelled) // an item that was never reported counts as cancelled
		launched := r.round.launches[attemptPath(r.runPath, stage, index, 1)] != nil
		if level != uninterrupted && (!reported || skippedByWhen) && !launched {
			allowed = append(allowed, cancelled)
		}
		r.expectPhase(path, got, allowed...)
		seenPhases[got] = true
		if got == succeeded {
			succeededItems[index] = true
		}
	}
	switch {
	case tooManyFailures && seenPhases[failed]:
		return failed
	case tooManyFailures:
		return errored
	case seenPhases[cancelled]:
		return cancelled
	}
	return succeeded
}

// checkAttempts checks the launches of a stage or an item, and returns the phases that it may end in.
func (r *runChecker) checkAttempts(stage *stagePlan, index int, level interruption, notBefore int) (allowed []phase) {
	for attempt := 1; ; attempt++ {
		path := attemptPath(r.runPath, stage, index, attempt)
		launch := r.round.launches[path]
		if launch == nil && level != uninterrupted {
			return append(allowed, cancelled)
		}
		if launch == nil {
			// The previous attempt was not retried, which is right only if it did not count as a failure.
			allowed = slices.DeleteFunc(allowed, isFailure)
			if len(allowed) == 0 {
				r.failf("%s should have started", path)
			}
			return allowed
		}
		r.checkStart(stage, launch, notBefore)
		allowed = r.checkEnd(stage, launch, level)
		notBefore = launch.endVersion
		r.endVersions[stage] = max(r.endVersions[stage], launch.endVersion)
		if attempt > stage.retries || !slices.ContainsFunc(allowed, isFailure) {
			return allowed
		}
	}
}

// checkStart marks a launch as expected, and checks that it started late enough and read the right phases.
func (r *runChecker) checkStart(stage *stagePlan, launch *launch, notBefore int) {
	delete(r.unexplainedLaunches, launch.path)
	if launch.startVersion < notBefore {
		r.failf("%s started before the work that it must follow had ended", launch.path)
	}
	var want strings.Builder
	for _, other := range stage.reads {
		fmt.Fprint(&want, r.phases[other.name], " ")
	}
	if launch.phasesRead != want.String() {
		r.failf("%s read %q, but should have read %q", launch.path, launch.phasesRead, &want)
	}
}

// checkEnd checks a launch's nested run, if it has one, and returns the phases that the attempt may end in. A pod that
// ends by itself within a second of being told to stop may count as stopped.
func (r *runChecker) checkEnd(stage *stagePlan, launch *launch, level interruption) (allowed []phase) {
	mayHaveTimedOut := stage.timeout > 0 && launch.endedAt.Sub(launch.startedAt) >= stage.timeout-time.Second
	if launch.nestedRun != nil {
		nestedLevel := level
		if mayHaveTimedOut {
			nestedLevel = max(level, stopped)
		}
		r.checkNestedRun(stage, launch, nestedLevel)
		if outcome := launch.nestedRun.Status.Phase; outcome != cancelled {
			return []phase{outcome}
		}
	}
	if launch.podOutcome != "" {
		allowed = append(allowed, launch.podOutcome)
	}
	if mayHaveTimedOut {
		allowed = append(allowed, failed)
	}
	if level != uninterrupted {
		allowed = append(allowed, cancelled)
	}
	return allowed
}

func (r *runChecker) checkNestedRun(stage *stagePlan, launch *launch, level interruption) {
	nestedResults := r.results[stage.name].nestedResults
	segment := launch.lastSegment()
	// A retry starts the nested graph afresh, whereas a rerun keeps what had succeeded in it.
	if nestedResults[segment.index] == nil || segment.attempt > 1 {
		nestedResults[segment.index] = graphResults{}
	}
	results := nestedResults[segment.index]
	results.resetForRound(stage.graph, nil)
	r.checkRun(stage.graph, launch.nestedRun, results, level, nil)
}
