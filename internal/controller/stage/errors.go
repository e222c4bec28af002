package stage

import (
	"errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/gateway/values"
)

// A step of a reconcile stops it by returning an error. These three kinds are reported in the Stage's status:
//
//   - *permanentError: the Stage cannot go on, and ends.
//   - *notReadyError: the Stage cannot go on yet.
//   - *values.PendingError: a large value is still on its way to or from the gateway.
//
// Every other error goes to requeue.Result: a stale read, or a failed request.
//
// These errors are about the Stage as a whole. When one attempt fails or one item waits, that is no error. It is part
// of an attempt.Observation, and the other items carry on.

// permanentError ends a Stage in a state.
type permanentError struct {
	state v1alpha1.State
}

// permanent returns the error that ends a Stage in the phase Error.
func permanent(reason, message string) error {
	return &permanentError{state: v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: message}}
}

func (e *permanentError) Error() string { return e.state.Message }

// notReadyError says what a Stage is waiting for.
type notReadyError struct {
	state v1alpha1.State
}

func (e *notReadyError) Error() string { return e.state.Message }

// reportInStatus puts the error that stopped advance into the Stage's status, if it is of a kind that belongs there.
// It returns nil if the status should then be written.
func (s *reconcileState) reportInStatus(err error) error {
	status := &s.stage.Status.ExecutionStatus
	if failure, ok := errors.AsType[*permanentError](err); ok {
		attempt.Abort(status, failure.state, s.now)
		return nil
	}
	if wait, ok := errors.AsType[*notReadyError](err); ok {
		attempt.Postpone(status, wait.state)
		return nil
	}
	if pending, ok := errors.AsType[*values.PendingError](err); ok {
		reportPendingValue(status, pending)
		return nil
	}
	return err
}

// reportPendingValue says in a status that it waits for the gateway, unless that is only an ordinary short transfer.
func reportPendingValue(status *v1alpha1.ExecutionStatus, pending *values.PendingError) {
	if pending.Message != "" {
		attempt.Postpone(status, pending.State)
	}
}
