// Package taskset reconciles TaskSets. It sees to it that an agent serves each, says why if none
// does, and stops an agent that is idle. It writes the conditions; the agent writes the results.
package taskset

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	"windlass.dev/windlass/internal/agent/plugin"
	"windlass.dev/windlass/internal/engine/backup"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/kube/throttle"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=tasksets,verbs=get;list;watch
// +kubebuilder:rbac:groups=windlass.dev,resources=tasksets/status,verbs=update

// openIndex finds a TaskSet by the agents' pods that it has work for.
const openIndex = "open"

type reconciler struct {
	client   client.Client
	guard    *expectations.Tracker
	recorder events.EventRecorder
	agents   agents
	backlog  *throttle.Gate
}

// Setup adds the TaskSet reconciler, and the one that stops an agent once it has been idle so long.
func Setup(ctx context.Context, mgr manager.Manager, lanes *throttle.Scheduler, settings AgentSettings, gateway gatewayclient.Endpoint, catalog *plugin.Catalog) error {
	r := &reconciler{
		client:   mgr.GetClient(),
		guard:    expectations.New(mgr.GetClient(), mgr.GetAPIReader()),
		recorder: mgr.GetEventRecorder("windlass.dev/taskset"),
		backlog:  lanes.NewGate(),
		agents:   agents{client: mgr.GetClient(), live: mgr.GetAPIReader(), settings: settings, gateway: gateway, plugins: catalog},
	}
	return errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.TaskSet{}, openIndex, func(set client.Object) []string {
			return podNames(set.(*v1alpha1.TaskSet))
		}),
		setupIdleStop(ctx, mgr, settings.IdleTimeout),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.TaskSet{}).WatchesRawSource(r.backlog).
			Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(r.servedBy), builder.WithPredicates(isAgent)).
			Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.offeredTo)).Complete(r))
}

// servers lists the plugins that a TaskSet has work for, with "" for HTTP calls.
func servers(set *v1alpha1.TaskSet) (names []string) {
	for i := range set.Spec.Tasks {
		task := &set.Spec.Tasks[i]
		result := set.Status.Result(task.Name)
		open := result == nil && !task.Cancel || result != nil && !result.Phase.Ended() && (result.Agent != "" || !task.Cancel)
		if server := task.CurrentPlugin(result); open && set.DeletionTimestamp == nil && !slices.Contains(names, server) {
			names = append(names, server)
		}
	}
	return names
}

func podNames(set *v1alpha1.TaskSet) []string {
	names := servers(set)
	for i, server := range names {
		names[i] = podName(scope.InstanceOf(set), server)
	}
	return names
}

// openSets lists the TaskSets that have work for an agent, in any namespace if its key has none. They
// share memory with the cache.
func openSets(ctx context.Context, cache client.Reader, agent client.ObjectKey) ([]v1alpha1.TaskSet, error) {
	var sets v1alpha1.TaskSetList
	err := cache.List(ctx, &sets, client.InNamespace(agent.Namespace), client.MatchingFields{openIndex: agent.Name}, client.UnsafeDisableDeepCopy)
	return sets.Items, err
}

func (r *reconciler) waitingFor(ctx context.Context, agent client.ObjectKey) (requests []reconcile.Request) {
	sets, _ := openSets(ctx, r.client, agent) // it fails only before the start, which visits every TaskSet
	for i := range sets {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&sets[i])})
	}
	return requests
}

func (r *reconciler) servedBy(ctx context.Context, agent client.Object) []reconcile.Request {
	return r.waitingFor(ctx, client.ObjectKeyFromObject(agent))
}

// offeredTo looks in every namespace, since the plugin may be the manager's.
func (r *reconciler) offeredTo(ctx context.Context, executor client.Object) []reconcile.Request {
	return r.waitingFor(ctx, client.ObjectKey{Name: podName(r.agents.settings.Instance, strings.TrimSuffix(executor.GetName(), plugin.NameSuffix))})
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var set v1alpha1.TaskSet
	current, err := r.guard.GetCurrent(ctx, request.NamespacedName, &set, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if !current || set.DeletionTimestamp != nil || summarycache.IsSummary(&set) {
		return reconcile.Result{}, err
	}
	// Package restore ends the calls of a restored TaskSet, and no agent is started for them.
	if backup.IsRestored(&set) && servers(&set) != nil {
		return reconcile.Result{}, nil
	}
	set.Status.Conditions = slices.Clone(set.Status.Conditions) // all else is only read
	needed, agent := servers(&set), running
	if needed == nil {
		return reconcile.Result{}, r.complete(ctx, &set)
	}
	for _, server := range needed {
		each, err := r.agents.ensure(ctx, set.Namespace, server, time.Now())
		if err != nil {
			return reconcile.Result{}, err
		}
		if agent == running {
			agent = each
		}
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
	return expectations.RequeueAt(agent.recheckAt), nil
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

// complete is a chore if a Stage owns the TaskSet, since that goes by the results.
func (r *reconciler) complete(ctx context.Context, set *v1alpha1.TaskSet) error {
	alone := metav1.GetControllerOfNoCopy(set) == nil
	if meta.IsStatusConditionTrue(set.Status.Conditions, v1alpha1.ConditionCompleted) || !alone && !r.backlog.AdmitCleanup(ctx, set) {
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
	written, err := r.guard.WriteStatus(throttle.WithCleanupPriority(ctx), set)
	if written && alone {
		r.recorder.Eventf(set, nil, corev1.EventTypeNormal, v1alpha1.ReasonCallsEnded, "End", "%s", message)
	}
	return err
}
