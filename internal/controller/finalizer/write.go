package finalizer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/kube/throttle"
)

// RemovalPatch returns a JSON patch that removes one finalizer from an object, and then applies any extra operations.
// Unlike an update, it does not conflict with status writes such as the kubelet's, and does not re-encode the spec.
// The API server rejects it as Invalid if the object has been replaced, or the finalizer has moved or gone.
func RemovalPatch(object client.Object, finalizer string, extra ...jsonpatch.Operation) client.Patch {
	path := fmt.Sprintf("/metadata/finalizers/%d", slices.Index(object.GetFinalizers(), finalizer))
	operations := []jsonpatch.Operation{
		jsonpatch.NewOperation("test", "/metadata/uid", object.GetUID()),
		jsonpatch.NewOperation("test", path, finalizer),
		jsonpatch.NewOperation("remove", path, nil),
	}
	encoded, _ := json.Marshal(append(operations, extra...)) // The values are plain data, which always encodes.
	return client.RawPatch(types.JSONPatchType, encoded)
}

// DeleteAsCleanup deletes an object with the priority Cleanup. It does nothing if the object is gone, or if another
// object has taken its name.
func DeleteAsCleanup(ctx context.Context, writer client.Writer, object client.Object) error {
	err := writer.Delete(throttle.WithCleanupPriority(ctx), object, client.Preconditions{UID: new(object.GetUID())})
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return fmt.Errorf("deleting %s: %w", object.GetName(), err)
}
