package restore

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

// familyIndex connects a restored part with its parent: the restored outermost run, or the restored Stage that
// stands alone. It goes by labels, because a restore loses the owner references.
const familyIndex = "restoredFamily"

// The index has each restored object under the key of its parent, and each parent under its own.
const (
	partOf = "part of "
	itself = "itself "
)

func familyKeys(object client.Object) []string {
	if !v1alpha1.IsRestored(object) {
		return nil
	}
	return []string{partOf + parentKey(object), itself + ownKey(object)}
}

// parentKey returns the ownKey of an object's parent, or "" if the object is not a part.
func parentKey(object client.Object) string {
	if run := object.GetLabels()[v1alpha1.LabelRun]; run != "" {
		return "run/" + run
	}
	if stage := object.GetLabels()[v1alpha1.LabelStage]; stage != "" {
		return "stage/" + stage
	}
	return ""
}

func ownKey(object client.Object) string {
	if _, isRun := object.(*v1alpha1.WorkflowRun); isRun {
		return "run/" + names.LabelValue(object.GetName())
	}
	return "stage/" + names.LabelValue(object.GetName())
}

// wakesParts enqueues the parts of a parent that has come back, or whose outcome has become known.
func (r *reconciler) wakesParts() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, parent client.Object) []reconcile.Request {
		// Listing fails only before the controller starts, and it then visits every object.
		parts, _ := r.indexed(ctx, r.kind.list, parent.GetNamespace(), partOf+ownKey(parent))
		requests := make([]reconcile.Request, len(parts))
		for i, part := range parts {
			requests[i].NamespacedName = client.ObjectKeyFromObject(part)
		}
		return requests
	})
}

// parentOf returns the parent of a restored object, or nil. It shares memory with the cache.
func (r *reconciler) parentOf(ctx context.Context, object client.Object) (client.Object, error) {
	for _, list := range []client.ObjectList{&v1alpha1.WorkflowRunList{}, &v1alpha1.StageList{}} {
		parents, err := r.indexed(ctx, list, object.GetNamespace(), itself+parentKey(object))
		if err != nil {
			return nil, fmt.Errorf("finding the parent of %s: %w", object.GetName(), err)
		}
		for _, parent := range parents {
			if parent.GetUID() != object.GetUID() && parent.GetLabels()[v1alpha1.LabelRun] == "" {
				return parent, nil
			}
		}
	}
	return nil, nil
}

func (r *reconciler) indexed(
	ctx context.Context, emptyList client.ObjectList, namespace, key string,
) (objects []client.Object, err error) {
	list := emptyList.DeepCopyObject().(client.ObjectList)
	selector := client.MatchingFields{familyIndex: key}
	err = r.client.List(ctx, list, client.InNamespace(namespace), selector, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects, err
}

// attach makes the garbage collector delete a part along with its parent. The reference is not a controller's,
// so no reconciler takes the part for work of its own.
func (r *reconciler) attach(ctx context.Context, part, parent client.Object) error {
	changes := metav1.ObjectMeta{Namespace: part.GetNamespace()}
	if err := controllerutil.SetOwnerReference(parent, &changes, r.client.Scheme()); err != nil {
		return fmt.Errorf("attaching %s to %s: %w", part.GetName(), parent.GetName(), err)
	}
	_, err := PatchMetadata(ctx, r.client, part, changes)
	return err
}
