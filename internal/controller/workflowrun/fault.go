package workflowrun

import (
	"context"
	"errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

// A run's `stages` may be impossible to run, for example because a Workflow that they use has changed or is gone. The
// run still runs its `finally` stages if it can, since they often send the notification of a failure. It then freezes
// only what `finally` needs, records the error in `status.frozen.fault`, and begins as an interrupted run.

// freezeOnlyFinally is the fallback after a permanent failure to freeze all of a run's definitions. It returns that
// failure if `finally` cannot run either.
func (s *reconcileState) freezeOnlyFinally(
	ctx context.Context, all compile.Definitions, failure *permanentError,
) (*compile.Program, error) {
	runsTemplate := s.run.Spec.Nesting != nil && s.run.Spec.Nesting.Graph.Template != ""
	if runsTemplate {
		return nil, failure
	}
	onlyFinally, possible := compile.ReduceToFinally(all)
	if !possible {
		return nil, failure
	}

	fault := failure.state()
	fault.Message = names.TruncateMiddle(fault.Message, names.MaxMessageBytes)
	program, err := s.freezeDefinitions(ctx, onlyFinally, &fault)
	if _, isPermanent := errors.AsType[*permanentError](err); isPermanent {
		return nil, failure
	}
	return program, err
}

// interruptIfOnlyFinally keeps a round from starting main stages whose definitions were left out.
func (s *reconcileState) interruptIfOnlyFinally() {
	if frozen := s.run.Status.Frozen; frozen != nil && frozen.Fault != nil {
		s.run.Status.Round.Interruption = frozen.Fault
	}
}

// unfreezeIfOnlyFinally makes a rerun read its definitions again, if the last round had only those for `finally`.
func (s *reconcileState) unfreezeIfOnlyFinally() {
	status := &s.run.Status
	if status.Frozen != nil && status.Frozen.Fault != nil {
		status.Frozen = nil
		status.StartedAt = nil
		status.Round = v1alpha1.RoundStatus{Number: status.Round.Number}
	}
}
