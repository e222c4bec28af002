package resourceaction

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// stateError is an error that already has the phase, the reason and the message with which the stage ends.
type stateError v1alpha1.State

func (e stateError) Error() string { return e.Message }

// failedf returns an error that ends the stage in the phase Failed.
func failedf(reason, format string, args ...any) stateError {
	return stateError{Phase: v1alpha1.PhaseFailed, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// erroredf returns an error that ends the stage in the phase Error.
func erroredf(reason, format string, args ...any) stateError {
	return stateError{Phase: v1alpha1.PhaseError, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// stateForError returns the state in which an error leaves the stage.
func (a *action) stateForError(ctx context.Context, err error) v1alpha1.State {
	if state, ok := errors.AsType[stateError](err); ok {
		return v1alpha1.State(state)
	}
	if denial, ok := parseDenial(err); ok {
		message := denial.describe(a.findOtherMissingVerbs(ctx, denial))
		return v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonForbidden, Message: message}
	}
	return v1alpha1.State(classifyAPIError(err))
}

// classifyAPIError adds a phase, a reason and, where there is some, advice to the error from a request.
func classifyAPIError(err error) stateError {
	switch {
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot set an ownerRef"):
		return erroredf(v1alpha1.ReasonForbidden, "%v; to change the owners of an object that exists, "+
			"grant the stage's service account the verb delete on it", err)
	case apierrors.IsNotFound(err):
		return failedf(v1alpha1.ReasonResourceMissing, "%v", err)
	case apierrors.IsAlreadyExists(err):
		return failedf(v1alpha1.ReasonBadResponse, "%v: use the action apply, or metadata.generateName", err)
	case apierrors.IsUnsupportedMediaType(err):
		return failedf(v1alpha1.ReasonBadResponse,
			"a custom kind takes no strategic patch: set patchType to merge or json")
	case isRequestAtFault(err):
		return failedf(v1alpha1.ReasonBadResponse, "the API server refused it: %v", strictjson.RewordError(err))
	}
	return erroredf(v1alpha1.ReasonRequestFailed, "the request to the API server failed: %v", err)
}

// isRequestAtFault reports whether the API server rejected the request itself, so that repeating it would not help.
func isRequestAtFault(err error) bool {
	statusErr, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	// The server responds with 500 to an applied manifest that does not fit its kind's schema.
	if strings.Contains(err.Error(), "failed to create typed patch object") {
		return true
	}
	isTransient := apierrors.IsTooManyRequests(err) || apierrors.IsUnauthorized(err)
	return statusErr.Status().Code < http.StatusInternalServerError && !isTransient
}
