package runtree

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

// maxRoundsSearched bounds the search for earlier rounds, because a user can raise `rerun.count` by any amount.
const maxRoundsSearched = 50

// SupersededRounds returns the numbers of the earlier rounds that still have a Stage in the snapshot, oldest first.
// It checks the first round and the latest 50.
func (s *Snapshot) SupersededRounds() []int32 {
	plan := s.Root().Plan()
	if plan == nil {
		return nil
	}
	var rounds []int32
	current := s.Run.Status.Round.Number
	for number := int32(0); number < current; number = max(number+1, current-maxRoundsSearched) {
		hasStage := slices.ContainsFunc(plan.Stages, func(stage *compile.Node) bool {
			return s.stages[names.Stage(s.Run.Name, s.Run.UID, stage.Name, number)] != nil
		})
		if hasStage {
			rounds = append(rounds, number)
		}
	}
	return rounds
}

// SupersededRound rebuilds an earlier round from the Stages that remain of it. It is used when history has no record
// of the round. The run in the result has no outcome and no times, and a stage that did not run in that round has no
// phase.
func (s *Snapshot) SupersededRound(number int32) *Snapshot {
	run := *s.Run
	run.Spec.RunControls = v1alpha1.RunControls{}
	run.Spec.Rerun = nil
	run.Status = v1alpha1.WorkflowRunStatus{
		Frozen: s.Run.Status.Frozen,
		Params: s.Run.Status.Params,
		Round:  v1alpha1.RoundStatus{Number: number},
	}
	earlier := *s
	earlier.Run = &run
	return &earlier
}
