// Package collector stands in for Kubernetes' garbage collector, for the kinds that Windlass makes.
// It decides which objects have lost their owners, and when a deletion that waits for dependents is done.
package collector

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	ownerIndex = "ownerUID"
	workers    = 4
)

// kinds are those that are collected. An owner of any other kind is taken to exist.
var kinds = []schema.GroupVersionKind{
	v1alpha1.GroupVersion.WithKind("Workflow"),
	v1alpha1.GroupVersion.WithKind("WorkflowRun"),
	v1alpha1.GroupVersion.WithKind("Stage"),
	v1alpha1.GroupVersion.WithKind("TaskSet"),
	corev1.SchemeGroupVersion.WithKind("Pod"),
	corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
	appsv1.SchemeGroupVersion.WithKind("ControllerRevision"),
}

type (
	object = metav1.PartialObjectMetadata
	queue  = workqueue.TypedRateLimitingInterface[key]
)

type key struct {
	kind schema.GroupVersionKind
	types.NamespacedName
}

func (k key) blank() *object {
	blank := &object{}
	blank.SetGroupVersionKind(k.kind)
	return blank
}

func ownerKey(namespace string, ref metav1.OwnerReference) (key, bool) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	return key{kind, types.NamespacedName{Namespace: namespace, Name: ref.Name}}, slices.Contains(kinds, kind)
}

type collector struct {
	client client.Client
	// live reads from the API server, not from the cache.
	live client.Reader
}

// Setup adds the collector to a manager.
func Setup(ctx context.Context, mgr manager.Manager) error {
	c := &collector{client: mgr.GetClient(), live: mgr.GetAPIReader()}
	build := builder.TypedControllerManagedBy[key](mgr).Named("collector").
		WithOptions(controller.TypedOptions[key]{MaxConcurrentReconciles: workers})
	for _, kind := range kinds {
		if err := mgr.GetFieldIndexer().IndexField(ctx, key{kind: kind}.blank(), ownerIndex, ownerUIDs); err != nil {
			return err
		}
		build = build.Watches(key{kind: kind}.blank(), c.handler(kind))
	}
	return build.Complete(c)
}

func ownerUIDs(dependent client.Object) (uids []string) {
	for _, ref := range dependent.GetOwnerReferences() {
		uids = append(uids, string(ref.UID))
	}
	return uids
}

// handler queues an object, its owners, which may be waiting for it, and if it is going, its dependents.
func (c *collector) handler(kind schema.GroupVersionKind) handler.TypedEventHandler[client.Object, key] {
	notice := func(ctx context.Context, changed client.Object, going bool, queue queue) {
		queue.Add(key{kind, client.ObjectKeyFromObject(changed)})
		for _, ref := range changed.GetOwnerReferences() {
			if owner, known := ownerKey(changed.GetNamespace(), ref); known {
				queue.Add(owner)
			}
		}
		if !going && changed.GetDeletionTimestamp() == nil {
			return
		}
		dependents, err := c.dependents(ctx, changed)
		if err != nil && ctx.Err() == nil {
			logf.FromContext(ctx).Error(err, "Could not list dependents")
		}
		for _, dependent := range dependents {
			queue.Add(dependent)
		}
	}
	return handler.TypedFuncs[client.Object, key]{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { notice(ctx, e.Object, false, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { notice(ctx, e.Object, true, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			notice(ctx, e.ObjectOld, false, q) // it may have had other owners
			notice(ctx, e.ObjectNew, false, q)
		},
	}
}

func (c *collector) dependents(ctx context.Context, owner client.Object) (keys []key, err error) {
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		err := c.client.List(ctx, &list, client.InNamespace(owner.GetNamespace()), client.MatchingFields{ownerIndex: string(owner.GetUID())})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			keys = append(keys, key{kind, client.ObjectKeyFromObject(&item)})
		}
	}
	return keys, nil
}

// Reconcile looks at an object both as a dependent and as an owner.
func (c *collector) Reconcile(ctx context.Context, request key) (reconcile.Result, error) {
	current := request.blank()
	err := c.client.Get(ctx, request.NamespacedName, current)
	if err == nil {
		err = c.collect(ctx, current)
	}
	if err == nil {
		err = c.release(ctx, current)
	}
	if apierrors.IsConflict(err) {
		err = nil // the object has changed, and that event is on its way
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// collect deletes an object if none of its owners wants it, and otherwise drops those that do not.
func (c *collector) collect(ctx context.Context, dependent *object) error {
	var kept []metav1.OwnerReference
	orphaned, policy := false, metav1.DeletePropagationBackground
	for _, ref := range dependent.OwnerReferences {
		switch owner, err := c.owner(ctx, dependent.Namespace, ref); {
		case err != nil:
			return err
		case owner == nil:
		case waits(owner, metav1.FinalizerOrphanDependents):
			orphaned = true
		case waits(owner, metav1.FinalizerDeleteDependents):
			policy = metav1.DeletePropagationForeground
		default:
			kept = append(kept, ref)
		}
	}
	switch {
	case len(kept) == len(dependent.OwnerReferences):
		return nil
	case len(kept) > 0 || orphaned:
		return c.patch(ctx, dependent, func() { dependent.OwnerReferences = kept })
	case dependent.DeletionTimestamp != nil:
		return nil
	}
	return c.client.Delete(ctx, dependent, client.PropagationPolicy(policy),
		client.Preconditions{UID: &dependent.UID, ResourceVersion: &dependent.ResourceVersion})
}

// owner returns what a reference names, or nil if that is gone. Only the API server can say that it is.
func (c *collector) owner(ctx context.Context, namespace string, ref metav1.OwnerReference) (*object, error) {
	name, known := ownerKey(namespace, ref)
	if !known {
		return &object{}, nil
	}
	for _, reader := range []client.Reader{c.client, c.live} {
		owner := name.blank()
		if err := reader.Get(ctx, name.NamespacedName, owner); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if owner.UID == ref.UID {
			return owner, nil
		}
	}
	return nil, nil
}

func waits(owner *object, finalizer string) bool {
	return owner.DeletionTimestamp != nil && controllerutil.ContainsFinalizer(owner, finalizer)
}

// release ends a foreground or an orphaning deletion, once no object names the owner.
func (c *collector) release(ctx context.Context, owner *object) error {
	for _, finalizer := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		if !waits(owner, finalizer) {
			continue
		}
		if dependents, err := c.dependents(ctx, owner); err != nil || len(dependents) > 0 {
			return err
		}
		return c.patch(ctx, owner, func() { controllerutil.RemoveFinalizer(owner, finalizer) })
	}
	return nil
}

func (c *collector) patch(ctx context.Context, target *object, change func()) error {
	base := client.MergeFromWithOptions(target.DeepCopy(), client.MergeFromWithOptimisticLock{})
	change()
	return c.client.Patch(ctx, target, base)
}
