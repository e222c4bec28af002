// Package collector stands in for Kubernetes' garbage collector in local mode, for the kinds that Windlass creates.
// Package local calls Setup. The collector deletes objects whose owners are gone, and completes foreground and
// orphaning deletions.
package collector

import (
	"context"
	"fmt"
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

// collectedKinds are the kinds that the collector watches. An owner of any other kind is assumed to exist.
var collectedKinds = []schema.GroupVersionKind{
	v1alpha1.GroupVersion.WithKind("Workflow"),
	v1alpha1.GroupVersion.WithKind("WorkflowRun"),
	v1alpha1.GroupVersion.WithKind("Stage"),
	v1alpha1.GroupVersion.WithKind("TaskSet"),
	corev1.SchemeGroupVersion.WithKind("Pod"),
	corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
	appsv1.SchemeGroupVersion.WithKind("ControllerRevision"),
}

type (
	objectMetadata = metav1.PartialObjectMetadata
	keyQueue       = workqueue.TypedRateLimitingInterface[objectKey]
)

// objectKey is the collector's reconcile request. It includes the kind, because one queue serves all kinds.
type objectKey struct {
	kind schema.GroupVersionKind
	types.NamespacedName
}

// newObject returns an empty object of the key's kind.
func (k objectKey) newObject() *objectMetadata {
	object := &objectMetadata{}
	object.SetGroupVersionKind(k.kind)
	return object
}

// ownerKey returns the key of an owner, and whether the owner's kind is one that the collector watches.
func ownerKey(namespace string, ref metav1.OwnerReference) (objectKey, bool) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	key := objectKey{kind, types.NamespacedName{Namespace: namespace, Name: ref.Name}}
	return key, slices.Contains(collectedKinds, kind)
}

type collector struct {
	client    client.Client
	apiReader client.Reader
}

// Setup adds the collector to a manager.
func Setup(ctx context.Context, mgr manager.Manager) error {
	c := &collector{client: mgr.GetClient(), apiReader: mgr.GetAPIReader()}
	build := builder.TypedControllerManagedBy[objectKey](mgr).Named("collector").
		WithOptions(controller.TypedOptions[objectKey]{MaxConcurrentReconciles: workers})
	for _, kind := range collectedKinds {
		key := objectKey{kind: kind}
		if err := mgr.GetFieldIndexer().IndexField(ctx, key.newObject(), ownerIndex, ownerUIDs); err != nil {
			return fmt.Errorf("indexing the owners of kind %s: %w", kind.Kind, err)
		}
		build = build.Watches(key.newObject(), c.eventHandler(kind))
	}
	return build.Complete(c)
}

func ownerUIDs(dependent client.Object) (uids []string) {
	for _, ref := range dependent.GetOwnerReferences() {
		uids = append(uids, string(ref.UID))
	}
	return uids
}

// eventHandler enqueues the object that changed, and its owners, whose deletion may be waiting for it. If the object is
// being deleted, it also enqueues its dependents.
func (c *collector) eventHandler(kind schema.GroupVersionKind) handler.TypedEventHandler[client.Object, objectKey] {
	enqueue := func(ctx context.Context, changed client.Object, isDeleted bool, queue keyQueue) {
		queue.Add(objectKey{kind, client.ObjectKeyFromObject(changed)})
		for _, ref := range changed.GetOwnerReferences() {
			if owner, known := ownerKey(changed.GetNamespace(), ref); known {
				queue.Add(owner)
			}
		}
		if !isDeleted && changed.GetDeletionTimestamp() == nil {
			return
		}
		dependents, err := c.listDependents(ctx, changed)
		if err != nil && ctx.Err() == nil {
			logf.FromContext(ctx).Error(err, "Could not list dependents")
		}
		for _, dependent := range dependents {
			queue.Add(dependent)
		}
	}
	return handler.TypedFuncs[client.Object, objectKey]{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q keyQueue) { enqueue(ctx, e.Object, false, q) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q keyQueue) { enqueue(ctx, e.Object, true, q) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q keyQueue) {
			enqueue(ctx, e.ObjectOld, false, q) // The old version may have had other owners.
			enqueue(ctx, e.ObjectNew, false, q)
		},
	}
}

func (c *collector) listDependents(ctx context.Context, owner client.Object) ([]objectKey, error) {
	var keys []objectKey
	ownedBy := client.MatchingFields{ownerIndex: string(owner.GetUID())}
	for _, kind := range collectedKinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := c.client.List(ctx, &list, client.InNamespace(owner.GetNamespace()), ownedBy); err != nil {
			return nil, fmt.Errorf("listing the dependents of kind %s: %w", kind.Kind, err)
		}
		for _, item := range list.Items {
			keys = append(keys, objectKey{kind, client.ObjectKeyFromObject(&item)})
		}
	}
	return keys, nil
}

