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
	// maxAttemptsKept is how many of the latest attempts a status describes.
	maxAttemptsKept = 20
	// maxReplacements limits the pods that are replaced without using an attempt, in case a node rejects every one.
	maxReplacements = 10
)

// endAttempt handles a launch that has ended. It either prepares the next launch or finishes the execution.
func endAttempt(status *v1alpha1.ExecutionStatus, observation Observation, in Input) Actions {
	outcome := observation.Outcome
	outcome.State = truncateMessage(outcome.State)
	if in.Cancel != nil || outcome.Phase == v1alpha1.PhaseSucceeded {
		finish(status, outcome, observation.Outputs, in)
		return Actions{}
	}

	// A pod that was lost before it started has done no work, so it is replaced without using an attempt.
	// Every launch so far either began an attempt or was a replacement. Launches are numbered from 0 and attempts
	// from 1. For example, at launch 3 in attempt 2, there have been four launches, of which two were replacements.
	replacements := status.Launch.Number + 1 - status.Attempt
	if observation.NeverStarted && outcome.Reason == v1alpha1.ReasonPodLost && replacements < maxReplacements {
		delay := time.Duration(replacements) * time.Second
		return prepareNextLaunch(status, delay, outcome.Message+"; it had not started, so it is being replaced", in)
	}

	nextHistory := v1alpha1.AttemptHistory{
		Attempt:  status.Attempt + 1,
		Attempts: appendKeepingLast(status.Attempts, outcome, maxAttemptsKept),
	}
	failure := retry.Failure{
		State:       outcome.State,
		Attempt:     status.Attempt,
		Disruptions: status.Disruptions,
		Elapsed:     retryTimeUsed(status, observation, in),
	}
	layer := retryLayer(in)
	next, err := retry.Next(layer.Retry, failure, layer.Vars.WithAttempts(nextHistory))
	if err != nil {
		outcome.State = *effective.ExpressionErrorState(fmt.Errorf("%w (after: %s)", err, outcome.Message))
	}
	if next == nil {
		finish(status, outcome, observation.Outputs, in)
		return Actions{}
	}
	status.Phase = v1alpha1.PhaseRunning
	status.AttemptHistory = nextHistory
	if next.IsDisruption {
		status.Disruptions++
	}
	message := fmt.Sprintf("attempt %d: %s; trying again in %s",
		failure.Attempt, outcome.Message, next.Delay.Round(time.Millisecond))
	return prepareNextLaunch(status, next.Delay, message, in)
}

// prepareNextLaunch replaces the launch in the status with one that has the next number, and so a new name.
// The executor will find no object of that name, and Advance will ask for it to be started once the delay is over.
func prepareNextLaunch(status *v1alpha1.ExecutionStatus, delay time.Duration, message string, in Input) Actions {
	status.Launch = v1alpha1.Launch{Number: status.Launch.Number + 1, NotBefore: storedTime(in.Now.Add(delay))}
	setReason(status, v1alpha1.ReasonBackoff, message)
	return Actions{WakeAt: status.Launch.NotBefore.Time}
}

// Skip finishes an execution whose work is not to be done, for example because its `when` is false.
// Its outputs get their defaults.
func Skip(status *v1alpha1.ExecutionStatus, state v1alpha1.State, in Input) {
	finish(status, v1alpha1.Outcome{State: state}, nil, in)
}

// Abort ends an execution in a state. Unlike Skip, it needs no resolved spec, and leaves the outputs and the launch
// as they are.
func Abort(status *v1alpha1.ExecutionStatus, state v1alpha1.State, now time.Time) {
	status.State = truncateMessage(state)
	status.FinishedAt = storedTime(now)
}

// finish records the outcome and the outputs together, and clears the fields that only unfinished work needs.
func finish(status *v1alpha1.ExecutionStatus, outcome v1alpha1.Outcome, values v1alpha1.Values, in Input) {
	status.Outcome = outcome
	status.State = truncateMessage(outcome.State)
	status.FinishedAt = storedTime(in.Now)
	status.RetryWindowStart = nil
	status.Launch.Stop = nil
	status.Launch.Holds = nil
	status.Launch.Queued = false

	layer := in.WorkloadLayer()
	// An output whose default cannot be rendered stays absent.
	status.Outputs, _ = outputs.WithDefaults(values, layer.Outputs, layer.Vars)
}

func setReason(status *v1alpha1.ExecutionStatus, reason, message string) {
	status.Reason = reason
	status.Message = names.TruncateMiddle(message, names.MaxMessageBytes)
}

func truncateMessage(state v1alpha1.State) v1alpha1.State {
	state.Message = names.TruncateMiddle(state.Message, names.MaxMessageBytes)
	return state
}

// appendKeepingLast appends an entry to a copy of a list, and drops the oldest entries beyond a limit.
// It never writes to the list, which may share memory with the stored status.
func appendKeepingLast[T any](list []T, entry T, limit int) []T {
	list = append(slices.Clip(list), entry)
	return list[max(0, len(list)-limit):]
}
