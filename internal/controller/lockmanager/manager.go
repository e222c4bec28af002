// Package lockmanager connects the ledger to the cluster. It decides what each stored object holds, and
// rebuilds the ledger from that before a new leader grants anything.
package lockmanager

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/workload/pod"
)

const kindPod = "Pod"

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Manager is where reconcilers reach the one ledger.
type Manager struct {
	cache client.Reader
	// catchUp waits for the cache to have all that the last leader wrote.
	catchUp func(context.Context) error
	ledger  *semaphore.Allocator
	waits   waits

	mutex   sync.Mutex
	rebuilt bool
	// queues maps a kind to the queue of its reconciler.
	queues sync.Map
}

// Setup returns a desk, and adds the controller that keeps a pod's holds until the pod has stopped,
// though its Stage and its run may be gone by then.
func Setup(mgr manager.Manager, catchUp func(context.Context) error) (*Manager, error) {
	d := &Manager{cache: mgr.GetClient(), catchUp: catchUp}
	d.ledger = semaphore.NewAllocator(d.wake)
	// Someone may remove the annotation from a pod, which the ledger must still hear the end of.
	holding := predicate.NewPredicateFuncs(func(object client.Object) bool {
		source := semaphore.ObjectRef{Kind: kindPod, Namespace: object.GetNamespace(), Name: object.GetName()}
		return object.GetAnnotations()[v1alpha1.AnnotationHeld] != "" || d.ledger.HoldsAny(source)
	})
	return d, builder.ControllerManagedBy(mgr).Named("pod-holds").For(&corev1.Pod{}, builder.WithPredicates(holding)).
		Complete(reconcile.Func(d.reconcilePod))
}

func (d *Manager) reconcilePod(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := d.EnsureRebuilt(ctx); err != nil {
		return reconcile.Result{}, err
	}
	var current corev1.Pod
	if err := d.cache.Get(ctx, request.NamespacedName, &current, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	held := ofPod(&current)
	if held == nil && current.UID != "" && !pod.HasStopped(&current) {
		return reconcile.Result{}, nil // it has lost its annotation, and keeps what it held until it stops
	}
	_, err := d.Sync(ctx, kindPod, request.NamespacedName, held, nil)
	return reconcile.Result{}, err
}

// Source is a source of the objects of a kind whose answers have changed.
func (d *Manager) Source(kind string) source.Source {
	return source.Func(func(_ context.Context, wakes queue) error {
		d.queues.Store(kind, wakes)
		return nil
	})
}

func (d *Manager) wake(waiter semaphore.ObjectRef) {
	if wakes, started := d.queues.Load(waiter.Kind); started {
		wakes.(queue).Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: waiter.Namespace, Name: waiter.Name}})
	}
}

// Sync replaces what an object holds and wants. What it holds must come from its stored status: a
// place is given up only once that is written down.
func (d *Manager) Sync(ctx context.Context, kind string, key client.ObjectKey, held []v1alpha1.HeldPermits, wanted []semaphore.Request) (map[string]semaphore.Result, error) {
	if err := d.EnsureRebuilt(ctx); err != nil {
		return nil, err
	}
	asker := semaphore.ObjectRef{Kind: kind, Namespace: key.Namespace, Name: key.Name}
	answers := d.ledger.Sync(asker, held, wanted)
	d.waits.note(asker, answers)
	return answers, nil
}

// Release frees all that an object held and wanted.
func (d *Manager) Release(ctx context.Context, kind string, key client.ObjectKey) error {
	_, err := d.Sync(ctx, kind, key, nil, nil)
	return err
}

// EnsureRebuilt rebuilds the ledger, the first time. A reconciler calls it before it reads its object, which
// could otherwise be older than what the ledger has been told, and give up a place that it holds.
func (d *Manager) EnsureRebuilt(ctx context.Context) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.rebuilt {
		return nil
	}
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	for _, list := range []client.ObjectList{&v1alpha1.StageList{}, &v1alpha1.WorkflowRunList{}, &corev1.PodList{}} {
		if err := d.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return fmt.Errorf("rebuilding the ledger: %w", err)
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // it fails only if this does
			kind, held := of(item)
			object := item.(metav1.Object)
			d.ledger.Sync(semaphore.ObjectRef{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}, held, nil)
			return nil
		})
	}
	d.rebuilt = true
	return nil
}

func of(object runtime.Object) (kind string, held []v1alpha1.HeldPermits) {
	switch typed := object.(type) {
	case *v1alpha1.Stage:
		return v1alpha1.KindStage, HeldByStage(typed)
	case *v1alpha1.WorkflowRun:
		return v1alpha1.KindWorkflowRun, HeldByRun(typed)
	}
	return kindPod, ofPod(object.(*corev1.Pod))
}

func ofPod(current *corev1.Pod) (held []v1alpha1.HeldPermits) {
	if text := current.Annotations[v1alpha1.AnnotationHeld]; text != "" && !pod.HasStopped(current) {
		_ = json.Unmarshal([]byte(text), &held) // its Stage still counts if someone has garbled it
	}
	return held
}
