package follow

import (
	"fmt"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/view/runtree"
)

// statusLine is one line about a stage or a run, such as "Failed in 2s: exit code 1". The zero value is not printed.
type statusLine struct {
	phase v1alpha1.Phase
	// word is the coloured first word, which is usually the phase. The detail follows it directly.
	word, detail string
	// needsUser is true if a person must act. Such a line is printed even by a Quiet follower.
	needsUser bool
}

func (l statusLine) print(out *console.Console, prefix string) {
	out.Status(prefix, console.ColourOf(l.phase), l.word, l.detail)
}

// newStatusLine returns the zero value for work that is Pending for no particular reason. The duration may be empty.
func newStatusLine(state v1alpha1.State, duration string) statusLine {
	detail := runtree.DetailSuffix(state)
	if detail == "" && (state.Phase == "" || state.Phase == v1alpha1.PhasePending) {
		return statusLine{}
	}
	line := statusLine{phase: state.Phase, word: string(state.Phase), detail: detail}
	if duration != "" {
		line.detail = " in " + duration + detail
	}
	switch state.Reason {
	case v1alpha1.ReasonBackoff:
		line.word = "Retrying"
	case v1alpha1.ReasonStopping:
		line.word = "Stopping"
	case v1alpha1.ReasonApproval:
		// This turns "Waiting: waiting for approval" into "Waiting for approval".
		line.detail = strings.TrimPrefix(line.detail, ": waiting")
	}
	return line
}

// newExecutionLine returns the line about a stage or an item, with its duration and the number of its attempt.
func newExecutionLine(status *v1alpha1.ExecutionStatus) statusLine {
	line := newStatusLine(status.State, executionDuration(status))
	if status.Attempt > 1 && status.Reason != v1alpha1.ReasonBackoff {
		line.detail += fmt.Sprintf(" (attempt %d)", status.Attempt)
	}
	return line
}

// executionDuration returns "" unless the stage or the item has both begun and ended.
func executionDuration(status *v1alpha1.ExecutionStatus) string {
	if status.StartedAt == nil || status.FinishedAt == nil {
		return ""
	}
	return console.Duration(status.FinishedAt.Sub(status.StartedAt.Time))
}

// runDuration is executionDuration for a run. It is in whole seconds, because a run's timestamps are.
func runDuration(status *v1alpha1.WorkflowRunStatus) string {
	if status.StartedAt == nil || status.FinishedAt == nil {
		return ""
	}
	if duration := status.FinishedAt.Sub(status.StartedAt.Time); duration > 0 {
		return duration.String()
	}
	return "under 1s"
}
