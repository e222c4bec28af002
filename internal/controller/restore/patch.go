package restore

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PatchMetadata sends the fields that are set in changes as a merge patch of an object's metadata. So annotations are
// added to the existing ones, while a list such as the finalizers is replaced. It updates the object's resourceVersion.
//
// It returns false and no error if the object has changed or gone since it was read. A watch event then follows.
func PatchMetadata(
	ctx context.Context, cluster client.Client, object client.Object, changes metav1.ObjectMeta,
) (bool, error) {
	kind, err := cluster.GroupVersionKindFor(object)
	if err != nil {
		return false, err
	}
	// The patch is the difference between an object with nothing but a name, and that object with the changes.
	empty := &metav1.PartialObjectMetadata{}
	empty.SetGroupVersionKind(kind)
	empty.Namespace, empty.Name = object.GetNamespace(), object.GetName()
	empty.ResourceVersion = object.GetResourceVersion()
	patched := &metav1.PartialObjectMetadata{TypeMeta: empty.TypeMeta, ObjectMeta: *changes.DeepCopy()}
	patched.Namespace, patched.Name = empty.Namespace, empty.Name

	err = cluster.Patch(ctx, patched, client.MergeFromWithOptions(empty, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("patching the metadata of %s %s: %w", kind.Kind, object.GetName(), err)
	}
	object.SetResourceVersion(patched.ResourceVersion)
	return true, nil
}
