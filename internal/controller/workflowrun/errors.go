package workflowrun

import (
	"context"
	"errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/workload"
)

// A step of a reconcile stops it by returning an error. These three kinds are reported in the run's status:
//
//   - *permanentError: the run cannot go on, and ends in the phase Error.
//   - *notReadyError: the run cannot begin yet, and stays Pending.
//   - *values.PendingError: a large value is still on its way to or from the gateway.
//
// Every other error goes to requeue.Result: a stale read, a wait that needs no status, or a failed request.

// permanentError ends a run.
type permanentError struct {
	reason string
	cause  error
}

func permanent(reason string, cause error) error {
	return &permanentError{reason: reason, cause: cause}
}

func (e *permanentError) Error() string { return e.cause.Error() }

func (e *permanentError) state() v1alpha1.State {
	return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: e.reason, Message: e.Error()}
}

// notReadyError says what a run is waiting for before it can begin.
type notReadyError struct {
	reason  string
	message string
}

func notReady(reason, message string) error {
	return &notReadyError{reason: reason, message: message}
}

func (e *notReadyError) Error() string { return e.message }

// reportInStatus puts the error that stopped advance into the run's status, if it is of a kind that belongs there.
// It returns nil if the status should then be written.
func (s *reconcileState) reportInStatus(ctx context.Context, err error) error {
	status := &s.run.Status
	failure, isPermanent := errors.AsType[*permanentError](err)
	wait, isNotReady := errors.AsType[*notReadyError](err)

	// An expression fails while a value that it reads has not arrived. That is no fault of the run's.
	if (err == nil || isPermanent || isNotReady) && s.pendingValue() != nil {
		err = s.pendingValue()
	}
	if pending, isPending := errors.AsType[*values.PendingError](err); isPending {
		return s.reportPendingValue(pending)
	}

	switch {
	case isPermanent:
		status.State = failure.state()
	case isNotReady && s.run.Spec.Cancel != "":
		// The run has not begun, so there are no Stages to stop and no `finally` to run.
		status.State = dag.CancelledState(s.cancelCause(ctx))
	case isNotReady:
		status.State = v1alpha1.State{Phase: v1alpha1.PhasePending, Reason: wait.reason, Message: wait.message}
	default:
		return err
	}
	return nil
}

// pendingValue returns a *values.PendingError if this reconcile has asked for a large value that has not arrived.
func (s *reconcileState) pendingValue() error {
	if s.session == nil {
		return nil
	}
	return s.session.Err()
}

// reportPendingValue discards what was worked out without the missing value. The status is written only if there is
// more to say than that a transfer is in progress, for example that the gateway is down.
func (s *reconcileState) reportPendingValue(pending *values.PendingError) error {
	status := &s.run.Status
	*status = *s.storedStatus.DeepCopy()
	if pending.Message == "" || status.Phase == "" || status.Phase.Ended() {
		return requeue.OnEvent("a large value") // The value store requeues the run.
	}
	status.Reason = pending.Reason
	status.Message = pending.Message
	return nil
}

// explainFailedCreate returns the error for a run that could not create an object that it needs in order to begin.
// If the API server may accept the object later, as after a full quota, the run tries again after a delay.
func (s *reconcileState) explainFailedCreate(what string, cause error) error {
	wait, isFinal := workload.ClassifyLocalCreateError(cause)
	message := what + ": " + wait.Message
	if isFinal {
		return permanent(wait.Reason, errors.New(message))
	}
	s.wakeAt(s.now.Add(attempt.BlockedRetryDelay(s.now.Sub(s.run.CreationTimestamp.Time))))
	return notReady(wait.Reason, message)
}
