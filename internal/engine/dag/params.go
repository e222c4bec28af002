package dag

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// maxRecordedParamBytes bounds the params in a run's status. It is small, because the status is written many times.
const maxRecordedParamBytes = 8 << 10

// BindParams checks a run's arguments against the plan's params, and sets Params.
func (in *Input) BindParams(run *v1alpha1.WorkflowRun) (err error) {
	declared := in.Plan.Params
	path := field.NewPath("spec", "params")
	if run.Spec.Nesting != nil {
		path = field.NewPath("with") // That is where the user wrote the arguments of a nested run.
	}
	given := compile.ResolveArguments(declared, run.Spec.Params, nil)
	if errs := compile.CheckArguments(declared, given, path); errs != nil {
		return errs.ToAggregate()
	}

	withLookups := compile.ResolveArguments(declared, run.Spec.Params, in.Lookups)
	in.Params, err = compile.BindParams(declared, withLookups, in.Run, in.ValueStore)
	return err
}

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