// Reconcile handles an object first as a dependent of its owners, and then as the owner of its dependents.
func (c *collector) Reconcile(ctx context.Context, key objectKey) (reconcile.Result, error) {
	ctx = logf.IntoContext(ctx, logf.FromContext(ctx, "kind", key.kind.Kind, "object", key.NamespacedName))
	object := key.newObject()
	if err := c.client.Get(ctx, key.NamespacedName, object); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	err := c.collectIfOwnerless(ctx, object)
	if err == nil {
		err = c.finishDeletion(ctx, object)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{}, nil // The object has changed, and that event will enqueue it again.
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

// collectIfOwnerless deletes an object whose owners are all gone or waiting for it to go. If the object has a live
// owner, or is being orphaned, it only removes the references to the other owners.
func (c *collector) collectIfOwnerless(ctx context.Context, dependent *objectMetadata) error {
	var liveOwners []metav1.OwnerReference
	orphaned := false
	policy := metav1.DeletePropagationBackground
	for _, ref := range dependent.OwnerReferences {
		owner, err := c.getOwner(ctx, dependent.Namespace, ref)
		switch {
		case err != nil:
			return err
		case owner == nil: // The owner is gone.
		case isDeletingWith(owner, metav1.FinalizerOrphanDependents):
			orphaned = true
		case isDeletingWith(owner, metav1.FinalizerDeleteDependents):
			policy = metav1.DeletePropagationForeground
		default:
			liveOwners = append(liveOwners, ref)
		}
	}
	switch {
	case len(liveOwners) == len(dependent.OwnerReferences):
		return nil
	case len(liveOwners) > 0 || orphaned:
		logf.FromContext(ctx).V(2).Info("Removing the references to deleted owners", "ownersLeft", len(liveOwners))
		return c.patch(ctx, dependent, func() { dependent.OwnerReferences = liveOwners })
	case dependent.DeletionTimestamp != nil:
		return nil
	}
	logf.FromContext(ctx).V(2).Info("Deleting an object that has no owner left", "policy", policy)
	unchanged := client.Preconditions{UID: &dependent.UID, ResourceVersion: &dependent.ResourceVersion}
	if err := c.client.Delete(ctx, dependent, client.PropagationPolicy(policy), unchanged); err != nil {
		return fmt.Errorf("deleting the object: %w", err)
	}
	return nil
}

// getOwner returns the owner that ref names, or nil if it is gone. An owner that is missing from the cache may just
// be new, so only the API server can confirm that it is gone.
func (c *collector) getOwner(
	ctx context.Context, namespace string, ref metav1.OwnerReference,
) (*objectMetadata, error) {
	key, known := ownerKey(namespace, ref)
	if !known {
		return &objectMetadata{}, nil
	}
	for _, reader := range []client.Reader{c.client, c.apiReader} {
		owner := key.newObject()
		if err := reader.Get(ctx, key.NamespacedName, owner); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("getting the owner %s %s: %w", ref.Kind, ref.Name, err)
		}
		if owner.UID == ref.UID {
			return owner, nil
		}
	}
	return nil, nil
}

// isDeletingWith reports whether an object is being deleted, and still has the given finalizer.
func isDeletingWith(owner *objectMetadata, finalizer string) bool {
	return owner.DeletionTimestamp != nil && controllerutil.ContainsFinalizer(owner, finalizer)
}

// finishDeletion removes the finalizer of a foreground or an orphaning deletion, once the owner has no dependents.
func (c *collector) finishDeletion(ctx context.Context, owner *objectMetadata) error {
	for _, finalizer := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		if !isDeletingWith(owner, finalizer) {
			continue
		}
		if dependents, err := c.listDependents(ctx, owner); err != nil || len(dependents) > 0 {
			return err
		}
		logf.FromContext(ctx).V(2).Info("Finishing a deletion, as no dependent is left", "finalizer", finalizer)
		return c.patch(ctx, owner, func() { controllerutil.RemoveFinalizer(owner, finalizer) })
	}
	return nil
}

// patch calls change, and writes the difference, unless someone else has changed the object since it was read.
func (c *collector) patch(ctx context.Context, object *objectMetadata, change func()) error {
	base := client.MergeFromWithOptions(object.DeepCopy(), client.MergeFromWithOptimisticLock{})
	change()
	if err := c.client.Patch(ctx, object, base); err != nil {
		return fmt.Errorf("patching the object's metadata: %w", err)
	}
	return nil
}
