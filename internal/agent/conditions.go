package agent

import (
	"errors"
	"fmt"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/httpcall"
)

// excerptSize is how many bytes of a response's body a failed call's message quotes.
const excerptSize = 200

// evaluateConditions returns the state in which a response leaves the task. failureCondition is checked first. Without
// a successCondition, any 2xx status is a success. If neither holds, a poll stays Running, and any other call fails.
func (c *call) evaluateConditions(vars expr.Vars, exchange expr.HTTPExchange) v1alpha1.State {
	spec := c.task.HTTP
	is2xx := exchange.Response.StatusCode/100 == 2
	failure := evaluateCondition(vars, spec.FailureCondition, false)
	success := evaluateCondition(vars, spec.SuccessCondition, is2xx)
	// An error page rarely has the shape that the conditions expect, and must not end a poll.
	ignoreErrors := httpcall.IsPoll(spec) && !is2xx

	message := c.describeRequest() + " answered " + exchange.Response.Status
	if success.missingPath != "" {
		message += ", without " + success.missingPath
	}
	switch {
	case failure.holds:
		message += ", so failureCondition holds"
	case failure.err != nil && !ignoreErrors:
		return errorState(v1alpha1.ReasonExpression, fmt.Errorf("failureCondition: %w", failure.err))
	case success.err != nil && !ignoreErrors:
		return errorState(v1alpha1.ReasonExpression, fmt.Errorf("successCondition: %w", success.err))
	case success.holds:
		return v1alpha1.State{Phase: v1alpha1.PhaseSucceeded}
	case httpcall.IsPoll(spec):
		// The body is not quoted, because a message that changes with every response would cause as many writes.
		return v1alpha1.State{Phase: v1alpha1.PhaseRunning, Message: message}
	case spec.SuccessCondition != nil:
		message += ", so successCondition does not hold"
	}
	start := c.masker.inMessages.MaskPrefix(exchange.ResponseBody, 2*excerptSize)
	if excerpt := strings.Join(strings.Fields(string(start)), " "); excerpt != "" {
		message += ": " + names.Truncate(excerpt, excerptSize)
	}
	return failedState(v1alpha1.ReasonBadResponse, message)
}

// conditionResult is the outcome of evaluating one condition.
type conditionResult struct {
	holds bool
	// missingPath is set if the condition reads something that the response lacks, such as response.json.state. That
	// is the server's doing and not a mistake in the workflow, so the condition is false and err is nil.
	missingPath string
	err         error
}

// evaluateCondition evaluates a condition. If there is none, the result is byDefault.
func evaluateCondition(vars expr.Vars, condition *v1alpha1.Condition, byDefault bool) conditionResult {
	if condition == nil {
		return conditionResult{holds: byDefault}
	}
	holds, err := vars.EvalCondition(*condition)
	if absent, ok := errors.AsType[*expr.AbsentError](err); ok && !strings.HasPrefix(absent.Path, "stages.") {
		return conditionResult{missingPath: absent.Path}
	}
	return conditionResult{holds: holds, err: err}
}
