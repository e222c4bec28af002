package workload

import (
	"context"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// patchOperation is one operation of a JSON patch.
type patchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// PropagateRunControls passes orders on to a Stage or a run, if it does not have them yet. A cancellation is only
// ever made stronger. The child is left as it is, so it may be the cache's.
func PropagateRunControls(ctx context.Context, writer client.Writer, child client.Object, has, wanted v1alpha1.RunControls) error {
	var patch []patchOperation
	if wanted.Suspend != has.Suspend {
		patch = append(patch, patchOperation{"add", "/spec/suspend", wanted.Suspend})
	}
	if wanted.Cancel > has.Cancel {
		if wanted.Cancel == v1alpha1.CancelStop {
			// The cache may not show a Terminate that the child has been given. A test for null passes
			// only if the field is absent.
			patch = append(patch, patchOperation{"test", "/spec/cancel", nil})
		}
		patch = append(patch, patchOperation{"add", "/spec/cancel", wanted.Cancel})
	}
	if patch == nil {
		return nil
	}
	data, _ := json.Marshal(patch) // booleans and strings always encode
	err := writer.Patch(ctx, child.DeepCopyObject().(client.Object), client.RawPatch(types.JSONPatchType, data))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("passing suspend or cancel on to %s: %w", child.GetName(), err)
	}
	return nil
}
