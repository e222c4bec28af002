package follow

import (
	"cmp"
	"fmt"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
)

// progress is one line about a stage or a run. The zero value is not worth a line.
type progress struct {
	phase        v1alpha1.Phase
	word, detail string
	// asks is true if a person must act.
	asks bool
}

func stateProgress(state v1alpha1.State, took string) progress {
	why := cmp.Or(state.Message, state.Reason)
	if why == "" && (state.Phase == "" || state.Phase == v1alpha1.PhasePending) {
		return progress{}
	}
	line := progress{phase: state.Phase, word: string(state.Phase)}
	if took != "" {
		line.detail = " in " + took
	}
	if why != "" {
		line.detail += ": " + why
	}
	switch state.Reason {
	case v1alpha1.ReasonBackoff:
		line.word = "Retrying"
	case v1alpha1.ReasonStopping:
		line.word = "Stopping"
	case v1alpha1.ReasonApproval:
		line.detail = strings.TrimPrefix(line.detail, ": waiting") // the word says so
	}
	return line
}

func executionProgress(status *v1alpha1.ExecutionStatus) progress {
	line := stateProgress(status.State, executionDuration(status))
	if status.Attempt > 1 && status.Reason != v1alpha1.ReasonBackoff {
		line.detail += fmt.Sprintf(" (attempt %d)", status.Attempt)
	}
	return line
}

func executionDuration(status *v1alpha1.ExecutionStatus) string {
	if status.StartedAt == nil || status.FinishedAt == nil {
		return ""
	}
	return console.Duration(status.FinishedAt.Sub(status.StartedAt.Time))
}

// runDuration is in whole seconds, as the run's times are.
func runDuration(status *v1alpha1.WorkflowRunStatus) string {
	if status.StartedAt == nil || status.FinishedAt == nil {
		return ""
	}
	if took := status.FinishedAt.Sub(status.StartedAt.Time); took > 0 {
		return took.String()
	}
	return "under 1s"
}
