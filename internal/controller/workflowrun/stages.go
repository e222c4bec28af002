package workflowrun

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/controller/owned"
	"windlass.dev/windlass/internal/flow"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/workload"
)

const (
	// maxStarts bounds one pass, so that a wide run takes turns with the others. The new Stages'
	// events bring the next pass.
	maxStarts       = 64
	parallelCreates = 16
	// blockedPause is the wait before a Stage that could not be made is tried again.
	blockedPause = 2 * time.Second
)

// advance brings the run's status up to date, and makes the Stages that are due.
func (p *pass) advance(ctx context.Context, plan *compile.Plan) error {
	input, err := p.input(ctx, plan)
	if input == nil {
		return err
	}
	decision := flow.Decide(*input)
	if err := p.confirm(ctx, decision); err != nil || p.stale {
		return err
	}
	p.pause = max(minSummaryPause, time.Duration(len(plan.Stages))*summaryPausePerStage)
	if len(decision.Lost) > 0 {
		p.pause = 0
	}
	if len(decision.Start) > 0 {
		p.start(ctx, &decision)
	}
	status := &p.run.Status
	status.State, status.Outputs = decision.State, decision.Outputs
	status.Stages, status.Progress = flow.Summarize(decision.Stages)
	return nil
}

func (p *pass) input(ctx context.Context, plan *compile.Plan) (*flow.Input, error) {
	run := p.run
	facts := &v1alpha1.RunFacts{
		Name: run.Name, Namespace: run.Namespace, UID: string(run.UID),
		Labels: run.Status.Frozen.Labels, Annotations: run.Status.Frozen.Annotations,
		CreatedAt: run.CreationTimestamp, ScheduledAt: ptr.Deref(run.Spec.ScheduledAt, run.CreationTimestamp),
		ServiceAccountName: cmp.Or(run.Spec.ServiceAccountName, "default"),
	}
	params, invalid := plan.Bind(run.Spec.Params, facts)
	if invalid != nil {
		p.abort(v1alpha1.ReasonInvalidSpec, invalid)
		return nil, nil
	}
	var stages v1alpha1.StageList
	if err := owned.By(ctx, p.client, run, &stages); err != nil {
		return nil, err
	}
	byName := make(map[string]*v1alpha1.Stage, len(stages.Items))
	for i := range stages.Items {
		byName[stages.Items[i].Name] = &stages.Items[i]
	}
	return &flow.Input{
		Plan: plan, Params: params, Run: facts, Recorded: run.Status.Stages,
		Stage: func(name string) *v1alpha1.Stage { return byName[p.stageKey(name).Name] },
	}, nil
}

func (p *pass) stageKey(stage string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.run.Namespace, Name: names.Stage(p.run.Name, p.run.UID, stage)}
}

// confirm checks with the API server whatever the cache cannot be trusted for: that a lost Stage is
// gone, and that a run which starts something has not ended meanwhile.
func (p *pass) confirm(ctx context.Context, decision flow.Decision) (err error) {
	for _, name := range decision.Lost {
		var stage v1alpha1.Stage
		err := p.live.Get(ctx, p.stageKey(name), &stage)
		if p.stale = metav1.IsControlledBy(&stage, p.run); p.stale || client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if len(decision.Start) > 0 && !p.fresh {
		p.fresh, err = p.guard.Fresh(ctx, p.run)
		p.stale = !p.fresh
	}
	return err
}

// start makes Stages, and puts into the decision why any could not be made.
func (p *pass) start(ctx context.Context, decision *flow.Decision) {
	starts := decision.Start[:min(len(decision.Start), maxStarts)]
	var group errgroup.Group
	group.SetLimit(parallelCreates)
	for _, start := range starts {
		group.Go(func() error {
			if state := p.create(ctx, start); state != nil {
				decision.Stages[start.Index].State = *state
			}
			return nil
		})
	}
	_ = group.Wait() // failures are in the states
	for _, start := range starts {
		if state := decision.Stages[start.Index].State; state.Phase.Ended() {
			p.pause = 0 // only the summary remembers a refusal
		} else if state.Reason != "" {
			p.wakeAt = append(p.wakeAt, p.now.Add(blockedPause))
		}
	}
	decision.State = flow.Underway(decision.Stages)
}

// create makes one Stage. It returns the stage's state if that did not work.
func (p *pass) create(ctx context.Context, start flow.Start) *v1alpha1.State {
	key := p.stageKey(start.Name)
	// The spec shares memory with the plan, and the client decodes its answer into the object.
	stage := &v1alpha1.Stage{ObjectMeta: p.childMeta(key.Name), Spec: *start.Spec.DeepCopy()}
	stage.Labels[v1alpha1.LabelStage], stage.Finalizers = start.Name, []string{v1alpha1.Finalizer}
	err := p.client.Create(ctx, stage)
	if apierrors.IsAlreadyExists(err) {
		var existing v1alpha1.Stage
		if err = p.live.Get(ctx, key, &existing); err == nil && !metav1.IsControlledBy(&existing, p.run) {
			return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonRefused, Message: fmt.Sprintf(
				"the name %s is taken by a Stage of another owner", key.Name)}
		}
	}
	if err == nil {
		return nil
	}
	wait, final := workload.Refusal(err)
	state := &v1alpha1.State{Phase: v1alpha1.PhasePending, Reason: wait.Reason, Message: wait.Message}
	if final {
		state.Phase = v1alpha1.PhaseError
	}
	return state
}

func (p *pass) childMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: p.run.Namespace, Name: name,
		Labels:          map[string]string{v1alpha1.LabelRun: names.Label(p.run.Name)},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(p.run, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))},
	}
}
