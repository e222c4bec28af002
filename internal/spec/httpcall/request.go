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

// IsIdempotent reports whether a call may be sent again when it is not known whether the first one arrived.
func IsIdempotent(call *v1alpha1.HTTP) bool {
	return ptr.Deref(call.Idempotent, IsPoll(call) || slices.Contains(idempotentMethods, Method(call)))
}

// IsPoll reports whether a call is sent repeatedly until one of its conditions holds.
func IsPoll(call *v1alpha1.HTTP) bool { return call.PollInterval != "" }

// DefaultTimeoutOf returns the timeout of a task that sets none. It is 0, meaning no limit, for a poll and for a
// plugin's task, whose call is nil.
func DefaultTimeoutOf(call *v1alpha1.HTTP) time.Duration {
	if call == nil || IsPoll(call) {
		return 0
	}
	return DefaultTimeout
}

// IsOutcomeUnknown reports whether an unfinished task may have taken effect, and must not be repeated. claim is the
// result that an agent recorded before it sent the task, or nil.
func IsOutcomeUnknown(task *v1alpha1.Task, claim *v1alpha1.TaskResult) bool {
	switch {
	case claim == nil || claim.Agent == "":
		return false
	case task.HTTP == nil:
		return !claim.Accepted
	}
	return !IsIdempotent(task.HTTP)
}

// OutcomeUnknownState returns the state that such a task ends in. cause says what interrupted it.
func OutcomeUnknownState(cause string) v1alpha1.State {
	return v1alpha1.State{
		Phase:  v1alpha1.PhaseError,
		Reason: v1alpha1.ReasonOutcomeUnknown,
		Message: cause + ", so it is not known whether the call took effect; " +
			"if it is safe to send again, set http.idempotent or retry.when",
	}
}

// AgentReads returns what a call's conditions and outputs read. The agent evaluates those, so the task has to carry
// the values. call is nil for a plugin.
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
