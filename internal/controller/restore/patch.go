package restore

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PatchMetadata merges changes into an object's metadata, and gives the object its new resourceVersion.
// It reports false, with no error, if the object has changed or gone since it was read. A watch event then follows.
func PatchMetadata(
	ctx context.Context, cluster client.Client, object client.Object, changes metav1.ObjectMeta,
) (bool, error) {
	kind, err := cluster.GroupVersionKindFor(object)
	if err != nil {
		return false, err
	}
	changes.ResourceVersion = object.GetResourceVersion()
	patch, _ := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: changes}) // Metadata always encodes.
	stored := &metav1.PartialObjectMetadata{}
	stored.SetGroupVersionKind(kind)
	stored.Namespace, stored.Name = object.GetNamespace(), object.GetName()
	err = cluster.Patch(ctx, stored, client.RawPatch(types.MergePatchType, patch))
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("patching the metadata of %s %s: %w", kind.Kind, object.GetName(), err)
	}
	object.SetResourceVersion(stored.ResourceVersion)
	return true, nil
}
