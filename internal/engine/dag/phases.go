package dag

import (
	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// phaseLetter is the letter that stands for a state in a run's `status.stagePhases`. A run with too many stages to
// list in `status.stages` records one letter for each stage there.
type phaseLetter struct {
	letter byte
	// state has a reason only where Decide needs it to resolve a stage that has no Stage.
	state v1alpha1.State
}

// phaseLetters is part of the stored format. The entries with a reason come first, so that they match first.
var phaseLetters = []phaseLetter{
	{'R', v1alpha1.State{
		Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonRefused, Message: "the API server refused it",
	}},
	{'D', lost},
	{'T', notTargeted},
	{'X', runEnded},
	{'N', v1alpha1.State{
		Phase: v1alpha1.PhaseOmitted, Reason: v1alpha1.ReasonNeedNotMet, Message: "a need was not met",
	}},
	{'K', v1alpha1.State{Phase: v1alpha1.PhaseSkipped}},
	{'r', v1alpha1.State{Phase: v1alpha1.PhaseRunning}},
	{'w', v1alpha1.State{Phase: v1alpha1.PhaseWaiting}},
	{'S', v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}},
	{'F', v1alpha1.State{Phase: v1alpha1.PhaseFailed}},
	{'E', v1alpha1.State{Phase: v1alpha1.PhaseError}},
	{'C', v1alpha1.State{Phase: v1alpha1.PhaseCancelled}},
}

const pendingLetter = '.'

func letterOf(state v1alpha1.State) byte {
	for _, entry := range phaseLetters {
		if entry.state.Phase == state.Phase && (entry.state.Reason == "" || entry.state.Reason == state.Reason) {
			return entry.letter
		}
	}
	return pendingLetter
}

func stateOf(letter byte) v1alpha1.State {
	for _, entry := range phaseLetters {
		if entry.letter == letter {
			return entry.state
		}
	}
	return pending.State
}

func encodePhases(stages []v1alpha1.StageSummary) string {
	letters := make([]byte, len(stages))
	for i, stage := range stages {
		letters[i] = letterOf(stage.State)
	}
	return string(letters)
}

// RecordedStages returns the states of the stages as a run's status has them. It reads back what Summarize wrote.
// The result may share memory with the status.
func RecordedStages(plan *compile.Plan, status *v1alpha1.WorkflowRunStatus) []v1alpha1.StageSummary {
	if len(status.StagePhases) != len(plan.Stages) {
		return status.Stages
	}
	listed := make(map[string]v1alpha1.State, len(status.Stages))
	for _, stage := range status.Stages {
		listed[stage.Name] = stage.State
	}
	stages := make([]v1alpha1.StageSummary, len(plan.Stages))
	for i, node := range plan.Stages {
		state, found := listed[node.Name]
		if !found {
			state = stateOf(status.StagePhases[i])
		}
		stages[i] = v1alpha1.StageSummary{Name: node.Name, State: state}
	}
	return stages
}
