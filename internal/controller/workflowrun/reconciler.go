// Package workflowrun reconciles WorkflowRuns. It freezes a run's definitions, shows package flow the
// run's Stages, and makes and instructs them as that decides.
package workflowrun

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/tools/events"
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
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/workload"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns/status;workflowruns/finalizers,verbs=update
// +kubebuilder:rbac:groups=windlass.dev,resources=stages,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=apps,resources=controllerrevisions,verbs=get;create

// Options is what differs between installations.
type Options struct {
	Gateway gatewayclient.Endpoint
	// Logs is nil if there is no gateway.
	Logs *podlogs.Archiver
	// MaxActive is how many outermost runs may be under way in one namespace, or 0 for any number.
	MaxActive int32
	// Memory holds back runs and stages that would not fit.
	Memory memory.Gauge
	// Limiter bounds the memory that expressions take. The manager's controllers all share one.
	Limiter *expr.Limiter
}

type reconciler struct {
	Options
	clients workload.Clients
	guard   *expectations.Tracker
	// stages is the guard of the Stage reconciler.
	stages   *expectations.Tracker
	desk     *lockmanager.Manager
	recorder events.EventRecorder
	programs *compile.Cache
	keeper   *values.AsyncStore
	logs     *podlogs.Watcher
	gate     *throttle.Gate
	seen     seenStages
}

// Setup adds the WorkflowRun reconciler, and the one that releases its Stages.
func Setup(ctx context.Context, mgr manager.Manager, desk *lockmanager.Manager, lanes *throttle.Scheduler, stages *expectations.Tracker, programs *compile.Cache, settings Options) error {
	r := &reconciler{
		clients:  workload.Clients{Client: mgr.GetClient(), APIReader: mgr.GetAPIReader()},
		guard:    expectations.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder: mgr.GetEventRecorder("windlass.dev/workflowrun"),
		seen:     newSeenStages(),
		gate:     lanes.NewGate(),
		logs:     settings.Logs.NewWatcher(),
		desk:     desk, stages: stages, programs: programs, keeper: values.NewAsyncStore(settings.Gateway).WithLimiter(settings.Limiter), Options: settings,
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.WorkflowRun{}, unfrozenIndex, unfrozen),
		finalizer.Setup(mgr, lanes, finalizer.Rule[*v1alpha1.WorkflowRun, *v1alpha1.Stage]{
			Name: "release-stage", Owner: &v1alpha1.WorkflowRun{}, Child: &v1alpha1.Stage{}, ChildList: &v1alpha1.StageList{},
			IsNeeded: needsStage, Stop: workload.TerminateStage,
		}),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.WorkflowRun{}).Watches(&v1alpha1.Stage{}, ownerindex.EnqueueOwner(v1alpha1.KindWorkflowRun)).
			WatchesRawSource(desk.Source(v1alpha1.KindWorkflowRun)).WatchesRawSource(r.keeper).WatchesRawSource(r.logs).WatchesRawSource(r.gate).
			Watches(&v1alpha1.Workflow{}, handler.EnqueueRequestsFromMapFunc(r.awaiting)).Complete(r))
}

func underway(run *v1alpha1.WorkflowRun) bool {
	return run.DeletionTimestamp == nil && !run.IsFinished()
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.desk.EnsureRebuilt(ctx); err != nil {
		return reconcile.Result{}, err
	}
	var run v1alpha1.WorkflowRun
	current, err := r.guard.GetCurrent(ctx, request.NamespacedName, &run, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if err == nil && (run.UID == "" || summarycache.IsSummary(&run) || !underway(&run)) {
		r.seen.forget(request.NamespacedName)
		err = r.desk.Release(ctx, v1alpha1.KindWorkflowRun, request.NamespacedName)
	}
	if err != nil || !current || run.DeletionTimestamp != nil || summarycache.IsSummary(&run) {
		return reconcile.Result{}, err
	}
	if backup.IsRestored(&run) { // Package restore ends it.
		return reconcile.Result{}, nil
	}
	turn, admitted := r.gate.Admit(ctx, &run, throttle.Step)
	if !admitted {
		return reconcile.Result{}, nil
	}
	defer turn.Done()
	// The spec, which may be large, stays the cache's: a pass changes only the status.
	stored := run.Status
	run.Status = *stored.DeepCopy()
	p := &reconcileState{reconciler: r, run: &run, stored: &stored, now: time.Now()}
	if underway(&run) {
		if err := p.advance(ctx); err != nil || p.stale || p.waits() && !p.awaitGateway() {
			return reconcile.Result{}, err
		}
		if err := p.holdForHistory(ctx); err != nil || p.stale {
			return reconcile.Result{}, err
		}
	}
	if until, err := p.awaitLogs(ctx); err != nil || !until.IsZero() {
		return expectations.RequeueAt(until), err
	}
	if err := p.record(ctx); err != nil {
		return reconcile.Result{}, err
	}
	return expectations.RequeueAt(p.wakeAt...), nil
}
