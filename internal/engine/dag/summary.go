package dag

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

const (
	maxSummarized     = 200
	maxSummaryMessage = 300
)

// Summarize puts the states of all of a run's stages into its status, in a form whose size is bounded.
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
		summary = slices.DeleteFunc(summary, func(stage v1alpha1.StageSummary) bool { return interest(stage) == 0 })
		slices.SortStableFunc(summary, func(a, b v1alpha1.StageSummary) int { return interest(b) - interest(a) })
		summary = summary[:min(len(summary), maxSummarized)]
	}
	for i := range summary {
		summary[i].Message = names.TruncateMiddle(summary[i].Message, maxSummaryMessage)
	}
	status.Stages = summary
	status.Progress = fmt.Sprintf("%d/%d", ended, len(stages))
}

// interest ranks failures above work in hand, and that above the rest.
func interest(stage v1alpha1.StageSummary) int {
	switch {
	case stage.Phase == v1alpha1.PhaseFailed || stage.Phase == v1alpha1.PhaseError || stage.Phase == v1alpha1.PhaseCancelled:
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
