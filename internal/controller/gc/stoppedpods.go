package gc

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/workload/pod"
)

// minRecreateInterval is the least time between two attempts to create a pod's ConfigMap.
const minRecreateInterval = 500 * time.Millisecond

// foregroundDeletions selects the pods that are deleted in the foreground, so that other deletions cost no request.
// A new leader cannot tell how a pod was deleted, so it looks at every pod that is being deleted.
var foregroundDeletions = predicate.Funcs{
	CreateFunc: func(e event.CreateEvent) bool { return e.Object.GetDeletionTimestamp() != nil },
	UpdateFunc: func(e event.UpdateEvent) bool {
		return controllerutil.ContainsFinalizer(e.ObjectOld, metav1.FinalizerDeleteDependents)
	},
	DeleteFunc: func(event.DeleteEvent) bool { return false },
}

// stoppedPodReconciler keeps a stopped pod from starting after it has been deleted in the foreground.
//
// A ConfigMap that the pod owns prevents it from starting. In a foreground deletion, the garbage collector deletes that
// ConfigMap first, while the kubelet may still be pulling an image. This reconciler creates the ConfigMap again.
type stoppedPodReconciler struct {
	client client.Client
	clock  clock.PassiveClock
}

func setupStoppedPods(mgr manager.Manager, options Options) error {
	return builder.ControllerManagedBy(mgr).
		Named("stopped-pod").
		For(&corev1.Pod{}, builder.WithPredicates(foregroundDeletions)).
		Complete(stoppedPodReconciler{client: mgr.GetClient(), clock: options.Clock})
}

func (r stoppedPodReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var stoppedPod corev1.Pod
	found, err := getObject(ctx, r.client, request.NamespacedName, &stoppedPod)
	if !found || stoppedPod.DeletionTimestamp == nil || !pod.HasUnstartedStep(&stoppedPod) {
		return reconcile.Result{}, err
	}
	ctx = telemetry.WithRunLogger(ctx, &stoppedPod)

	log.FromContext(ctx).V(2).Info("Making sure that the deleted pod cannot start")
	if err := pod.BlockStart(ctx, r.client, &stoppedPod); err != nil {
		return reconcile.Result{}, fmt.Errorf("keeping pod %s from starting: %w", stoppedPod.Name, err)
	}
	// The garbage collector may not have deleted the ConfigMap yet, and ConfigMaps are not watched, so check again.
	// Each delay doubles the time since the deletion, so a pod on a dead node costs few requests.
	gracePeriod := time.Duration(ptr.Deref(stoppedPod.DeletionGracePeriodSeconds, 0)) * time.Second
	deletedAt := stoppedPod.DeletionTimestamp.Add(-gracePeriod)
	return reconcile.Result{RequeueAfter: max(r.clock.Since(deletedAt), minRecreateInterval)}, nil
}
