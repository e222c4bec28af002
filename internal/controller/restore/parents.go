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
	"windlass.dev/windlass/internal/kube/requeue"
)

// parentIndex connects a restored child with its parent, which is either the restored outermost run or a restored
// standalone Stage. It uses labels, because a restore loses the owner references.
const parentIndex = "restoredParent"

// The index has two keys for each restored object. For example, the Stage "a" of the run "r" is found under
// "child of run/r" and under "self stage/a".
const (
	childOfPrefix = "child of "
	selfPrefix    = "self "
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	indexKeys := func(object client.Object) []string {
		if !v1alpha1.IsRestored(object) {
			return nil
		}
		return []string{childOfPrefix + parentKey(object), selfPrefix + ownKey(object)}
	}
	for _, kind := range kinds {
		if err := indexer.IndexField(ctx, kind.object, parentIndex, indexKeys); err != nil {
			return fmt.Errorf("indexing restored %ss: %w", kind.name, err)
		}
	}
	return nil
}

// parentKey returns the ownKey of an object's parent, or "" if the object is not a child.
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

// enqueueChildren requeues the children of a parent that has been restored, or whose outcome has become known.
func (r *reconciler) enqueueChildren() handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, parent client.Object) []reconcile.Request {
		// Listing fails only before the controller starts, and it then reconciles every object.
		children, _ := r.listByIndex(ctx, r.kind.list, parent.GetNamespace(), childOfPrefix+ownKey(parent))
		requests := make([]reconcile.Request, len(children))
		for i, child := range children {
			requests[i].NamespacedName = client.ObjectKeyFromObject(child)
		}
		return requests
	})
}

// findParent returns the parent of a restored object, or nil. The parent shares memory with the cache.
func (r *reconciler) findParent(ctx context.Context, object client.Object) (client.Object, error) {
	for _, list := range []client.ObjectList{&v1alpha1.WorkflowRunList{}, &v1alpha1.StageList{}} {
		candidates, err := r.listByIndex(ctx, list, object.GetNamespace(), selfPrefix+parentKey(object))
		if err != nil {
			return nil, fmt.Errorf("finding the parent of %s: %w", object.GetName(), err)
		}
		for _, candidate := range candidates {
			isOutermost := candidate.GetLabels()[v1alpha1.LabelRun] == ""
			if isOutermost && candidate.GetUID() != object.GetUID() {
				return candidate, nil
			}
		}
	}
	return nil, nil
}

func (r *reconciler) listByIndex(
	ctx context.Context, emptyList client.ObjectList, namespace, key string,
) ([]client.Object, error) {
	list := emptyList.DeepCopyObject().(client.ObjectList)
	selector := client.MatchingFields{parentIndex: key}
	err := r.client.List(ctx, list, client.InNamespace(namespace), selector, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	var objects []client.Object
	err = meta.EachListItem(list, func(item runtime.Object) error {
		objects = append(objects, item.(client.Object))
		return nil
	})
	return objects, err
}

// setOwner makes the garbage collector delete a child along with its parent. The reference does not mark the parent as
// the controller, so no reconciler treats the child as its own work.
func (r *reconciler) setOwner(ctx context.Context, child, parent client.Object) error {
	changes := metav1.ObjectMeta{Namespace: child.GetNamespace()}
	if err := controllerutil.SetOwnerReference(parent, &changes, r.client.Scheme()); err != nil {
		return fmt.Errorf("making %s the owner of %s: %w", parent.GetName(), child.GetName(), err)
	}
	return requeue.StaleUnless(PatchMetadata(ctx, r.client, child, changes))
}
