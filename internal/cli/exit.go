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

// The exit codes. Scripts depend on them.
const (
	exitSucceeded = 0
	// exitFailed means that a run failed, or that a check such as lint did.
	exitFailed = 1
	// exitRefused means that the command line or the input is wrong.
	exitRefused      = 2
	exitRunError     = 3
	exitRunCancelled = 4
	// exitUnavailable means that the cluster or the gateway could not be used.
	exitUnavailable = 5
	exitTimedOut    = 124
	exitInterrupted = 130
)

// exitCodesHelp ends the help of each command that follows runs.
const exitCodesHelp = `Exit codes:
  0    the run succeeded
  1    the run failed
  2    the input or the command line was refused
  3    the run ended in Error
  4    the run was cancelled
  5    the cluster could not be used
  130  the command was interrupted; a run in a cluster continues`

// exitError ends a command with an exit code. Main treats any other error as a mistake in the command line, and points
// the user to --help.
type exitError struct {
	code int
	// cause is nil if the command has already printed everything.
	cause error
}

func (e exitError) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.cause) }

// withExitCode gives an exit code to an error from working with a cluster, unless it is nil or already has one.
func withExitCode(ctx context.Context, err error) error {
	if _, hasCode := errors.AsType[exitError](err); hasCode || err == nil {
		return err
	}
	return toExitError(ctx, err)
}

// toExitError chooses the exit code for an error that is not nil.
func toExitError(ctx context.Context, err error) exitError {
	if exit, hasCode := errors.AsType[exitError](err); hasCode {
		return exit
	}
	// `wait --timeout` gives its context an exitError as the cause.
	if exit, hasCode := errors.AsType[exitError](context.Cause(ctx)); hasCode {
		return exit
	}
	switch {
	case ctx.Err() != nil:
		return exitError{code: exitInterrupted}
	case isCausedByInput(err):
		return exitError{exitRefused, err}
	}
	return exitError{exitUnavailable, err}
}

// isCausedByInput reports whether an error lies in what the user asked for, so that trying again would not help.
func isCausedByInput(err error) bool {
	_, isUserError := errors.AsType[runtree.UserError](err)
	_, isFileError := errors.AsType[*fs.PathError](err)
	response, _ := errors.AsType[*gatewayclient.ResponseError](err)
	refusedByGateway := response != nil && response.Code == http.StatusBadRequest
	refusedByAPIServer := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		apierrors.IsForbidden(err) || apierrors.IsConflict(err)
	return isUserError || isFileError || refusedByGateway || refusedByAPIServer
}

// exitForResults returns nil if all the runs succeeded. Otherwise the worst outcome gives the exit code, in the same
// order as for the stages of one run: Failed, then Error, then Cancelled.
func exitForResults(results []follow.Result) error {
	anyEndedIn := func(phase v1alpha1.Phase) bool {
		return slices.ContainsFunc(results, func(result follow.Result) bool { return result.Phase == phase })
	}
	switch {
	case anyEndedIn(v1alpha1.PhaseFailed):
		return exitError{code: exitFailed}
	case anyEndedIn(v1alpha1.PhaseError):
		return exitError{code: exitRunError}
	case anyEndedIn(v1alpha1.PhaseCancelled):
		return exitError{code: exitRunCancelled}
	}
	return nil
}
