package workflowrun

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/locks"
)

// begin starts a round once it has its locks and claims, and stores that before any stage starts.
func (p *reconcileState) begin(ctx context.Context, in *dag.Input) (begun bool, err error) {
	status := &p.run.Status
	dag.Summarize(status, dag.PendingStages(in.Plan))
	if p.run == p.root {
		status.Params = in.RecordedParams()
	}
	vars, invalid := in.Vars()
	timeout, badTimeout := vars.RenderTimeout(in.Plan.Timeout, 0)
	if p.run == p.root && invalid == nil {
		status.Frozen.TTL, invalid = in.TTL(vars)
	}
	if invalid = errors.Join(invalid, badTimeout); invalid != nil {
		p.abort(v1alpha1.ReasonExpression, invalid)
		return false, nil // the status reports it
	}
	if granted, err := p.acquire(ctx, in, vars); !granted {
		return false, err
	}
	if err := p.resume(ctx, in); err != nil {
		return false, err
	}
	if provided, err := p.provide(ctx, in, vars); !provided {
		return false, err
	}
	if err := p.adoptClaims(ctx); err != nil {
		return false, err
	}
	if p.waits() {
		return false, nil
	}
	if marked, err := p.mark(ctx); !marked {
		return false, err
	}
	status.StartedAt, status.State = &metav1.Time{Time: p.now}, v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	if status.Round.BeganAt = stamp(p.now); timeout > 0 {
		status.Round.Deadline = stamp(status.Round.BeganAt.Add(timeout))
	}
	if err := p.record(ctx); err != nil || p.stale {
		return false, err
	}
	if p.run == p.root {
		p.recorder.Eventf(p.run, nil, corev1.EventTypeNormal, "Started", "Start", "the run has started")
	}
	return true, nil
}

// acquire reports whether the run may begin: it is neither queued nor suspended, and has its locks and its slot.
func (p *reconcileState) acquire(ctx context.Context, in *dag.Input, vars expr.Vars) (bool, error) {
	round, key := &p.run.Status.Round, client.ObjectKeyFromObject(p.run)
	if trigger.IsQueued(p.run) {
		p.postpone(v1alpha1.State{Reason: v1alpha1.ReasonQueued, Message: "waiting for its turn in the queue of trigger " + p.run.Labels[v1alpha1.LabelTrigger]})
		return false, nil
	}
	if p.run.Spec.Suspend && p.run.Spec.Cancel == "" {
		p.postpone(dag.Suspended)
		return false, p.desk.Release(ctx, v1alpha1.KindWorkflowRun, key)
	}
	slots := p.slots()
	if len(in.Plan.Locks) == 0 && slots == nil {
		return true, nil
	}
	if round.QueuedAt == nil {
		round.QueuedAt = stamp(p.now)
	}
	configMaps := lockmanager.NewConfigMapReader(ctx, p.clients.APIReader, p.run.Namespace)
	needs, invalid := locks.Render(in.Plan.Locks, vars, in.Inherited.Held, configMaps.Lookup)
	if configMaps.Err != nil {
		return false, configMaps.Err
	}
	if missing, ok := errors.AsType[*locks.MissingKeyError](invalid); ok {
		p.awaitConfigMap(missing, round.QueuedAt.Time)
	} else if invalid != nil {
		p.abort(v1alpha1.ReasonExpression, invalid)
	}
	if invalid != nil {
		return false, p.desk.Release(ctx, v1alpha1.KindWorkflowRun, key)
	}
	needs = append(needs, slots...)
	claim := semaphore.Request{HeldPermits: lockmanager.RunPermits(p.run, needs), Ancestors: locks.Holders(in.Inherited.Held), Priority: in.Inherited.Priority, Since: round.QueuedAt.Time}
	answers, err := p.desk.Sync(ctx, v1alpha1.KindWorkflowRun, key, nil, []semaphore.Request{claim})
	switch answer := answers[claim.Holder]; {
	case answer.Granted:
		round.Holds = locks.GrantedPermits(needs)
		return true, nil
	case answer.Deadlock != nil:
		p.run.Status.State = lockmanager.WaitState(answer)
	default:
		p.postpone(lockmanager.WaitState(answer))
		if configMaps.WasUsed() || p.run.Status.Reason == v1alpha1.ReasonManagerMemory {
			p.wakeAt = append(p.wakeAt, p.now.Add(locks.RecheckInterval))
		}
	}
	return false, err
}
