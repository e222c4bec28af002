package attempt

import (
	"fmt"
	"slices"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/spec/retry"
)

const (
	maxAttemptsKept = 20
	// maxReplacements bounds the launches that use no attempt, in case a node rejects every one.
	maxReplacements = 10
)

// ended closes an attempt, and either opens the next or ends the execution.
func ended(record *v1alpha1.ExecutionStatus, seen Observation, in Input) Actions {
	outcome := seen.Outcome
	outcome.State = bounded(outcome.State)
	if in.Cancel != nil || outcome.Phase == v1alpha1.PhaseSucceeded {
		finish(record, outcome, seen.Outputs, in)
		return Actions{}
	}
	if replaced := record.Launch.Number + 1 - record.Attempt; seen.NeverStarted && outcome.Reason == v1alpha1.ReasonPodLost && replaced < maxReplacements {
		pause := time.Duration(replaced) * time.Second
		return relaunch(record, pause, outcome.Message+"; it had not started, so it is being replaced", in)
	}

	attempts := append(slices.Clone(record.Attempts), outcome)
	following := v1alpha1.AttemptHistory{Attempt: record.Attempt + 1, Attempts: attempts[max(0, len(attempts)-maxAttemptsKept):]}
	failure := retry.Failure{State: outcome.State, Attempt: record.Attempt, Elapsed: retryTimeUsed(record, seen, in)}
	policy := retryLayer(in)
	pause, again, err := retry.Next(policy.Retry, failure, policy.Vars.WithAttempts(following))
	if err != nil {
		outcome.State = *effective.ExpressionErrorState(fmt.Errorf("%w (after: %s)", err, outcome.Message))
	}
	if !again {
		finish(record, outcome, seen.Outputs, in)
		return Actions{}
	}
	record.Phase, record.AttemptHistory = v1alpha1.PhaseRunning, following
	return relaunch(record, pause, fmt.Sprintf("attempt %d: %s; trying again in %s", failure.Attempt, outcome.Message, pause.Round(time.Millisecond)), in)
}

func relaunch(record *v1alpha1.ExecutionStatus, pause time.Duration, why string, in Input) Actions {
	record.Launch = v1alpha1.Launch{Number: record.Launch.Number + 1, NotBefore: stamp(in.Now.Add(pause))}
	explain(record, v1alpha1.ReasonBackoff, why)
	return Actions{WakeAt: record.Launch.NotBefore.Time}
}

// Skip ends an execution whose work is not to be done, with the defaults of its outputs.
func Skip(record *v1alpha1.ExecutionStatus, state v1alpha1.State, in Input) {
	finish(record, v1alpha1.Outcome{State: state}, nil, in)
}

// Abort ends an execution in a state, and touches nothing else.
func Abort(record *v1alpha1.ExecutionStatus, state v1alpha1.State, now time.Time) {
	record.State, record.FinishedAt = bounded(state), stamp(now)
}

// finish records the outcome and the outputs together.
func finish(record *v1alpha1.ExecutionStatus, outcome v1alpha1.Outcome, values v1alpha1.Values, in Input) {
	record.Outcome, record.FinishedAt = outcome, stamp(in.Now)
	record.State, record.Launch.Stop, record.Launch.Holds, record.Launch.Queued = bounded(outcome.State), nil, nil, false
	record.RetryWindowStart = nil
	record.Outputs, _ = outputs.WithDefaults(values, in.WorkloadLayer().Outputs, in.WorkloadLayer().Vars) // a default that fails stays absent
}

func explain(record *v1alpha1.ExecutionStatus, reason, message string) {
	record.Reason, record.Message = reason, names.TruncateMiddle(message, names.MaxMessageBytes)
}

func bounded(state v1alpha1.State) v1alpha1.State {
	state.Message = names.TruncateMiddle(state.Message, names.MaxMessageBytes)
	return state
}
