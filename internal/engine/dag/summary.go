package dag

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

const (
	// maxSummarized is how many stages a run lists in `status.stages`.
	maxSummarized = 200
	// maxSummaryMessage bounds the message of each of them, in bytes.
	maxSummaryMessage = 300
)

// Summarize puts the states of a run's stages into its status, in a form whose size is bounded. If there are too many
// to list, it lists the most important ones and records a letter for each stage in `status.stagePhases`.
func Summarize(status *v1alpha1.WorkflowRunStatus, stages []v1alpha1.StageSummary) {
	ended := 0
	for _, stage := range stages {
		if stage.Phase.Ended() {
			ended++
		}
	}
	summary := slices.Clone(stages)
	if len(summary) > maxSummarized {
		status.StagePhases = encodePhases(stages)
		summary = slices.DeleteFunc(summary, func(stage v1alpha1.StageSummary) bool { return importance(stage) == 0 })
		slices.SortStableFunc(summary, func(a, b v1alpha1.StageSummary) int { return importance(b) - importance(a) })
		summary = summary[:min(len(summary), maxSummarized)]
	}
	for i := range summary {
		summary[i].Message = names.TruncateMiddle(summary[i].Message, maxSummaryMessage)
	}
	status.Stages = summary
	status.Progress = fmt.Sprintf("%d/%d", ended, len(stages))
}

// importance is 2 for a stage that ended badly, 1 for one that is running or says why it waits, and 0 for the rest.
func importance(stage v1alpha1.StageSummary) int {
	switch {
	case isFailure(stage.Phase) || stage.Phase == v1alpha1.PhaseCancelled:
		return 2
	case !stage.Phase.Ended() && (stage.Phase != v1alpha1.PhasePending || stage.Reason != ""):
		return 1
	}
	return 0
}

// PendingStages returns the states of a plan's stages before any has started.
func PendingStages(plan *compile.Plan) []v1alpha1.StageSummary {
	stages := make([]v1alpha1.StageSummary, len(plan.Stages))
	for i, node := range plan.Stages {
		stages[i] = v1alpha1.StageSummary{Name: node.Name, State: pending.State}
	}
	return stages
}
