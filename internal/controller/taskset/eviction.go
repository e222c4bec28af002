package taskset

import (
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/spec/httpcall"
)

const (
	// pendingLabel is "true" on an agent's pod while its annotations keep autoscalers from evicting it. The cache does
	// not have those annotations.
	pendingLabel = "windlass.dev/pending-tasks"
	// safeToEvictAnnotation is for the cluster autoscaler. Without it, that never evicts a pod which has an emptyDir.
	safeToEvictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// doNotDisruptAnnotation is for Karpenter.
	doNotDisruptAnnotation = "karpenter.sh/do-not-disrupt"
)

// isLostByEviction reports whether a task is in a plugin's memory, or is a request that cannot be sent again and may
// outlast the time that a stopping agent has.
func isLostByEviction(task *v1alpha1.Task, result *v1alpha1.TaskResult) bool {
	if result.Accepted {
		return true
	}
	if !httpcall.IsOutcomeUnknown(task, result) {
		return false
	}
	timeout := httpcall.DefaultTimeoutOf(task.HTTP)
	if task.Timeout != "" {
		timeout, _ = task.Timeout.Parse() // An expression counts as no timeout.
	}
	return timeout == 0 || timeout > agent.DrainTimeout
}

// evictionReconciler tells autoscalers whether they may evict an agent's pod. They may, unless that could lose a
// task.
type evictionReconciler struct {
	client client.Client
}

func setupEvictionController(mgr manager.Manager) error {
	podsToProtect := func(_ context.Context, taskSet client.Object) []reconcile.Request {
		var requests []reconcile.Request
		for _, name := range podsWithTasks(taskSet.(*v1alpha1.TaskSet), isLostByEviction) {
			key := client.ObjectKey{Namespace: taskSet.GetNamespace(), Name: name}
			requests = append(requests, reconcile.Request{NamespacedName: key})
		}
		return requests
	}
	return builder.ControllerManagedBy(mgr).
		Named("agent-eviction").
		For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(isAgent))).
		Watches(&v1alpha1.TaskSet{}, handler.EnqueueRequestsFromMapFunc(podsToProtect)).
		Complete(evictionReconciler{client: mgr.GetClient()})
}

func (r evictionReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var agentPod corev1.Pod
	if err := r.client.Get(ctx, request.NamespacedName, &agentPod); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	isPending, err := hasTask(ctx, r.client, &agentPod, isLostByEviction)
	if err != nil || isPending == (agentPod.Labels[pendingLabel] == "true") {
		return reconcile.Result{}, err
	}
	log.FromContext(ctx).V(2).Info("Telling autoscalers whether they may evict an agent", "mayEvict", !isPending)
	patch := client.MergeFrom(agentPod.DeepCopy())
	metav1.SetMetaDataLabel(&agentPod.ObjectMeta, pendingLabel, strconv.FormatBool(isPending))
	metav1.SetMetaDataAnnotation(&agentPod.ObjectMeta, safeToEvictAnnotation, strconv.FormatBool(!isPending))
	metav1.SetMetaDataAnnotation(&agentPod.ObjectMeta, doNotDisruptAnnotation, strconv.FormatBool(isPending))
	if err := r.client.Patch(ctx, &agentPod, patch); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("annotating agent pod %s: %w", agentPod.Name, err)
	}
	return reconcile.Result{}, nil
}
