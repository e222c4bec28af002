package workflowrun

import (
	"context"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

// A run whose `stages` cannot be run, because a library has changed or gone, still runs `finally` if it can.
// It freezes only what `finally` needs, and begins with its stages already interrupted.

// freezeFinally follows a failure to freeze all of a run's definitions. It does nothing while the run only waits.
func (p *reconcileState) freezeFinally(ctx context.Context, definitions compile.Definitions) (*compile.Program, error) {
	status := &p.run.Status
	fault := status.State
	runsTemplate := p.run.Spec.Nesting != nil && p.run.Spec.Nesting.Graph.Template != ""
	if fault.Phase != v1alpha1.PhaseError || runsTemplate {
		return nil, nil
	}
	cut, possible := compile.ReduceToFinally(definitions)
	if !possible {
		return nil, nil
	}
	fault.Message = names.TruncateMiddle(fault.Message, names.MaxMessageBytes)
	status.State = v1alpha1.State{Phase: v1alpha1.PhasePending}
	program, err := p.freezeAs(ctx, cut, &fault)
	if status.Phase == v1alpha1.PhaseError {
		status.State = fault
	}
	return program, err
}

// interruptForFault keeps a round from starting stages that have been cut out of the definitions.
func (p *reconcileState) interruptForFault() {
	if frozen := p.run.Status.Frozen; frozen != nil && frozen.Fault != nil {
		p.run.Status.Round.Interruption = frozen.Fault
	}
}

// forgetFault has a rerun read its definitions again, if the last round had only those of `finally`.
func (p *reconcileState) forgetFault() {
	status := &p.run.Status
	if status.Frozen != nil && status.Frozen.Fault != nil {
		status.Frozen, status.StartedAt = nil, nil
		status.Round = v1alpha1.RoundStatus{Number: status.Round.Number}
	}
}
