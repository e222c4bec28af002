package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/follow"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/view/runtree"
)

// The exit codes.
const (
	exitSucceeded   = 0
	exitFailed      = 1
	exitRefused     = 2
	exitError       = 3
	exitCancelled   = 4
	exitUnavailable = 5
	exitTimedOut    = 124
	exitInterrupted = 130
)

// exit ends a command with a code. Any other error of a command's is a mistake in its usage.
type exit struct {
	code int
	// cause is nil if all has been said.
	cause error
}

func (e exit) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.cause) }

// classify gives an exit code to an error from the work on a cluster.
func classify(ctx context.Context, err error) error {
	_, classified := errors.AsType[exit](err)
	_, mistake := errors.AsType[runtree.UserError](err)
	_, ofFile := errors.AsType[*fs.PathError](err)
	refusal, _ := errors.AsType[*gatewayclient.ResponseError](err)
	switch reason, stopped := errors.AsType[exit](context.Cause(ctx)); {
	case err == nil || classified:
		return err
	case stopped:
		return reason
	case ctx.Err() != nil:
		return exit{code: exitInterrupted}
	case mistake, ofFile, refusal != nil && refusal.Code == http.StatusBadRequest, apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsForbidden(err), apierrors.IsConflict(err):
		return exit{exitRefused, err}
	}
	return exit{exitUnavailable, err}
}

// verdict ranks the ends of several runs as a run ranks those of its stages.
func verdict(results []follow.Result) error {
	some := func(phase v1alpha1.Phase) bool {
		return slices.ContainsFunc(results, func(result follow.Result) bool { return result.Phase == phase })
	}
	switch {
	case some(v1alpha1.PhaseFailed):
		return exit{code: exitFailed}
	case some(v1alpha1.PhaseError):
		return exit{code: exitError}
	case some(v1alpha1.PhaseCancelled):
		return exit{code: exitCancelled}
	}
	return nil
}
