package model

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
)

// graphResults is what the model remembers of a graph's stages from one round to the next, by the stage's name.
type graphResults map[string]*stageResult

type stageResult struct {
	phase phase
	// succeededItems has the items that have succeeded, and nestedResults has each item's latest nested run. Both are
	// by the item's index.
	succeededItems map[int]bool
	nestedResults  map[int]graphResults
}

// survivesRerun reports whether a rerun keeps the stage's phase, instead of running the stage again.
func (r *stageResult) survivesRerun() bool { return r.phase == succeeded || r.phase == skipped }

// resetForRound forgets the results that a new round cannot use: those of `finally`, of the stages that the rerun
// names, and of the stages that need a stage which runs again.
func (results graphResults) resetForRound(graph *graphPlan, rerunStages []string) {
	runsAgain := func(need *stagePlan) bool { return !results[need.name].survivesRerun() }
	for _, stage := range slices.Concat(graph.stages, graph.finally) {
		startsAfresh := results[stage.name] == nil ||
			stage.inFinally ||
			slices.Contains(rerunStages, stage.name) ||
			slices.ContainsFunc(stage.allNeeds(), runsAgain)
		if startsAfresh {
			results[stage.name] = &stageResult{succeededItems: map[int]bool{}, nestedResults: map[int]graphResults{}}
		}
	}
}

// reportedPhases returns the phase of each stage in a run's status.
func reportedPhases(run *v1alpha1.WorkflowRun) map[string]phase {
	phases := map[string]phase{}
	for _, stage := range run.Status.Stages {
		phases[stage.Name] = stage.Phase
	}
	return phases
}

func isFailure(p phase) bool { return p == failed || p == errored }

// worstPhase returns Failed if any stage has that phase, else Error if any has that, and else Succeeded. It ignores the
// stages with allowFailure.
func worstPhase(stages []*stagePlan, phases map[string]phase) phase {
	for _, candidate := range []phase{failed, errored} {
		for _, stage := range stages {
			if phases[stage.name] == candidate && !stage.allowFailure {
				return candidate
			}
		}
	}
	return succeeded
}

// allowedOutcomes returns the phases that a graph may end in. Even if all its stages completed, a cancellation may have
// arrived just before the end.
func allowedOutcomes(worst phase, allCompleted bool, external interruption) (allowed []phase) {
	if worst != succeeded || allCompleted {
		allowed = append(allowed, worst)
	}
	if worst == succeeded && external != uninterrupted {
		allowed = append(allowed, cancelled)
	}
	return allowed
}

// selectTargets returns the targets and everything that they need, or all the main stages if there are no targets.
func selectTargets(graph *graphPlan, targets []string) (selected []*stagePlan) {
	for _, stage := range slices.Backward(graph.stages) {
		if len(targets) == 0 || slices.Contains(targets, stage.name) || slices.Contains(selected, stage) {
			selected = append(selected, stage)
			selected = append(selected, stage.allNeeds()...)
		}
	}
	return selected
}
