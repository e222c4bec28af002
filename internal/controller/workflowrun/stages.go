package workflowrun

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/spec/outputs"
	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/workload"
)

// maxStarts bounds one pass, so that a wide run takes turns with the others. The new Stages'
// events bring the next pass.
const maxStarts = 64

// summaryPause is the least time between two writes of a summary. It grows with the graph, as the object
// does, so that the bytes written stay linear in the number of stages: 1 s for 100, and 5 s for 2,000.
func summaryPause(stages int) time.Duration {
	each := time.Duration(stages) * time.Millisecond
	return max(250*time.Millisecond, min(10*each, time.Second), each*5/2)
}

// steer decides for a run that has begun, and acts on that.
func (p *reconcileState) steer(ctx context.Context, in *dag.Input) error {
	status := &p.run.Status
	in.Inherited.Held = slices.Concat(in.Inherited.Held, lockmanager.HeldByRun(p.run))
	in.Inherited.Volumes, _ = in.Volumes(p.run) // the round would not have begun if that failed
	stages, err := p.look(ctx, p.run, in)
	if err != nil {
		return err
	}
	in.Seen = p.seen.note(p.run, stages)
	decision := dag.Decide(*in)
	if p.waits() {
		return nil
	}
	if err := p.confirm(ctx, decision.Absent); err != nil || p.stale {
		return err
	}
	if !equality.Semantic.DeepEqual(status.Round, decision.Round) {
		status.Round = decision.Round
		if err := p.record(ctx); err != nil || p.stale {
			return err
		}
	}
	if len(decision.Absent) == 0 && p.observed() {
		p.pause = summaryPause(len(in.Plan.Stages))
	}
	if deadline := status.Round.Deadline; deadline != nil && deadline.After(p.now) {
		p.wakeAt = append(p.wakeAt, deadline.Time)
	}
	if err := p.act(ctx, in, &decision, stages); err != nil {
		return err
	}
	status.State = decision.State
	if p.run.Spec.Nesting == nil {
		decision.Outputs = outputs.ToPlainJSON(decision.Outputs)
	}
	status.Outputs, status.OutputRefs = outputs.SplitRefs(decision.Outputs)
	dag.Summarize(status, decision.Stages)
	return nil
}

// observed reports whether the stored status already answers the latest orders.
func (p *reconcileState) observed() bool {
	return len(p.stored.Conditions) > 0 && p.stored.Conditions[0].ObservedGeneration == p.run.Generation
}

// look adds to the input what a run has recorded, and its Stages. It returns those that the run
// owns, which share memory with the cache.
func (p *reconcileState) look(ctx context.Context, run *v1alpha1.WorkflowRun, in *dag.Input) ([]v1alpha1.Stage, error) {
	var stages v1alpha1.StageList
	if err := ownerindex.ListChildren(ctx, p.clients, run, &stages, summarycache.WithEvictedStages(run.UID)); err != nil {
		return nil, err
	}
	byName := make(map[string]*v1alpha1.Stage, len(stages.Items))
	for i := range stages.Items {
		byName[stages.Items[i].Name] = &stages.Items[i]
	}
	// A nested run keeps Stages of the run that it reruns.
	for _, name := range run.Status.Round.Kept {
		if byName[name] != nil {
			continue
		}
		var kept v1alpha1.Stage
		err := p.clients.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, &kept, client.UnsafeDisableDeepCopy)
		if err == nil {
			byName[name] = &kept
		} else if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	in.Round, in.Recorded = run.Status.Round, dag.RecordedStages(in.Plan, &run.Status)
	in.StartedAt = cmp.Or(run.Status.Round.BeganAt, &metav1.MicroTime{}).Time
	in.Stage = func(name string) *v1alpha1.Stage { return byName[stageName(run, name)] }
	return stages.Items, nil
}

// stageName names the Stage that stands for a stage in the run's current round.
func stageName(run *v1alpha1.WorkflowRun, stage string) string {
	if kept := run.Status.Round.Kept[stage]; kept != "" {
		return kept
	}
	return names.Stage(run.Name, run.UID, stage, run.Status.Round.Number)
}

