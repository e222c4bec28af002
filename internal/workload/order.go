package workload

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// Order passes orders on to a Stage or a run, if it does not have them yet. A cancellation is only
// ever made stronger. The child is left as it is, so it may be the cache's.
func Order(ctx context.Context, writer client.Writer, child client.Object, has, wanted v1alpha1.Orders) error {
	var patch struct {
		Spec struct {
			Suspend *bool           `json:"suspend,omitempty"`
			Cancel  v1alpha1.Cancel `json:"cancel,omitempty"`
		} `json:"spec"`
	}
	if wanted.Suspend != has.Suspend {
		patch.Spec.Suspend = &wanted.Suspend
	}
	if wanted.Cancel > has.Cancel {
		patch.Spec.Cancel = wanted.Cancel
	}
	if patch.Spec.Suspend == nil && patch.Spec.Cancel == "" {
		return nil
	}
	data, _ := json.Marshal(patch) // a boolean and a string always encode
	return client.IgnoreNotFound(writer.Patch(ctx, child.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, data)))
}
