// Package ownerindex lets a reconciler find an object's children in the cache, and be requeued when one changes.
// It indexes children by their owner's UID. Unlike a label, that cannot match an earlier object of the same name.
package ownerindex

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
)

const indexName = "controller"

// Setup adds the index that ListChildren needs, for every kind that Windlass's objects own.
func Setup(ctx context.Context, indexer client.FieldIndexer) error {
	childKinds := []client.Object{
		&v1alpha1.Stage{}, &v1alpha1.TaskSet{}, &v1alpha1.WorkflowRun{}, &corev1.Pod{}, &corev1.PersistentVolumeClaim{},
	}
	for _, child := range childKinds {
		if err := indexer.IndexField(ctx, child, indexName, indexByOwnerUID); err != nil {
			return fmt.Errorf("indexing %T by owner: %w", child, err)
		}
	}
	return nil
}

func indexByOwnerUID(child client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(child); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// EnqueueOwner returns an event handler that enqueues a child's controller, if that is of the given Windlass kind.
// It replaces the builder's Owns, whose call to the REST mapper would be most of the cost of each pod event.
func EnqueueOwner(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []reconcile.Request {
		owner := metav1.GetControllerOfNoCopy(child)
		if owner == nil || owner.Kind != kind || !strings.HasPrefix(owner.APIVersion, v1alpha1.GroupVersion.Group+"/") {
			return nil
		}
		key := client.ObjectKey{Namespace: child.GetNamespace(), Name: owner.Name}
		return []reconcile.Request{{NamespacedName: key}}
	})
}

// ListChildren lists the objects that owner controls. They share memory with the cache, so do not change them.
// Finished children are summaries, or are left out; see package summarycache.
func ListChildren(
	ctx context.Context, cache client.Reader, owner client.Object, into client.ObjectList, extra ...client.ListOption,
) error {
	options := []client.ListOption{
		client.InNamespace(owner.GetNamespace()),
		client.MatchingFields{indexName: string(owner.GetUID())},
		client.UnsafeDisableDeepCopy,
	}
	if err := cache.List(ctx, into, append(options, extra...)...); err != nil {
		return fmt.Errorf("listing the children of %s: %w", owner.GetName(), err)
	}
	return nil
}
