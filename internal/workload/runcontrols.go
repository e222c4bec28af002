package workload

import (
	"context"
	"encoding/json"
	"fmt"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// PropagateRunControls patches `suspend` and `cancel` of a child Stage or run, if they differ from the desired ones.
// A cancellation is never withdrawn, and Terminate never becomes Stop. The child is not modified, so it may be an
// object of the cache.
func PropagateRunControls(
	ctx context.Context, writer client.Writer, child client.Object, current, desired v1alpha1.RunControls,
) error {
	var operations []jsonpatch.Operation
	if desired.Suspend != current.Suspend {
		operations = append(operations, jsonpatch.NewOperation("add", "/spec/suspend", desired.Suspend))
	}
	// The modes sort from weakest to strongest: "", Stop, Terminate.
	if desired.Cancel > current.Cancel {
		if desired.Cancel == v1alpha1.CancelStop {
			// The child may have a Terminate that the cache does not show yet. A test for null passes only if the
			// field is absent.
			operations = append(operations, jsonpatch.NewOperation("test", "/spec/cancel", json.RawMessage("null")))
		}
		operations = append(operations, jsonpatch.NewOperation("add", "/spec/cancel", desired.Cancel))
	}
	if operations == nil {
		return nil
	}
	err := writer.Patch(ctx, child.DeepCopyObject().(client.Object), JSONPatch(operations...))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("passing suspend or cancel on to %s: %w", child.GetName(), err)
	}
	return nil
}

// JSONPatch returns a patch made of operations, whose values must be plain JSON values.
func JSONPatch(operations ...jsonpatch.Operation) client.Patch {
	encoded, _ := json.Marshal(operations) // Plain JSON values always encode.
	return client.RawPatch(types.JSONPatchType, encoded)
}
