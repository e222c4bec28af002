package gc

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/trigger"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/summarycache"
)

// expiry returns when a run is to be deleted, or zero if it is not.
func expiry(run *v1alpha1.WorkflowRun) time.Time {
	policy := run.Status.TTL
	if isFinished(run) && run.Status.Frozen.TTL != nil {
		policy = run.Status.Frozen.TTL
	}
	if policy == nil || !run.IsFinished() || run.Status.FinishedAt == nil || run.DeletionTimestamp != nil {
		return time.Time{}
	}
	text := policy.Failed
	if run.Status.Phase == v1alpha1.PhaseSucceeded {
		text = policy.Succeeded
	}
	ttl, err := time.ParseDuration(string(text))
	if err != nil { // there is none for this outcome
		return time.Time{}
	}
	at := run.Status.FinishedAt.Add(ttl)
	if spared := backup.RetainedUntil(run); spared.After(at) {
		return spared
	}
	return at
}

type expirer struct {
	client client.Client
	gate   HistoryGuard
}

func setupTTL(mgr manager.Manager, gateway gatewayclient.Endpoint) error {
	e := expirer{client: mgr.GetClient(), gate: NewHistoryGuard(mgr, gateway)}
	expires := predicate.NewPredicateFuncs(func(run client.Object) bool { return !expiry(run.(*v1alpha1.WorkflowRun)).IsZero() })
	return builder.ControllerManagedBy(mgr).Named("ttl").WatchesRawSource(e.gate).
		For(&v1alpha1.WorkflowRun{}, builder.WithPredicates(expires)).
		Watches(&v1alpha1.Workflow{}, handler.EnqueueRequestsFromMapFunc(e.overdue)).
		Complete(e)
}

// overdue finds the runs that may have been kept for a Workflow to record.
func (e expirer) overdue(ctx context.Context, workflow client.Object) (requests []reconcile.Request) {
	var runs v1alpha1.WorkflowRunList
	_ = ownerindex.ListChildren(ctx, e.client, workflow, &runs) // it fails only before the start, which visits every run
	for i := range runs.Items {
		if at := expiry(&runs.Items[i]); !at.IsZero() && time.Until(at) <= 0 {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&runs.Items[i])})
		}
	}
	return requests
}

func (e expirer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var run v1alpha1.WorkflowRun
	if err := e.client.Get(ctx, request.NamespacedName, &run, summarycache.AllowSummary); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if at := expiry(&run); at.IsZero() || time.Until(at) > 0 {
		return expectations.RequeueAt(at), nil
	}
	if needed, err := holdsSlot(ctx, e.client, &run); needed || err != nil {
		return reconcile.Result{}, err
	}
	if passes, pause := e.gate.MayDelete(ctx, &run, &run); !passes {
		return reconcile.Result{RequeueAfter: pause}, nil
	}
	err := e.client.Delete(ctx, &run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion})
	if apierrors.IsConflict(err) { // it may have been rerun, and its event is on the way
		return reconcile.Result{}, nil
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// holdsSlot reports whether a trigger would start the run again if it were gone. A slot is never
// reopened, so an old Workflow from the cache errs on the side of keeping the run.
func holdsSlot(ctx context.Context, reader client.Reader, run *v1alpha1.WorkflowRun) (bool, error) {
	owner := metav1.GetControllerOfNoCopy(run)
	if owner == nil || owner.Kind != v1alpha1.KindWorkflow {
		return false, nil
	}
	var workflow v1alpha1.Workflow
	key := client.ObjectKey{Namespace: run.Namespace, Name: owner.Name}
	err := reader.Get(ctx, key, &workflow, client.UnsafeDisableDeepCopy)
	fires := workflow.UID == owner.UID && workflow.DeletionTimestamp == nil
	return fires && trigger.IsSlotUnrecorded(&workflow.Status, run), client.IgnoreNotFound(err)
}
