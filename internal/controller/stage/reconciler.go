// Package stage reconciles Stages. It shows package execution what the workload sees, for the Stage
// or for each of its items, and does what that decides.
package stage

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/guard"
	"windlass.dev/windlass/internal/controller/holds"
	"windlass.dev/windlass/internal/controller/report"
	"windlass.dev/windlass/internal/remote"
	"windlass.dev/windlass/internal/shelf"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/call"
	"windlass.dev/windlass/internal/workload/pod"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=stages;tasksets;workflowruns,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups=windlass.dev,resources=stages/status;stages/finalizers,verbs=update
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete

// cachedLoops is how many running loops keep their evaluated lists.
const cachedLoops = 512

type reconciler struct {
	clients  workload.Clients
	guard    *guard.Guard
	desk     *holds.Desk
	recorder events.EventRecorder
	keeper   *shelf.Keeper
	// pods and calls lack their clients.
	pods  pod.Workload
	calls call.Workload
	sites *remote.Sites
	// loops maps a loop's UID to its *plannedLoop.
	loops *lru.Cache
}

// Setup adds the Stage reconciler, and those that release what it makes.
func Setup(mgr manager.Manager, desk *holds.Desk, pods pod.Workload, calls call.Workload, sites *remote.Sites) error {
	r := &reconciler{
		clients:  workload.Clients{Client: mgr.GetClient(), Live: mgr.GetAPIReader()},
		guard:    guard.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder: mgr.GetEventRecorder("windlass.dev/stage"),
		desk:     desk, pods: pods, calls: calls, sites: sites, keeper: shelf.NewKeeper(pods.Gateway), loops: lru.New(cachedLoops),
	}
	if err := releaseChildren(mgr, pods.Gateway); err != nil {
		return err
	}
	stages := builder.ControllerManagedBy(mgr).WatchesRawSource(r.keeper).WatchesRawSource(sites.Wakes())
	if pods.Entrypoints != nil {
		stages = stages.WatchesRawSource(pods.Entrypoints)
	}
	return stages.For(&v1alpha1.Stage{}).WatchesRawSource(desk.Wakes(v1alpha1.KindStage)).
		Owns(&corev1.Pod{}).Owns(&v1alpha1.TaskSet{}).Owns(&v1alpha1.WorkflowRun{}).Owns(&v1alpha1.Stage{}).Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var stage v1alpha1.Stage
	current, err := r.guard.Get(ctx, request.NamespacedName, &stage)
	if err == nil && (stage.UID == "" || stage.Status.Phase.Ended()) {
		r.loops.Remove(stage.UID)
		return reconcile.Result{}, r.desk.Forget(ctx, v1alpha1.KindStage, request.NamespacedName)
	}
	if !current {
		return reconcile.Result{}, err
	}
	before := stage.Status.DeepCopy()
	pass := r.newPass(&stage, time.Now())
	if err := pass.advance(ctx); err != nil || pass.stale {
		return reconcile.Result{}, err
	}
	report.Conditions(&stage.Status.Conditions, stage.Status.State, stage.Generation)
	if !equality.Semantic.DeepEqual(before, &stage.Status) {
		// The client decodes its answer into the object, whose parts the pass still points to.
		if written, err := r.guard.WriteStatus(ctx, stage.DeepCopy()); !written {
			return reconcile.Result{}, err
		}
		report.Event(r.recorder, &stage, before.State, stage.Status.State)
	}
	if err := pass.stop(ctx); err != nil {
		return reconcile.Result{}, err
	}
	return guard.WakeAt(pass.wakeAt...), nil
}
