package runtree

import (
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

// maxRoundsSought bounds the search for earlier rounds, since `rerun.count` can be raised by any amount.
const maxRoundsSought = 50

// SupersededRounds returns the numbers of the earlier rounds that still have a Stage in the snapshot, oldest first.
// It looks at the first round and at the latest 50.
func (s *Snapshot) SupersededRounds() (rounds []int32) {
	plan, current := s.Root().Plan(), s.Run.Status.Round.Number
	if plan == nil {
		return nil
	}
	for number := int32(0); number < current; number = max(number+1, current-maxRoundsSought) {
		hasStage := slices.ContainsFunc(plan.Stages, func(stage *compile.Node) bool {
			return s.stages[names.Stage(s.Run.Name, s.Run.UID, stage.Name, number)] != nil
		})
		if hasStage {
			rounds = append(rounds, number)
		}
	}
	return rounds
}

// SupersededRound returns an earlier round as far as its Stages tell it, for when history has no record of it.
// The run has no outcome and no times in it, and a stage that did not run in that round has no phase.
func (s *Snapshot) SupersededRound(number int32) *Snapshot {
	run := *s.Run
	run.Spec.RunControls, run.Spec.Rerun = v1alpha1.RunControls{}, nil
	run.Status = v1alpha1.WorkflowRunStatus{
		Frozen: s.Run.Status.Frozen, Params: s.Run.Status.Params, Round: v1alpha1.RoundStatus{Number: number},
	}
	earlier := *s
	earlier.Run = &run
	return &earlier
}
