// Package httpcall decides what request an `http` block stands for, and whether it may be repeated.
// It sends nothing: only the agent does.
package httpcall

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// DefaultTimeout limits a call that sets no timeout.
const DefaultTimeout = 30 * time.Second

var idempotentMethods = []string{
	http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete,
}

// Method returns the call's method, in upper case.
func Method(call *v1alpha1.HTTP) string { return strings.ToUpper(cmp.Or(call.Method, http.MethodGet)) }

// IsIdempotent reports whether a call may be sent again when nobody knows if it arrived.
func IsIdempotent(call *v1alpha1.HTTP) bool {
	return ptr.Deref(call.Idempotent, IsPoll(call) || slices.Contains(idempotentMethods, Method(call)))
}

// IsPoll reports whether a call is sent until one of its conditions holds.
func IsPoll(call *v1alpha1.HTTP) bool { return call.PollInterval != "" }

// DefaultTimeoutOf is that of a task that sets none. A poll has none, nor has a plugin, whose call is nil.
func DefaultTimeoutOf(call *v1alpha1.HTTP) time.Duration {
	if call == nil || IsPoll(call) {
		return 0
	}
	return DefaultTimeout
}

// IsOutcomeUnknown reports whether a task may have taken effect and may not be repeated, given its claim.
func IsOutcomeUnknown(task *v1alpha1.Task, claim *v1alpha1.TaskResult) bool {
	switch {
	case claim == nil || claim.Agent == "":
		return false
	case task.HTTP == nil:
		return !claim.Accepted
	}
	return !IsIdempotent(task.HTTP)
}

// OutcomeUnknownState is the state of a call that may have taken effect, and may not be repeated.
func OutcomeUnknownState(cause string) v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonOutcomeUnknown, Message: cause +
		", so it is not known whether the call took effect; if it is safe to send again, set http.idempotent or retry.when"}
}

// AgentReads returns what the expressions that the agent evaluates read.
func AgentReads(call *v1alpha1.HTTP, outputs []v1alpha1.Output) expr.Reads {
	var reads expr.Reads
	if call != nil {
		reads = slices.Concat(expr.ConditionReads(call.SuccessCondition), expr.ConditionReads(call.FailureCondition))
	}
	for _, output := range outputs {
		reads = slices.Concat(reads, expr.ValueReads(output.Value), expr.ValueReads(output.Default))
	}
	return reads
}
