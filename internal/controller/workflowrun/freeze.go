package workflowrun

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
	"windlass.dev/windlass/internal/flow"
	"windlass.dev/windlass/internal/names"
)

const (
	// patience is how long a run waits for the Workflow that it names.
	patience = 5 * time.Minute
	// maxInStatus is the size of the largest definition that is frozen in the run's own status.
	maxInStatus = 8 << 10

	awaitedIndex = "awaited"
)

// awaited names the Workflow that a run has yet to freeze.
func awaited(object client.Object) []string {
	if run := object.(*v1alpha1.WorkflowRun); run.Spec.WorkflowRef != nil && run.Status.Frozen == nil && underway(run) {
		return []string{run.Spec.WorkflowRef.Name}
	}
	return nil
}

func (r *reconciler) awaiting(ctx context.Context, workflow client.Object) (requests []reconcile.Request) {
	var runs v1alpha1.WorkflowRunList
	// It fails only before the start, which visits every run.
	_ = r.client.List(ctx, &runs, client.InNamespace(workflow.GetNamespace()),
		client.MatchingFields{awaitedIndex: workflow.GetName()}, client.UnsafeDisableDeepCopy)
	for i := range runs.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&runs.Items[i])})
	}
	return requests
}

// definition returns the plan that the run follows. Without one, the run's status says why.
func (p *pass) definition(ctx context.Context) (*compile.Plan, error) {
	frozen := p.run.Status.Frozen
	if frozen == nil {
		return p.freeze(ctx)
	}
	if plan := p.plans.Get(frozen.Hash); plan != nil {
		return plan, nil
	}
	spec := p.run.Spec.Workflow
	switch {
	case frozen.Workflow != nil:
		spec = frozen.Workflow
	case frozen.Revision != "":
		var revision appsv1.ControllerRevision
		err := p.live.Get(ctx, client.ObjectKey{Namespace: p.run.Namespace, Name: frozen.Revision}, &revision)
		if apierrors.IsNotFound(err) {
			p.abort(v1alpha1.ReasonDeleted, fmt.Errorf("its definition was deleted: %w", err))
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		spec = &v1alpha1.WorkflowSpec{}
		if err := json.Unmarshal(revision.Data.Raw, spec); err != nil {
			return nil, err
		}
	}
	return p.compile(spec), nil
}

func (p *pass) compile(spec *v1alpha1.WorkflowSpec) *compile.Plan {
	plan, errs := p.plans.Workflow(spec, field.NewPath("workflow"))
	if errs != nil {
		p.abort(v1alpha1.ReasonInvalidSpec, errs.ToAggregate())
	}
	return plan
}

// freeze fixes the run's definition, and stores that before anything starts.
func (p *pass) freeze(ctx context.Context) (*compile.Plan, error) {
	spec, err := p.source(ctx)
	if spec == nil {
		return nil, err
	}
	plan := p.compile(spec)
	if plan == nil {
		return nil, nil
	}
	data, hash := compile.Encode(spec)
	frozen := &v1alpha1.Frozen{
		Hash:        hash,
		Labels:      flow.Read(p.run.Labels, "labels", plan.Reads),
		Annotations: flow.Read(p.run.Annotations, "annotations", plan.Reads),
	}
	switch {
	case p.run.Spec.Workflow != nil: // an inline one is immutable where it is
	case len(data) <= maxInStatus:
		frozen.Workflow = spec
	default:
		revision := &appsv1.ControllerRevision{ObjectMeta: p.childMeta(names.Revision(p.run.Name, p.run.UID, hash)), Data: runtime.RawExtension{Raw: data}}
		if err := p.client.Create(ctx, revision); client.IgnoreAlreadyExists(err) != nil {
			return nil, err
		}
		frozen.Revision = revision.Name
	}

	status := &p.run.Status
	status.Frozen, status.StartedAt, status.State = frozen, &metav1.Time{Time: p.now}, v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	status.Stages, status.Progress = flow.Summarize(flow.Unstarted(plan))
	if err := p.record(ctx); err != nil || p.stale {
		return nil, err
	}
	p.recorder.Eventf(p.run, nil, corev1.EventTypeNormal, "Started", "Start", "the run has started")
	return plan, nil
}

// source returns the definition to freeze. It is read live, or a run applied along with an edit of
// its Workflow could freeze the version before.
func (p *pass) source(ctx context.Context) (*v1alpha1.WorkflowSpec, error) {
	ref := p.run.Spec.WorkflowRef
	if ref == nil || p.run.Spec.Workflow != nil {
		if errs := p.plans.Run(&p.run.Spec, nil, field.NewPath("spec")); errs != nil {
			p.abort(v1alpha1.ReasonInvalidSpec, errs.ToAggregate())
			return nil, nil
		}
		return p.run.Spec.Workflow, nil
	}
	var workflow v1alpha1.Workflow
	switch err := p.live.Get(ctx, client.ObjectKey{Namespace: p.run.Namespace, Name: ref.Name}, &workflow); {
	case err == nil:
		return &workflow.Spec, nil
	case !apierrors.IsNotFound(err):
		return nil, err
	}
	if deadline := p.run.CreationTimestamp.Add(patience); p.now.Before(deadline) {
		p.wakeAt = append(p.wakeAt, deadline)
		p.run.Status.State = v1alpha1.State{
			Phase: v1alpha1.PhasePending, Reason: v1alpha1.ReasonWorkflowNotFound, Message: fmt.Sprintf("waiting for Workflow %s to exist", ref.Name),
		}
	} else {
		p.abort(v1alpha1.ReasonWorkflowNotFound, fmt.Errorf("there is still no Workflow %s after five minutes: apply it, then make a new run", ref.Name))
	}
	return nil, nil
}
