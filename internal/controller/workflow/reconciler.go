// Package workflow reconciles Workflows. It decides whether one can be run, and does what
// package trigger decides for its triggers.
package workflow

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/gc"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflows,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=workflows/status,verbs=update

type reconciler struct {
	client   client.Client
	live     client.Reader
	clock    clock.PassiveClock
	guard    *expectations.Tracker
	recorder events.EventRecorder
	plans    *compile.Cache
	limiter  *expr.Limiter
	ours     scope.Scope
	gate     gc.HistoryGuard
}

// Setup adds the Workflow reconciler. The cache has every instance's Workflows, since any run may use them.
func Setup(ctx context.Context, mgr manager.Manager, ours scope.Scope, plans *compile.Cache, clock clock.PassiveClock, gateway gatewayclient.Endpoint, limiter *expr.Limiter) error {
	r := &reconciler{
		client: mgr.GetClient(), live: mgr.GetAPIReader(), clock: clock,
		guard:    expectations.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder: mgr.GetEventRecorder("windlass.dev/workflow"),
		plans:    plans,
		limiter:  limiter,
		ours:     ours,
		gate:     gc.NewHistoryGuard(mgr, gateway),
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Workflow{}, usesIndex, used); err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.WorkflowRun{}, adopterIndex, adopterKeys); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Workflow{}).WatchesRawSource(r.gate).
		Watches(&v1alpha1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.users), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.WorkflowRun{}, handler.EnqueueRequestsFromMapFunc(adopter)).
		Owns(&v1alpha1.WorkflowRun{}, builder.WithPredicates(matters)).Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var workflow v1alpha1.Workflow
	if current, err := r.guard.GetCurrent(ctx, request.NamespacedName, &workflow); !current || !r.ours.Contains(&workflow) {
		return reconcile.Result{}, err
	}
	if written, err := r.recoverRuns(ctx, &workflow); written || err != nil {
		return reconcile.Result{}, err
	}
	before := workflow.Status.DeepCopy()
	ready, err := r.readiness(ctx, &workflow)
	if err != nil {
		return reconcile.Result{}, err
	}
	workflow.Status.StageCount = int32(len(workflow.Spec.Stages) + len(workflow.Spec.Finally))
	changed := meta.SetStatusCondition(&workflow.Status.Conditions, ready)
	triggers := &firing{reconciler: r, workflow: &workflow}
	if err := triggers.fire(ctx); err != nil || triggers.stale {
		return reconcile.Result{}, err
	}
	if err := triggers.drain(ctx); err != nil || triggers.stale {
		return reconcile.Result{}, err
	}
	if !equality.Semantic.DeepEqual(before, &workflow.Status) {
		if written, err := r.guard.WriteStatus(ctx, &workflow); !written {
			triggers.announceReplacements()
			return reconcile.Result{}, err
		}
	}
	if changed {
		kind := corev1.EventTypeNormal
		if ready.Status != metav1.ConditionTrue {
			kind = corev1.EventTypeWarning
		}
		r.recorder.Eventf(&workflow, nil, kind, ready.Reason, "Compile", "%s", ready.Message)
	}
	return triggers.finish(ctx), nil
}
