package gc

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/telemetry"
)

// ttlReconciler deletes finished runs when their `ttl` is up.
type ttlReconciler struct {
	client       client.Client
	clock        clock.PassiveClock
	historyGuard HistoryGuard
}

func setupTTL(mgr manager.Manager, options Options) error {
	r := ttlReconciler{
		client:       mgr.GetClient(),
		clock:        options.Clock,
		historyGuard: NewHistoryGuard(mgr, options.Gateway),
	}
	hasExpiry := predicate.NewPredicateFuncs(func(run client.Object) bool {
		return !expiryOf(run.(*v1alpha1.WorkflowRun)).IsZero()
	})
	return builder.ControllerManagedBy(mgr).
		Named("ttl").
		For(&v1alpha1.WorkflowRun{}, builder.WithPredicates(hasExpiry)).
		Watches(&v1alpha1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.expiredRunsOf)).
		WatchesRawSource(r.historyGuard).
		Complete(r)
}

// expiredRunsOf requeues a Workflow's expired runs, which may have been waiting for it to record their slots.
func (r ttlReconciler) expiredRunsOf(ctx context.Context, workflow client.Object) []reconcile.Request {
	var runs v1alpha1.WorkflowRunList
	// Listing fails only before the controller starts, and it then reconciles every run.
	_ = ownerindex.ListChildren(ctx, r.client, workflow, &runs)
	var requests []reconcile.Request
	for i := range runs.Items {
		if expiry := expiryOf(&runs.Items[i]); !expiry.IsZero() && !r.clock.Now().Before(expiry) {
			requests = append(requests, requestFor(&runs.Items[i]))
		}
	}
	return requests
}

func (r ttlReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var run v1alpha1.WorkflowRun
	found, err := getObject(ctx, r.client, request.NamespacedName, &run, summarycache.AllowSummary)
	if !found {
		return reconcile.Result{}, err
	}
	ctx = telemetry.WithRunLogger(ctx, &run)
	return requeue.Result(ctx, r.clock, r.deleteIfExpired(ctx, &run))
}

func (r ttlReconciler) deleteIfExpired(ctx context.Context, run *v1alpha1.WorkflowRun) error {
	logger, now := log.FromContext(ctx).V(2), r.clock.Now()
	expiry := expiryOf(run)
	if expiry.IsZero() {
		return nil
	}
	if now.Before(expiry) {
		logger.Info("Keeping the run until its ttl is up", "expiry", expiry)
		return requeue.At(expiry, "its ttl")
	}

	isSlotOpen, err := isSlotUnrecorded(ctx, r.client, run)
	if err != nil {
		return err
	}
	if isSlotOpen {
		logger.Info("Keeping the expired run until its Workflow has recorded the slot")
		return requeue.OnEvent("its Workflow to record the slot")
	}
	if mayDelete, retryAfter := r.historyGuard.MayDelete(ctx, run, run); !mayDelete {
		logger.Info("Keeping the expired run until history has its record and its logs")
		if retryAfter == 0 {
			return requeue.OnEvent("history")
		}
		return requeue.At(now.Add(retryAfter), "its logs to be archived")
	}

	logger.Info("Deleting the run, because its ttl is up")
	err = r.client.Delete(ctx, run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion})
	if apierrors.IsConflict(err) {
		return requeue.ErrStale // Someone may have asked for a rerun.
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting run %s: %w", run.Name, err)
	}
	return nil
}

// expiryOf returns when a run is to be deleted, or the zero time if it is not.
func expiryOf(run *v1alpha1.WorkflowRun) time.Time {
	policy := run.Status.TTL
	if hasPoliciesToApply(run) && run.Status.Frozen.TTL != nil {
		policy = run.Status.Frozen.TTL
	}
	if policy == nil || !run.IsFinished() || run.Status.FinishedAt == nil || run.DeletionTimestamp != nil {
		return time.Time{}
	}
	ttlText := policy.Failed
	if run.Status.Phase == v1alpha1.PhaseSucceeded {
		ttlText = policy.Succeeded
	}
	ttl, err := ttlText.Parse()
	if err != nil {
		return time.Time{} // The policy has no ttl for this outcome.
	}
	expiry := run.Status.FinishedAt.Add(ttl)
	if retainedUntil := backup.RetainedUntil(run); retainedUntil.After(expiry) {
		return retainedUntil
	}
	return expiry
}

// isSlotUnrecorded reports whether a run's cron trigger would start the same slot again if the run were deleted.
// A recorded slot is never reopened, so a stale Workflow from the cache can only err towards keeping the run.
func isSlotUnrecorded(ctx context.Context, cache client.Reader, run *v1alpha1.WorkflowRun) (bool, error) {
	owner := metav1.GetControllerOfNoCopy(run)
	if owner == nil || owner.Kind != v1alpha1.KindWorkflow {
		return false, nil
	}
	var workflow v1alpha1.Workflow
	key := client.ObjectKey{Namespace: run.Namespace, Name: owner.Name}
	found, err := getObject(ctx, cache, key, &workflow, client.UnsafeDisableDeepCopy)
	if !found || workflow.UID != owner.UID || workflow.DeletionTimestamp != nil {
		return false, err
	}
	return trigger.IsSlotUnrecorded(&workflow.Status, run), nil
}
