package podlogs

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/async"
	"windlass.dev/windlass/internal/workload"
)

// Watcher tells one controller whether logs have been archived, without blocking. If they have not, it requeues the
// object that was asked about after the next attempt. Add it to the controller with WatchesRawSource.
type Watcher struct {
	*async.Waker
	archiver *Archiver
}

// waiter is an object to requeue after the next attempt to archive a pod's logs.
type waiter struct {
	waker  *async.Waker
	object client.ObjectKey
}

// NewWatcher returns a Watcher for one controller. The Watcher of a nil Archiver reports that nothing is pending.
func (a *Archiver) NewWatcher() *Watcher {
	return &Watcher{Waker: &async.Waker{Name: "archived logs"}, archiver: a}
}

// Pending describes the logs that have been requested and are not archived yet. It is zero if there are none.
type Pending struct {
	// RequestedAt is when the latest of them was requested.
	RequestedAt time.Time
	// Failing is true if the last attempt has failed for every one of them.
	Failing bool
}

// Any reports whether there are such logs.
func (p Pending) Any() bool { return !p.RequestedAt.IsZero() }

// MustKeepPod reports whether a pod must keep its finalizer because its logs are not archived yet.
func (w *Watcher) MustKeepPod(_ context.Context, pod *corev1.Pod) bool {
	if _, hasDestination := destinationOf(pod); !hasDestination || w.archiver == nil {
		return false
	}
	if pod.DeletionTimestamp == nil {
		return progressOf(pod) != finished || w.requestLogs(pod, pod).Any()
	}
	// The kubelet is about to remove these logs, so there is no point in waiting for an outage to end.
	pending := w.requestLogs(pod, pod)
	return pending.Any() && !pending.Failing && !w.archiver.isGatewayDown.Load()
}

// ArchiveRun requests the logs of all the pods of an outermost run, and returns what is not archived yet.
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

	var latestRequest time.Time
	areAllFailing := true
	for i := range pods.Items {
		pending := w.requestLogs(&pods.Items[i], run)
		if !pending.Any() {
			continue
		}
		areAllFailing = areAllFailing && pending.Failing
		if pending.RequestedAt.After(latestRequest) {
			latestRequest = pending.RequestedAt
		}
	}
	return Pending{RequestedAt: latestRequest, Failing: areAllFailing && !latestRequest.IsZero()}, nil
}

// requestLogs requests a pod's logs. If they are not archived yet, it registers an object that waits for them.
func (w *Watcher) requestLogs(pod *corev1.Pod, waitingObject client.Object) Pending {
	archiver := w.archiver
	archiver.mutex.Lock()
	defer archiver.mutex.Unlock()
	task := archiver.ensureTask(pod)
	if task == nil {
		return Pending{}
	}
	archiver.request(task, pod)
	if !task.isPending() {
		return Pending{}
	}
	task.waiters.Insert(waiter{waker: w.Waker, object: client.ObjectKeyFromObject(waitingObject)})
	return Pending{RequestedAt: task.requestedAt, Failing: !task.failingSince.IsZero()}
}

// wakeWaiters requeues the objects that wait for the task. The Archiver's mutex must be held.
func (t *task) wakeWaiters() {
	for waiter := range t.waiters {
		waiter.waker.Wake(waiter.object)
	}
	clear(t.waiters)
}
