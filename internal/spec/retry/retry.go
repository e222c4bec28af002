// Package retry decides whether an attempt that did not succeed is followed by another, and when.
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

// The backoff of a policy that sets none.
const (
	DefaultInitial = time.Second
	DefaultFactor  = 2.0
	DefaultMax     = 5 * time.Minute
)

const unlimited = -1

// Failure is an attempt that did not succeed.
type Failure struct {
	v1alpha1.State
	// Attempt is its number, from 1.
	Attempt int32
	// Elapsed is the time since the first attempt began, less the waits for locks and slots.
	Elapsed time.Duration
}

// Next returns the pause before the next attempt, and whether there is to be one. In vars, `last`
// is the failure and `attempt` is the one that would follow.
func Next(policy *v1alpha1.RetryPolicy, failure Failure, vars expr.Vars) (pause time.Duration, again bool, err error) {
	if policy == nil || failure.Phase != v1alpha1.PhaseFailed && failure.Phase != v1alpha1.PhaseError {
		return 0, false, nil
	}
	limit, err := RenderLimit(policy.Limit, vars)
	if err != nil {
		return 0, false, fmt.Errorf("retry.limit: %w", err)
	}
	if limit != unlimited && int(failure.Attempt) > limit {
		return 0, false, nil
	}
	again = failure.Reason != v1alpha1.ReasonOutcomeUnknown
	if policy.When != nil {
		again, err = vars.EvalCondition(*policy.When)
		// An attempt that timed out or was lost has no exit code to test, and its outcome must not be hidden.
		if absent, ok := errors.AsType[*expr.AbsentError](err); err != nil && (!ok || absent.Path != "last.exitCode") {
			return 0, false, fmt.Errorf("retry.when: %w", err)
		}
	}
	if pause, err = computeBackoff(ptr.Deref(policy.Backoff, v1alpha1.Backoff{}), failure.Attempt, vars); err != nil {
		return 0, false, err
	}
	allowed, err := vars.RenderDuration(policy.MaxDuration, math.MaxInt64)
	if err != nil {
		return 0, false, fmt.Errorf("retry.maxDuration: %w", err)
	}
	return pause, again && pause <= allowed-max(failure.Elapsed, 0), nil
}

// RenderLimit renders the number of further attempts, which is -1 for no limit.
func RenderLimit(limit *intstr.IntOrString, vars expr.Vars) (int, error) {
	if limit == nil {
		return unlimited, nil
	}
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

func computeBackoff(policy v1alpha1.Backoff, attempt int32, vars expr.Vars) (time.Duration, error) {
	initial, err := vars.RenderDuration(policy.Initial, DefaultInitial)
	if err != nil {
		return 0, fmt.Errorf("retry.backoff.initial: %w", err)
	}
	longest, err := vars.RenderDuration(policy.Max, DefaultMax)
	if err != nil {
		return 0, fmt.Errorf("retry.backoff.max: %w", err)
	}
	if initial == 0 {
		return 0, nil
	}
	if pause := float64(initial) * math.Pow(ptr.Deref(policy.Factor, DefaultFactor), float64(attempt-1)); pause < float64(longest) {
		return time.Duration(pause), nil
	}
	return longest, nil
}
