package cli

import (
	"fmt"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/follow"
)

// The exit codes.
const (
	exitSucceeded   = 0
	exitFailed      = 1
	exitRefused     = 2
	exitError       = 3
	exitCancelled   = 4
	exitUnavailable = 5
	exitInterrupted = 130
)

// exit ends a command with a code. Any other error of a command's is a mistake in its usage.
type exit struct {
	code int
	// cause is nil if all has been said.
	cause error
}

func (e exit) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.cause) }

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
