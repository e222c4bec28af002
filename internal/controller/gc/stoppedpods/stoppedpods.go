// Package stoppedpods keeps a stopped pod from starting after it has been deleted in the foreground.
//
// A ConfigMap that the pod owns prevents its start. In a foreground deletion, the garbage collector deletes that
// ConfigMap first, while the kubelet may still be pulling an image. This controller creates it again.
package stoppedpods

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/internal/workload/pod"
)

// shortestPause is the least time between two attempts to create a pod's ConfigMap.
const shortestPause = 500 * time.Millisecond

// foregroundDeletions selects the pods that are deleted in the foreground, so that other deletions cost no request.
// A new leader cannot tell how a pod was deleted, and looks at all that are being deleted.
var foregroundDeletions = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return e.Object.GetDeletionTimestamp() != nil },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return controllerutil.ContainsFinalizer(e.ObjectOld, metav1.FinalizerDeleteDependents)
	},
	DeleteFunc: func(event.DeleteEvent) bool { return false },
}

type reconciler struct {
	client client.Client
	clock  clock.PassiveClock
}

// Setup adds the controller.
func Setup(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).Named("stopped-pod").
		For(&corev1.Pod{}, builder.WithPredicates(foregroundDeletions)).
		Complete(reconciler{client: mgr.GetClient(), clock: clock.RealClock{}})
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var stopped corev1.Pod
	if err := r.client.Get(ctx, request.NamespacedName, &stopped); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if stopped.DeletionTimestamp == nil || !pod.HasUnstartedStep(&stopped) {
		return reconcile.Result{}, nil
	}
	if err := pod.BlockStart(ctx, r.client, &stopped); err != nil {
		return reconcile.Result{}, err
	}
	// The garbage collector may not have deleted the ConfigMap yet, and ConfigMaps are not watched.
	// Each pause doubles the time since the deletion, so a pod on a dead node costs few requests.
	grace := time.Duration(ptr.Deref(stopped.DeletionGracePeriodSeconds, 0)) * time.Second
	deletedAt := stopped.DeletionTimestamp.Add(-grace)
	return reconcile.Result{RequeueAfter: max(r.clock.Since(deletedAt), shortestPause)}, nil
}
