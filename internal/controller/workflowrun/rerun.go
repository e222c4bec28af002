package workflowrun

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/workload"
)

// reopen turns a finished run into one whose next round has yet to begin.
func (p *reconcileState) reopen(ctx context.Context, program *compile.Program) error {
	status := &p.run.Status
	next := v1alpha1.RoundStatus{}
	in, invalid := p.input(program)
	if invalid == nil {
		if _, err := p.look(ctx, p.run, in); err != nil {
			return err
		}
		left, err := p.claimsLeft(ctx, p.run, in)
		if err != nil {
			return err
		}
		next = dag.PlanRerun(left, *in, p.run.Spec.Rerun.Stages)
	}
	next.Number = p.run.RerunCount()
	status.Round, status.StartedAt, status.Outputs, status.OutputRefs = next, nil, nil, nil
	if status.State = (v1alpha1.State{Phase: v1alpha1.PhasePending}); invalid != nil {
		p.abort(v1alpha1.ReasonInvalidSpec, invalid)
	} else {
		dag.Summarize(status, dag.PendingStages(in.Plan))
	}
	return nil
}

// resume has a nested run keep what succeeded in the one that it reruns.
func (p *reconcileState) resume(ctx context.Context, in *dag.Input) error {
	for nesting := p.run.Spec.Nesting; nesting != nil && nesting.Previous != ""; {
		var previous v1alpha1.WorkflowRun
		if err := p.clients.Get(ctx, client.ObjectKey{Namespace: p.run.Namespace, Name: nesting.Previous}, &previous); err != nil {
			return client.IgnoreNotFound(err)
		}
		if nesting = previous.Spec.Nesting; previous.Status.StartedAt == nil {
			continue
		}
		finished := *in
		if _, err := p.look(ctx, &previous, &finished); err != nil {
			return err
		}
		left, err := p.claimsLeft(ctx, &previous, in)
		if err != nil {
			return err
		}
		next, round := dag.PlanRerun(left, finished, nil), &p.run.Status.Round
		round.Kept, round.Resumed, round.Claims = next.Kept, next.Resumed, next.Claims
		break
	}
	return nil
}

// supersede takes the stage's label off each Stage that a rerun has replaced, so that the label
// still selects one Stage. The Stage stays, with its pods and their logs.
func (p *reconcileState) supersede(ctx context.Context, stages []v1alpha1.Stage) error {
	var replaced []*v1alpha1.Stage
	for i := range stages {
		if name := stages[i].Labels[v1alpha1.LabelStage]; name != "" && stageName(p.run, name) != stages[i].Name {
			replaced = append(replaced, &stages[i])
		}
	}
	return workload.ForEachInParallel(replaced, func(stage *v1alpha1.Stage) error {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:null,%q:%q}}}`, v1alpha1.LabelStage, v1alpha1.LabelSuperseded, stage.Labels[v1alpha1.LabelStage])
		return client.IgnoreNotFound(p.clients.Patch(ctx, stage.DeepCopy(), client.RawPatch(types.MergePatchType, patch)))
	})
}
