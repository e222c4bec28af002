// Package retry applies a stage's `retry` policy. After an attempt has failed, package engine/attempt calls Next to
// learn whether to make another attempt, and how long to wait first.
package retry

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// The defaults for the fields of `retry.backoff`.
const (
	DefaultInitial = time.Second
	DefaultFactor  = 2.0
	DefaultMax     = 5 * time.Minute
)

// unlimited is the `retry.limit` that allows any number of attempts.
const unlimited = -1

// Failure is an attempt that did not succeed.
type Failure struct {
	v1alpha1.State
	// Attempt is the attempt's number, starting from 1.
	Attempt int32
	// Disruptions is how many of the earlier attempts were lost, and retried as disruptions.
	Disruptions int32
	// Elapsed is the time since the first attempt began, not counting the time spent waiting for permits.
	Elapsed time.Duration
}

// Retry describes the attempt that follows a failed one.
type Retry struct {
	// Delay is the pause before the attempt.
	Delay time.Duration
	// IsDisruption is true if the attempt counts against `retry.disruptions`, and not against `retry.limit`.
	IsDisruption bool
}

// Next returns the retry of a failed attempt, or nil if there is to be none. policy may be nil.
// In vars, `last` must be the failed attempt, and `attempt` the number of the one that would follow.
func Next(policy *v1alpha1.RetryPolicy, failure Failure, vars expr.Vars) (*Retry, error) {
	if policy == nil || failure.Phase != v1alpha1.PhaseFailed && failure.Phase != v1alpha1.PhaseError {
		return nil, nil
	}
	maxDisruptions, err := vars.RenderCount(policy.Disruptions, 0, 0)
	if err != nil {
		return nil, fmt.Errorf("retry.disruptions: %w", err)
	}
	next := &Retry{IsDisruption: failure.Reason == v1alpha1.ReasonPodLost && failure.Disruptions < maxDisruptions}

	// A disruption says nothing about the work, so it is followed by the shortest pause, and does not lengthen others.
	failureCount := int32(1)
	if !next.IsDisruption {
		failureCount = failure.Attempt - failure.Disruptions
		isAllowed, err := isWithinLimit(policy, failureCount, vars)
		if err != nil || !isAllowed {
			return nil, err
		}
		retryable, err := isRetryable(policy, failure, vars)
		if err != nil {
			return nil, fmt.Errorf("retry.when: %w", err)
		}
		if !retryable {
			return nil, nil
		}
	}

	next.Delay, err = computeBackoff(ptr.Deref(policy.Backoff, v1alpha1.Backoff{}), failureCount, vars)
	if err != nil {
		return nil, err
	}
	maxDuration, err := vars.RenderDuration(policy.MaxDuration, math.MaxInt64)
	if err != nil {
		return nil, fmt.Errorf("retry.maxDuration: %w", err)
	}
	if timeLeft := maxDuration - max(failure.Elapsed, 0); next.Delay > timeLeft {
		return nil, nil
	}
	return next, nil
}

// isWithinLimit reports whether `retry.limit` allows another attempt after a number of failures.
func isWithinLimit(policy *v1alpha1.RetryPolicy, failureCount int32, vars expr.Vars) (bool, error) {
	if policy.Limit == nil {
		return policy.MaxDuration != "", nil
	}
	limit, err := RenderLimit(*policy.Limit, vars)
	if err != nil {
		return false, fmt.Errorf("retry.limit: %w", err)
	}
	return limit == unlimited || int(failureCount) <= limit, nil
}

// isRetryable evaluates `retry.when`. Without one, every failure is retried except a call that may have taken effect.
func isRetryable(policy *v1alpha1.RetryPolicy, failure Failure, vars expr.Vars) (bool, error) {
	if policy.When == nil {
		return failure.Reason != v1alpha1.ReasonOutcomeUnknown, nil
	}
	retryable, err := vars.EvalCondition(*policy.When)
	// An attempt that timed out or was lost has no exit code. A condition that needs one counts as false, because an
	// expression error would hide why the attempt failed.
	if absent, ok := errors.AsType[*expr.AbsentError](err); ok && absent.Path == "last.exitCode" {
		return false, nil
	}
	return retryable, err
}

// RenderLimit renders `retry.limit`, the number of attempts after the first. It returns -1 for no limit.
func RenderLimit(limit intstr.IntOrString, vars expr.Vars) (int, error) {
	text, err := vars.Render(limit.String())
	if err != nil {
		return 0, err
	}
	number, err := strconv.Atoi(text)
	if err != nil || number < unlimited {
		return 0, fmt.Errorf("%.40q is not a number of attempts: use 0 or more, or -1 for no limit", text)
	}
	return number, nil
}

// computeBackoff returns the delay after a number of failures.
func computeBackoff(policy v1alpha1.Backoff, failureCount int32, vars expr.Vars) (time.Duration, error) {
	initial, err := vars.RenderDuration(policy.Initial, DefaultInitial)
	if err != nil {
		return 0, fmt.Errorf("retry.backoff.initial: %w", err)
	}
	maxDelay, err := vars.RenderDuration(policy.Max, DefaultMax)
	if err != nil {
		return 0, fmt.Errorf("retry.backoff.max: %w", err)
	}
	if initial == 0 {
		return 0, nil
	}
	// The delay is computed as a float, because it can overflow a Duration.
	delay := float64(initial) * math.Pow(ptr.Deref(policy.Factor, DefaultFactor), float64(failureCount-1))
	if delay < float64(maxDelay) {
		return time.Duration(delay), nil
	}
	return maxDelay, nil
}
