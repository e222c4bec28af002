package dag

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxRecordedParams is how many bytes of params a run's status holds. The status is written again and again.
const maxRecordedParams = 8 << 10

// RunVariablesOf returns what expressions read as `run`, given the outermost run.
func RunVariablesOf(root *v1alpha1.WorkflowRun) *v1alpha1.RunVariables {
	facts := &v1alpha1.RunVariables{
		Name: root.Name, Namespace: root.Namespace, UID: string(root.UID), Priority: root.Spec.Priority,
		Labels: root.Labels, Annotations: root.Annotations,
		CreatedAt: root.CreationTimestamp, ScheduledAt: ptr.Deref(root.Spec.ScheduledAt, root.CreationTimestamp),
		ServiceAccountName: cmp.Or(root.Spec.ServiceAccountName, "default"), TimeZone: root.Spec.TimeZone,
	}
	if frozen := root.Status.Frozen; frozen != nil {
		facts.Labels = frozen.Labels
		facts.Annotations = frozen.Annotations
	}
	return facts
}

// RecordedParams returns the values for `status.params`: the smallest, as many as there is room for.
func (in *Input) RecordedParams() v1alpha1.Values {
	size := func(name string) int { return len(name) + in.Params[name].Value.StoredSize() }
	smallestFirst := slices.SortedFunc(maps.Keys(in.Params), func(a, b string) int {
		return cmp.Or(cmp.Compare(size(a), size(b)), cmp.Compare(a, b))
	})
	recorded, total := v1alpha1.Values{}, 0
	for _, name := range smallestFirst {
		total += size(name)
		if total > maxRecordedParams {
			break
		}
		recorded[name] = in.Params[name].Value
	}
	return recorded
}
