package workflow

import (
	"context"
	"fmt"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/gc"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflows,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=workflows/status;workflows/finalizers,verbs=update
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=get;list;watch;create;patch;delete

// Options holds the reconciler's settings, and what it shares with the other controllers.
type Options struct {
	Clock clock.PassiveClock
	// Scope selects the Workflows to reconcile. The cache also has those of other managers, since any run may use them.
	Scope scope.Scope
	// Programs caches compiled workflows.
	Programs *compile.Cache
	// Limiter bounds the memory that expressions take. All controllers share one.
	Limiter *expr.Limiter
	Gateway gatewayclient.Endpoint
}

// Setup adds the controller for Workflows to a manager.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	if err := addIndexes(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	historyGuard := gc.NewHistoryGuard(mgr, options.Gateway)
	r := &reconciler{
		Options:      options,
		client:       mgr.GetClient(),
		apiReader:    mgr.GetAPIReader(),
		tracker:      expectations.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder:     mgr.GetEventRecorder("windlass.dev/workflow"),
		historyGuard: historyGuard,
	}
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Workflow{}).
		Owns(&v1alpha1.WorkflowRun{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: involvesFinishedRun})).
		Watches(&v1alpha1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.findUsers),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.WorkflowRun{}, handler.EnqueueRequestsFromMapFunc(findAdopter)).
		WatchesRawSource(historyGuard).
		Complete(r)
}

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	if err := indexer.IndexField(ctx, &v1alpha1.Workflow{}, usesIndex, indexUsedWorkflows); err != nil {
		return fmt.Errorf("indexing Workflows by the Workflows that they use: %w", err)
	}
	if err := indexer.IndexField(ctx, &v1alpha1.WorkflowRun{}, adopterIndex, indexAdopter); err != nil {
		return fmt.Errorf("indexing restored runs by their Workflow: %w", err)
	}
	return nil
}

// involvesFinishedRun filters out the updates in which a run only reports progress, since no trigger depends on that.
func involvesFinishedRun(update event.UpdateEvent) bool {
	before := update.ObjectOld.(*v1alpha1.WorkflowRun)
	after := update.ObjectNew.(*v1alpha1.WorkflowRun)
	return before.IsFinished() || after.IsFinished()
}
