// Package stage reconciles Stages. It shows package execution what the workload sees, for the Stage
// or for each of its items, and does what that decides.
package stage

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/pod"
	"windlass.dev/windlass/internal/workload/remotepod"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=stages;tasksets;workflowruns,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=windlass.dev,resources=stages/status;stages/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete

// listsFraction gives the lists of running loops a quarter of the manager's memory.
const listsFraction = 4

type reconciler struct {
	clients  workload.Clients
	guard    *expectations.Tracker
	desk     *lockmanager.Manager
	recorder events.EventRecorder
	keeper   *values.AsyncStore
	programs *compile.Cache
	// pods and calls lack their clients.
	pods   pod.Executor
	calls  call.Executor
	sites  *remotepod.Targets
	memory memory.Gauge
	lists  *loopLists
	drafts drafts
	gate   *throttle.Gate
}

// Setup adds the Stage reconciler, and those that release what it makes.
func Setup(
	mgr manager.Manager, desk *lockmanager.Manager, lanes *throttle.Scheduler, stages *expectations.Tracker, programs *compile.Cache,
	pods pod.Executor, calls call.Executor, sites *remotepod.Targets, logs *podlogs.Archiver, gauge memory.Gauge,
	limiter *expr.Limiter,
) error {
	r := &reconciler{
		clients: workload.Clients{Client: mgr.GetClient(), APIReader: mgr.GetAPIReader()},
		guard:   stages, drafts: newDrafts(), gate: lanes.NewGate(),
		programs: programs,
		recorder: mgr.GetEventRecorder("windlass.dev/stage"),
		desk:     desk, pods: pods, calls: calls, sites: sites, keeper: values.NewAsyncStore(pods.Gateway).WithLimiter(limiter),
		memory: gauge, lists: newLoopLists(gauge.CacheSize(listsFraction)),
	}
	if err := releaseChildren(mgr, lanes, logs.NewWatcher()); err != nil {
		return err
	}
	built := builder.ControllerManagedBy(mgr).WatchesRawSource(r.gate).WatchesRawSource(r.keeper).WatchesRawSource(sites.Source())
	if pods.Entrypoints != nil {
		built = built.WatchesRawSource(pods.Entrypoints)
	}
	for _, child := range []client.Object{&corev1.Pod{}, &v1alpha1.TaskSet{}, &v1alpha1.WorkflowRun{}, &v1alpha1.Stage{}} {
		built = built.Watches(child, ownerindex.EnqueueOwner(v1alpha1.KindStage))
	}
	return built.For(&v1alpha1.Stage{}).WatchesRawSource(desk.Source(v1alpha1.KindStage)).Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.desk.EnsureRebuilt(ctx); err != nil {
		return reconcile.Result{}, err
	}
	var cached v1alpha1.Stage
	current, err := r.guard.GetCurrent(ctx, request.NamespacedName, &cached, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if err == nil && (cached.UID == "" || cached.Status.Phase.Ended()) { // the summary of an evicted Stage has no UID
		r.lists.forget(request.NamespacedName)
		r.drafts.Remove(request.NamespacedName)
		return reconcile.Result{}, r.desk.Release(ctx, v1alpha1.KindStage, request.NamespacedName)
	}
	if !current {
		return reconcile.Result{}, err
	}
	if !backup.MayStartWork(&cached) { // Package restore marks it, or ends it.
		return reconcile.Result{}, nil
	}
	priority := throttle.Step
	if len(cached.Status.Items) > throttle.MaxSmallLoop {
		priority = throttle.Bulk
	}
	turn, admitted := r.gate.Admit(ctx, &cached, priority)
	if !admitted {
		return reconcile.Result{}, nil
	}
	defer turn.Done()
	pass := r.newPass(&cached, time.Now())
	defer func() { turn.ObservedItems = pass.observed }()
	if err := pass.advance(ctx); err != nil || pass.stale {
		return reconcile.Result{}, err
	}
	if recorded, err := pass.write(ctx); !recorded {
		return reconcile.Result{}, err
	}
	if err := pass.stop(ctx); err != nil {
		return reconcile.Result{}, err
	}
	return expectations.RequeueAt(pass.wakeAt...), nil
}
