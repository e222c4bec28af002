package follow

import (
	"cmp"
	"fmt"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
)

// progress is one line about a stage or a run. The zero value is not worth a line.
type progress struct {
	phase        v1alpha1.Phase
	word, detail string
}

var colours = map[v1alpha1.Phase]console.Colour{
	v1alpha1.PhasePending:   console.Yellow,
	v1alpha1.PhaseRunning:   console.Cyan,
	v1alpha1.PhaseSucceeded: console.Green,
	v1alpha1.PhaseFailed:    console.Red,
	v1alpha1.PhaseError:     console.Red,
	v1alpha1.PhaseCancelled: console.Yellow,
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
	if state.Reason == v1alpha1.ReasonBackoff {
		line.word = "Retrying"
	}
	return line
}

func stageProgress(stage *v1alpha1.Stage) progress {
	status := &stage.Status
	line := stateProgress(status.State, stageDuration(status))
	if status.Attempt > 1 && status.Reason != v1alpha1.ReasonBackoff {
		line.detail += fmt.Sprintf(" (attempt %d)", status.Attempt)
	}
	return line
}

func stageDuration(status *v1alpha1.StageStatus) string {
	if status.StartedAt == nil || status.FinishedAt == nil {
		return ""
	}
	took := status.FinishedAt.Sub(status.StartedAt.Time)
	if took < time.Second {
		return took.Round(time.Millisecond).String()
	}
	return took.Round(time.Second / 10).String()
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

func tag(stage string) string { return "[" + stage + "]" }

func (s *session) say(stage string, line progress) { s.announce(tag(stage), line) }

// announce writes a line if it is news. Several sources tell of the same stage, each with its own
// delay, so one that is behind is not heard.
func (s *session) announce(subject string, line progress) {
	last := s.said[subject]
	behind := last.phase.Ended() || last.phase == v1alpha1.PhaseRunning && line.phase == v1alpha1.PhasePending
	if line.phase == "" || line == last || behind {
		return
	}
	s.said[subject] = line
	s.Console.Status(subject, cmp.Or(colours[line.phase], console.Faint), line.word, line.detail)
}
