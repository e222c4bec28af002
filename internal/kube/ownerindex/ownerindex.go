// Package ownerindex finds an object's children in the cache. It goes by the owner's UID, which unlike
// a label cannot be mistaken for that of an earlier object with the same name.
package ownerindex

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
)

const index = "controller"

// Setup prepares the cache for By.
func Setup(ctx context.Context, indexer client.FieldIndexer) error {
	for _, child := range []client.Object{&v1alpha1.Stage{}, &v1alpha1.TaskSet{}, &v1alpha1.WorkflowRun{}, &corev1.Pod{}, &corev1.PersistentVolumeClaim{}} {
		if err := indexer.IndexField(ctx, child, index, controller); err != nil {
			return err
		}
	}
	return nil
}

func controller(child client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(child); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// EnqueueOwner enqueues the controller of a child, if it is of that kind. Unlike the builder's Owns, it asks no
// REST mapper, which would be the greater part of what a pod's event costs.
func EnqueueOwner(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []reconcile.Request {
		owner := metav1.GetControllerOfNoCopy(child)
		if owner == nil || owner.Kind != kind || !strings.HasPrefix(owner.APIVersion, v1alpha1.GroupVersion.Group+"/") {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: owner.Name}}}
	})
}

// ListChildren lists the objects that owner controls. They share memory with the cache: do not change them.
// Finished ones are summaries, or are left out: see package finished.
func ListChildren(
	ctx context.Context, cache client.Reader, owner client.Object, into client.ObjectList, more ...client.ListOption,
) error {
	options := []client.ListOption{
		client.InNamespace(owner.GetNamespace()),
		client.MatchingFields{index: string(owner.GetUID())},
		client.UnsafeDisableDeepCopy,
	}
	return cache.List(ctx, into, append(options, more...)...)
}
