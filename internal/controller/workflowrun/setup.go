package workflowrun

import (
	"context"
	"fmt"
	"strconv"

	"golang.org/x/time/rate"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/finalizer"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/engine/backup"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/policies"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/workload"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns/status;workflowruns/finalizers,verbs=update
// +kubebuilder:rbac:groups=windlass.dev,resources=stages,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;create

const (
	// unfrozenIndex is a cache index whose value is "true" for the outermost runs that have yet to freeze their
	// definitions.
	unfrozenIndex = "unfrozen"
	// unstartedIndex is the same for the outermost runs that have yet to begin their round.
	unstartedIndex = "unstarted"
)

// Options holds the reconciler's settings, and what it shares with the other controllers.
type Options struct {
	Clock     clock.PassiveClock
	Locks     *lockmanager.Manager
	Scheduler *throttle.Scheduler
	// StageTracker is the Stage reconciler's tracker. Stages are created through it, so that it knows of them.
	StageTracker *expectations.Tracker
	// Programs caches compiled workflows.
	Programs *compile.Cache
	// Limiter bounds the memory that expressions take. All controllers share one.
	Limiter *expr.Limiter
	Gateway gatewayclient.Endpoint
	// Logs archives the logs of pods. It is nil if there is no gateway.
	Logs *podlogs.Archiver
	// Policies reads the WorkflowPolicies. It may be nil.
	Policies *policies.Resolver
	// MaxActive is how many outermost runs may be active in one namespace. Zero means no limit.
	MaxActive int32
	// Memory tells when new runs and Stages must wait, because the manager is short of memory.
	Memory memory.Gauge
}

// NewReconciler returns a Reconciler that is not connected to any watch. Setup connects one.
func NewReconciler(clients workload.Clients, recorder events.EventRecorder, options Options) *Reconciler {
	return &Reconciler{
		Options:      options,
		clients:      clients,
		recorder:     recorder,
		tracker:      expectations.New(clients.Client, clients.APIReader).WithClock(options.Clock),
		gate:         options.Scheduler.NewGate(),
		valueStore:   values.NewAsyncStore(options.Gateway).WithLimiter(options.Limiter),
		logWatcher:   options.Logs.NewWatcher(),
		seenStages:   newSeenStages(),
		promptStarts: rate.NewLimiter(promptStartRate, promptStartBurst),
	}
}

// Setup adds two controllers to a manager: the one for WorkflowRuns, and the one that removes the finalizers from
// their Stages.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.WorkflowRun{}, unfrozenIndex, indexUnfrozen); err != nil {
		return fmt.Errorf("indexing the runs that have not frozen their definitions: %w", err)
	}
	err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.WorkflowRun{}, unstartedIndex, indexUnstarted)
	if err != nil {
		return fmt.Errorf("indexing the runs that have not started: %w", err)
	}
	err = finalizer.Setup(mgr, options.Scheduler, finalizer.Rule[*v1alpha1.WorkflowRun, *v1alpha1.Stage]{
		Name:      "release-stage",
		Owner:     &v1alpha1.WorkflowRun{},
		Child:     &v1alpha1.Stage{},
		ChildList: &v1alpha1.StageList{},
		IsNeeded:  needsStage,
		Stop:      workload.TerminateStage,
	})
	if err != nil {
		return fmt.Errorf("setting up the removal of Stages' finalizers: %w", err)
	}

	clients := workload.Clients{Client: mgr.GetClient(), APIReader: mgr.GetAPIReader()}
	r := NewReconciler(clients, mgr.GetEventRecorder("windlass.dev/workflowrun"), options)
	return policies.Watch(builder.ControllerManagedBy(mgr), r.findUnstartedRuns).
		Named("workflowrun").
		Watches(&v1alpha1.WorkflowRun{}, &enqueueRun{}).
		Watches(&v1alpha1.Stage{}, ownerindex.EnqueueOwner(v1alpha1.KindWorkflowRun)).
		Watches(&v1alpha1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.findRunsWaitingFor)).
		// Each of these sources requeues a run when something that it waits for has happened.
		WatchesRawSource(options.Locks.Source(v1alpha1.KindWorkflowRun)).
		WatchesRawSource(r.valueStore).
		WatchesRawSource(r.logWatcher).
		WatchesRawSource(r.gate).
		Complete(r)
}

func indexUnfrozen(object client.Object) []string {
	run := object.(*v1alpha1.WorkflowRun)
	return []string{strconv.FormatBool(run.Status.Frozen == nil && backup.IsOutermost(run) && isActive(run))}
}

func indexUnstarted(object client.Object) []string {
	run := object.(*v1alpha1.WorkflowRun)
	return []string{strconv.FormatBool(run.Status.StartedAt == nil && backup.IsOutermost(run) && isActive(run))}
}

// findRunsWaitingFor returns the runs that may be waiting for a Workflow to exist: all the unfrozen ones in its
// namespace, because a run can also need it indirectly.
func (r *Reconciler) findRunsWaitingFor(ctx context.Context, workflow client.Object) []reconcile.Request {
	return r.findRuns(ctx, client.InNamespace(workflow.GetNamespace()), client.MatchingFields{unfrozenIndex: "true"})
}

func (r *Reconciler) findRuns(ctx context.Context, selectors ...client.ListOption) []reconcile.Request {
	var runs v1alpha1.WorkflowRunList
	// The list fails only if the cache has not started, and every run is reconciled when it does.
	_ = r.clients.List(ctx, &runs, append(selectors, client.UnsafeDisableDeepCopy)...)

	var requests []reconcile.Request
	for i := range runs.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&runs.Items[i])})
	}
	return requests
}
