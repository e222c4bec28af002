package execution

import (
	"fmt"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/outputs"
	"windlass.dev/windlass/internal/retry"
	"windlass.dev/windlass/internal/workload"
)

const (
	maxAttemptsKept = 20
	// maxReplacements bounds the launches that use no attempt, in case a node rejects every one.
	maxReplacements = 10
)

// ended closes an attempt, and either opens the next or ends the execution.
func ended(record *v1alpha1.Execution, seen workload.Observation, in Input) Next {
	outcome := seen.Outcome
	outcome.State = bounded(outcome.State)
	if in.Cancel != nil || outcome.Phase == v1alpha1.PhaseSucceeded {
		finish(record, outcome, seen.Outputs, in)
		return Next{}
	}
	if replaced := record.Launch.Number + 1 - record.Attempt; seen.Untouched && outcome.Reason == v1alpha1.ReasonPodLost && replaced < maxReplacements {
		pause := time.Duration(replaced) * time.Second
		return relaunch(record, pause, outcome.Message+"; it had not started, so it is being replaced", in)
	}

	attempts := append(slices.Clone(record.Attempts), outcome)
	following := v1alpha1.History{Attempt: record.Attempt + 1, Attempts: attempts[max(0, len(attempts)-maxAttemptsKept):]}
	failure := retry.Failure{State: outcome.State, Attempt: record.Attempt, Elapsed: in.Now.Sub(record.StartedAt.Time)}
	pause, again, err := retry.Plan(in.Work.Retry, failure, in.Vars.WithHistory(following))
	if err != nil {
		outcome.State = unevaluable(fmt.Errorf("%w (after: %s)", err, outcome.Message))
	}
	if !again {
		finish(record, outcome, seen.Outputs, in)
		return Next{}
	}
	record.Phase, record.History = v1alpha1.PhaseRunning, following
	return relaunch(record, pause, fmt.Sprintf("attempt %d: %s; trying again in %s", failure.Attempt, outcome.Message, pause.Round(time.Millisecond)), in)
}

func relaunch(record *v1alpha1.Execution, pause time.Duration, why string, in Input) Next {
	record.Launch = v1alpha1.Launch{Number: record.Launch.Number + 1, NotBefore: stamp(in.Now.Add(pause))}
	explain(record, v1alpha1.ReasonBackoff, why)
	return Next{WakeAt: record.Launch.NotBefore.Time}
}

// Abort ends an execution that cannot be launched at all.
func Abort(record *v1alpha1.Execution, reason string, cause error, now time.Time) {
	record.State = bounded(v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: cause.Error()})
	record.FinishedAt = stamp(now)
}

// finish records the outcome and the outputs together.
func finish(record *v1alpha1.Execution, outcome v1alpha1.Outcome, values v1alpha1.Values, in Input) {
	record.Outcome, record.FinishedAt = outcome, stamp(in.Now)
	record.State, record.Launch.Stop = bounded(outcome.State), nil
	record.Outputs, _ = outputs.WithDefaults(values, in.Work.Outputs, in.Vars) // a default that fails stays absent
}

func explain(record *v1alpha1.Execution, reason, message string) {
	record.Reason, record.Message = reason, names.Cut(message, names.MaxMessage)
}

func bounded(state v1alpha1.State) v1alpha1.State {
	state.Message = names.Cut(state.Message, names.MaxMessage)
	return state
}

func unevaluable(err error) v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonExpression, Message: err.Error()}
}
