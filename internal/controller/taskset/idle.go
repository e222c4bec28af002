package taskset

import (
	"context"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/expectations"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=stages,verbs=get;list;watch

const (
	agentIndex   = "agent"
	starvedIndex = "starved"
	// idleUnderQuota is how long an idle agent keeps its share of a quota that a Stage waits for.
	idleUnderQuota = 2 * time.Second
)

// starved reports whether a Stage's pod waits for quota.
func starved(object client.Object) bool {
	status := &object.(*v1alpha1.Stage).Status
	return status.Reason == v1alpha1.ReasonQuota && !status.Phase.Ended()
}

// idler stops agents that have no work. Work that arrives just then is not lost: a stopping agent
// claims nothing, and its going brings the next.
type idler struct {
	client client.Client
	after  time.Duration
	// since is when each agent ran out of work. After a restart the wait begins again.
	since map[client.ObjectKey]time.Time
}

func setupIdleStop(ctx context.Context, mgr manager.Manager, after time.Duration) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Stage{}, starvedIndex, func(stage client.Object) []string {
		return []string{strconv.FormatBool(starved(stage))}
	}); err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, agentIndex, func(pod client.Object) []string {
		return []string{strconv.FormatBool(pod.GetLabels()[v1alpha1.LabelComponent] == v1alpha1.ComponentAgent)}
	}); err != nil {
		return err
	}
	agentsOf := func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		var agents corev1.PodList
		// It fails only before the start, which visits every agent.
		_ = mgr.GetClient().List(ctx, &agents, client.InNamespace(object.GetNamespace()), client.MatchingFields{agentIndex: "true"}, client.UnsafeDisableDeepCopy)
		for i := range agents.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&agents.Items[i])})
		}
		return requests
	}
	opensOrCloses := predicate.Funcs{UpdateFunc: func(change event.UpdateEvent) bool {
		return !slices.Equal(servers(change.ObjectOld.(*v1alpha1.TaskSet)), servers(change.ObjectNew.(*v1alpha1.TaskSet)))
	}}
	return builder.ControllerManagedBy(mgr).Named("idle-agent").
		WithOptions(controller.Options{MaxConcurrentReconciles: 1}).
		For(&corev1.Pod{}, builder.WithPredicates(isAgent)).
		Watches(&v1alpha1.TaskSet{}, handler.EnqueueRequestsFromMapFunc(agentsOf), builder.WithPredicates(opensOrCloses)).
		Watches(&v1alpha1.Stage{}, handler.EnqueueRequestsFromMapFunc(agentsOf), builder.WithPredicates(predicate.NewPredicateFuncs(starved))).
		Complete(&idler{client: mgr.GetClient(), after: after, since: map[client.ObjectKey]time.Time{}})
}

func (i *idler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key := request.NamespacedName
	sets, err := openSets(ctx, i.client, key)
	var agent corev1.Pod
	if err == nil {
		err = i.client.Get(ctx, key, &agent)
	}
	if err != nil || len(sets) > 0 || agent.DeletionTimestamp != nil {
		delete(i.since, key)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if i.since[key].IsZero() {
		i.since[key] = time.Now()
	}
	var waiting v1alpha1.StageList
	if err := i.client.List(ctx, &waiting, client.InNamespace(key.Namespace), client.MatchingFields{starvedIndex: "true"},
		client.Limit(1), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	after := i.after
	if len(waiting.Items) > 0 {
		after = min(after, idleUnderQuota)
	}
	if due := i.since[key].Add(after); time.Now().Before(due) {
		return expectations.RequeueAt(due), nil
	}
	return reconcile.Result{}, stop(ctx, i.client, &agent)
}
