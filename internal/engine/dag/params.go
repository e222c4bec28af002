package dag

import (
	"cmp"
	"maps"
	"slices"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxRecordedParamBytes bounds the params in a run's status. It is small, because the status is written many times.
const maxRecordedParamBytes = 8 << 10

// RecordedParams returns the values for `status.params`: as many as fit, smallest first.
func (in *Input) RecordedParams() v1alpha1.Values {
	size := func(name string) int { return len(name) + in.Params[name].Value.StoredSize() }
	smallestFirst := slices.SortedFunc(maps.Keys(in.Params), func(a, b string) int {
		return cmp.Or(cmp.Compare(size(a), size(b)), cmp.Compare(a, b))
	})

	recorded := v1alpha1.Values{}
	total := 0
	for _, name := range smallestFirst {
		total += size(name)
		if total > maxRecordedParamBytes {
			break
		}
		recorded[name] = in.Params[name].Value
	}
	return recorded
}