// confirm asks the API server whether stages really have no Stage.
func (p *reconcileState) confirm(ctx context.Context, absent []string) error {
	for _, name := range absent {
		var stage v1alpha1.Stage
		err := p.clients.APIReader.Get(ctx, client.ObjectKey{Namespace: p.run.Namespace, Name: stageName(p.run, name)}, &stage)
		if p.stale = metav1.IsControlledBy(&stage, p.run); p.stale || client.IgnoreNotFound(err) != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return nil
}

// act gives orders and makes Stages. Nothing is made for a run that may have moved on meanwhile.
func (p *reconcileState) act(ctx context.Context, in *dag.Input, decision *dag.Decision, stages []v1alpha1.Stage) (err error) {
	if p.run.Status.Round.Number > 0 {
		if err := p.supersede(ctx, stages); err != nil {
			return err
		}
	}
	err = workload.ForEachInParallel(decision.ControlUpdates, func(order dag.ControlUpdate) error {
		return workload.PropagateRunControls(ctx, p.clients.Client, order.Stage, order.Stage.Spec.RunControls, order.RunControls)
	})
	due := len(decision.Start)
	decision.Start = slices.DeleteFunc(decision.Start, func(start dag.ReadyStage) bool {
		expected := p.stages.ExpectedUntil(client.ObjectKey{Namespace: p.run.Namespace, Name: stageName(p.run, start.Name)})
		p.wakeAt = append(p.wakeAt, expected)
		return !expected.IsZero()
	})
	p.holdBack(decision, stages, due-len(decision.Start))
	if err != nil || len(decision.Start) == 0 {
		return err
	}
	if !p.fresh {
		if p.fresh, err = p.guard.IsLatest(ctx, p.run); !p.fresh {
			p.stale = true
			return err
		}
	}
	p.start(ctx, in, decision)
	return nil
}

// start makes Stages, and puts into the decision why any could not be made.
func (p *reconcileState) start(ctx context.Context, in *dag.Input, decision *dag.Decision) {
	starts := decision.Start[:min(len(decision.Start), maxStarts)]
	_ = workload.ForEachInParallel(starts, func(start dag.ReadyStage) error { // failures go into the states
		// The spec shares memory with the plan, and the client decodes its answer into the object.
		stage := &v1alpha1.Stage{ObjectMeta: p.childMeta(stageName(p.run, start.Name)), Spec: *start.Spec.DeepCopy()}
		stage.Labels[v1alpha1.LabelStage], stage.Finalizers = start.Name, []string{v1alpha1.FinalizerOutcome}
		if rerun := p.run.Spec.Rerun; rerun != nil && slices.Contains(rerun.Stages, start.Name) {
			stage.Spec.Origin.RefreshCache = true
		}
		if stage.Spec.Origin.Execution != nil && kinds.IsPod(start.InnermostWork()) {
			stage.Finalizers = append(stage.Finalizers, v1alpha1.FinalizerRemotePods)
		}
		if state := p.clients.CreateStage(ctx, p.stages, stage); state != nil {
			decision.Stages[start.Index].State = *state
		} else if ready := in.ReadyAt(start.Node); !ready.IsZero() && p.run.Generation == 1 { // else it may have been suspended
			telemetry.ObserveStepDelay(time.Since(ready))
		}
		return nil
	})
	for _, start := range starts {
		if state := decision.Stages[start.Index].State; state.Phase.Ended() {
			p.pause = 0 // only the summary remembers a refusal
		} else if state.Reason != "" {
			p.wakeAt = append(p.wakeAt, p.now.Add(workload.CreateRetryDelay))
		}
	}
	decision.State = dag.RunningState(decision.Stages)
}

func (p *reconcileState) childMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: p.run.Namespace, Name: name,
		Labels:          scope.AddInstanceLabel(map[string]string{v1alpha1.LabelRun: names.LabelValue(p.root.Name)}, scope.InstanceOf(p.run)),
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.run, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))},
	}
}
