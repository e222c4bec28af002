package podlogs

import (
	"errors"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// ReasonNotArchived is the reason of the event on a pod whose logs could not be archived.
const ReasonNotArchived = "LogsNotArchived"

// nodeTimeout is how long a pod is kept while its node does not serve its logs.
const nodeTimeout = 10 * time.Minute

// shouldGiveUp reports whether a failure is a reason to let a pod go without its logs. It is false for a gateway that
// is down, and for a repository that is full or misconfigured: those are waited for however long it takes.
func shouldGiveUp(failure error, failingSince, now time.Time) bool {
	switch statusOf(failure) {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		return true
	case protocol.StatusNodeFailed:
		return !failingSince.IsZero() && now.Sub(failingSince) > nodeTimeout
	}
	return false
}

// statusOf returns the HTTP status with which the gateway responded, or 0 if it did not respond.
func statusOf(failure error) int {
	if response, ok := errors.AsType[*gatewayclient.ResponseError](failure); ok {
		return response.Code
	}
	return 0
}

// recordFailureEvent records an event on the pod for the first failure, and for the one that ends the attempts.
// An outage of the gateway is reported on runs instead, since there are fewer of them.
func (a *Archiver) recordFailureEvent(pod *corev1.Pod, failingSince time.Time, failure error) {
	const action = "ArchiveLogs"
	if shouldGiveUp(failure, failingSince, a.clock.Now()) {
		a.recorder.Eventf(pod, nil, corev1.EventTypeWarning, ReasonNotArchived, action, "%.500v", failure)
	} else if failingSince.IsZero() && statusOf(failure) != 0 {
		a.recorder.Eventf(pod, nil, corev1.EventTypeWarning, ReasonNotArchived, action,
			"the pod is kept until its logs can be archived: %.500v", failure)
	}
}
