// Package stage reconciles Stages. It shows package execution what the workload sees, and does what
// that decides.
package stage

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/guard"
	"windlass.dev/windlass/internal/controller/report"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/pod"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=stages,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=stages/status;stages/finalizers,verbs=update
// +kubebuilder:rbac:groups=windlass.dev,resources=tasksets,verbs=get;list;watch;create;patch
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;create;patch;delete

type reconciler struct {
	clients  workload.Clients
	guard    *guard.Guard
	recorder events.EventRecorder
	image    pod.Image
}

// Setup adds the Stage reconciler, and those that release its pods and TaskSets.
func Setup(mgr manager.Manager, image pod.Image) error {
	r := &reconciler{
		clients:  workload.Clients{Client: mgr.GetClient(), Live: mgr.GetAPIReader()},
		guard:    guard.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder: mgr.GetEventRecorder("windlass.dev/stage"),
		image:    image,
	}
	if err := releaseLaunches(mgr); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Stage{}).Owns(&corev1.Pod{}).Owns(&v1alpha1.TaskSet{}).Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var stage v1alpha1.Stage
	if current, err := r.guard.Get(ctx, request.NamespacedName, &stage); !current || stage.Status.Phase.Ended() {
		return reconcile.Result{}, err
	}
	before := stage.Status.DeepCopy()
	pass := r.newPass(&stage, time.Now())
	if err := pass.advance(ctx); err != nil || pass.stale {
		return reconcile.Result{}, err
	}
	report.Conditions(&stage.Status.Conditions, stage.Status.State, stage.Generation)
	if !equality.Semantic.DeepEqual(before, &stage.Status) {
		if written, err := r.guard.WriteStatus(ctx, &stage); !written {
			return reconcile.Result{}, err
		}
		report.Event(r.recorder, &stage, before.State, stage.Status.State)
	}
	if err := pass.stop(ctx); err != nil {
		return reconcile.Result{}, err
	}
	return guard.WakeAt(pass.wakeAt...), nil
}
