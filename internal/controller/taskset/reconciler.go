// Package taskset reconciles TaskSets. It sees to it that an agent serves each, says why if none
// does, and stops an agent that is idle. It writes the conditions; the agent writes the results.
package taskset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/guard"
	"windlass.dev/windlass/internal/transfer"
	"windlass.dev/windlass/internal/workload/pod"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=tasksets,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=tasksets/status,verbs=update

const openIndex = "open"

type reconciler struct {
	client   client.Client
	guard    *guard.Guard
	recorder events.EventRecorder
	agents   agents
}

// Setup adds the TaskSet reconciler, and the one that stops an agent once it has been idle so long.
func Setup(ctx context.Context, mgr manager.Manager, image pod.Image, gateway transfer.Endpoint, idle time.Duration) error {
	r := &reconciler{
		client:   mgr.GetClient(),
		guard:    guard.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder: mgr.GetEventRecorder("windlass.dev/taskset"),
		agents:   agents{client: mgr.GetClient(), live: mgr.GetAPIReader(), image: image, gateway: gateway},
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.TaskSet{}, openIndex, func(set client.Object) []string {
			return []string{fmt.Sprint(open(set.(*v1alpha1.TaskSet)))}
		}),
		setupIdleStop(ctx, mgr, idle),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.TaskSet{}).
			Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.servedBy), builder.WithPredicates(isAgent)).Complete(r))
}

// open reports whether a TaskSet has work for an agent.
func open(set *v1alpha1.TaskSet) bool {
	return set.DeletionTimestamp == nil && slices.ContainsFunc(set.Spec.Tasks, func(task v1alpha1.Task) bool {
		if result := set.Status.Result(task.Name); result != nil {
			return !result.Phase.Ended()
		}
		return !task.Cancel
	})
}

// openSets lists a namespace's open TaskSets, which share memory with the cache.
func openSets(ctx context.Context, cache client.Reader, namespace string) ([]v1alpha1.TaskSet, error) {
	var sets v1alpha1.TaskSetList
	err := cache.List(ctx, &sets, client.InNamespace(namespace), client.MatchingFields{openIndex: "true"}, client.UnsafeDisableDeepCopy)
	return sets.Items, err
}

func (r *reconciler) servedBy(ctx context.Context, agent client.Object) (requests []reconcile.Request) {
	sets, _ := openSets(ctx, r.client, agent.GetNamespace()) // it fails only before the start, which visits every TaskSet
	for i := range sets {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&sets[i])})
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var set v1alpha1.TaskSet
	if current, err := r.guard.Get(ctx, request.NamespacedName, &set); !current || set.DeletionTimestamp != nil {
		return reconcile.Result{}, err
	}
	if !open(&set) {
		return reconcile.Result{}, r.complete(ctx, &set)
	}
	agent, err := r.agents.ensure(ctx, set.Namespace, time.Now())
	if err != nil {
		return reconcile.Result{}, err
	}
	// A write would only get in the way of a running agent's claim.
	if agent.reason == v1alpha1.ReasonAgentRunning && len(set.Status.Conditions) == 0 {
		return reconcile.Result{}, nil
	}
	if setAgentReady(&set, agent) {
		if written, err := r.guard.WriteStatus(ctx, &set); !written {
			return reconcile.Result{}, err
		}
		if agent.reason != v1alpha1.ReasonAgentRunning && agent.reason != v1alpha1.ReasonAgentStarting {
			r.recorder.Eventf(&set, nil, corev1.EventTypeWarning, agent.reason, "StartAgent", "%s", agent.message)
		}
	}
	return guard.WakeAt(agent.recheckAt), nil
}

func setAgentReady(set *v1alpha1.TaskSet, agent health) (changed bool) {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionAgentReady, Status: metav1.ConditionFalse,
		Reason: agent.reason, Message: agent.message, ObservedGeneration: set.Generation,
	}
	if agent.reason == v1alpha1.ReasonAgentRunning {
		ready.Status = metav1.ConditionTrue
	}
	return meta.SetStatusCondition(&set.Status.Conditions, ready)
}

func (r *reconciler) complete(ctx context.Context, set *v1alpha1.TaskSet) error {
	if meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionCompleted) {
		return nil
	}
	succeeded := 0
	for _, result := range set.Status.Results {
		if result.Phase == v1alpha1.PhaseSucceeded {
			succeeded++
		}
	}
	if len(set.Status.Results) > 0 {
		setAgentReady(set, running)
	}
	message := fmt.Sprintf("%d of %d calls succeeded", succeeded, len(set.Spec.Tasks))
	meta.SetStatusCondition(&set.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionCompleted, Status: metav1.ConditionTrue,
		Reason: v1alpha1.ReasonCallsEnded, Message: message, ObservedGeneration: set.Generation,
	})
	written, err := r.guard.WriteStatus(ctx, set)
	if written {
		r.recorder.Eventf(set, nil, corev1.EventTypeNormal, v1alpha1.ReasonCallsEnded, "End", "%s", message)
	}
	return err
}
