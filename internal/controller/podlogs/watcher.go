package podlogs

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload"
)

// Watcher answers one controller's questions about logs, without waiting. It is a source of that controller, and has
// the object that was asked about reconciled again when there is news.
type Watcher struct {
	archiver *Archiver
	queue    workqueue.TypedInterface[reconcile.Request]
}

// waiter is an object to reconcile after the next request for a pod.
type waiter struct {
	watcher *Watcher
	object  client.ObjectKey
}

// NewWatcher returns a Watcher for one controller.
func (a *Archiver) NewWatcher() *Watcher { return &Watcher{archiver: a} }

// String names the source in the controller's log.
func (w *Watcher) String() string { return "archived logs" }

// Start implements source.Source. A controller calls it before it reconciles anything.
func (w *Watcher) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.queue = queue
	return nil
}

// Pending describes logs that have been asked for and are not archived yet. It is zero if there are none.
type Pending struct {
	// RequestedAt is when the latest of them was asked for.
	RequestedAt time.Time
	// Failing is true if the latest attempt to archive each of them has failed.
	Failing bool
}

// Any reports whether there are such logs.
func (p Pending) Any() bool { return !p.RequestedAt.IsZero() }

// MustKeepPod reports whether a pod must keep its finalizer for the sake of its logs.
func (w *Watcher) MustKeepPod(_ context.Context, pod *corev1.Pod) bool {
	if _, wanted := destination(pod); !wanted || w.archiver == nil {
		return false
	}
	if pod.DeletionTimestamp == nil {
		return progressOf(pod) != finished || w.await(pod, pod).Any()
	}
	// The kubelet is about to remove these logs, so there is no point in waiting for an outage to end.
	pending := w.await(pod, pod)
	return pending.Any() && !pending.Failing && !w.archiver.gatewayDown.Load()
}

// ArchiveRun has the logs of an outermost run's pods archived as they are now, and says which are not yet.
func (w *Watcher) ArchiveRun(ctx context.Context, run *v1alpha1.WorkflowRun) (Pending, error) {
	if w.archiver == nil {
		return Pending{}, nil
	}
	owner := workload.RunStorageScope(v1alpha1.InheritedSettings{Root: run.Name, RootUID: run.UID}).Owner
	var pods corev1.PodList
	err := w.archiver.cache.List(ctx, &pods,
		client.InNamespace(run.Namespace), client.MatchingFields{ownerIndex: owner}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return Pending{}, fmt.Errorf("listing the pods of run %s: %w", run.Name, err)
	}
	var all Pending
	for i := range pods.Items {
		one := w.await(&pods.Items[i], run)
		if !one.Any() {
			continue
		}
		all.Failing = one.Failing && (all.Failing || !all.Any())
		if one.RequestedAt.After(all.RequestedAt) {
			all.RequestedAt = one.RequestedAt
		}
	}
	return all, nil
}

// await asks for a pod's logs, on behalf of an object that waits for them.
func (w *Watcher) await(pod *corev1.Pod, waiting client.Object) Pending {
	a := w.archiver
	a.mutex.Lock()
	defer a.mutex.Unlock()
	task := a.taskOf(pod)
	if task == nil {
		return Pending{}
	}
	a.request(task, pod)
	if task.archived >= task.wanted {
		return Pending{}
	}
	task.waiters.Insert(waiter{watcher: w, object: client.ObjectKeyFromObject(waiting)})
	return Pending{RequestedAt: task.askedAt, Failing: !task.failingSince.IsZero()}
}

// wake has the task's waiters reconciled. The Archiver's mutex must be held.
func (t *task) wake() {
	for waiting := range t.waiters {
		waiting.watcher.queue.Add(reconcile.Request{NamespacedName: waiting.object})
	}
	clear(t.waiters)
}
