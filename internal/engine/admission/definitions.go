package admission

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// checkDefinitions checks each spec that a run brings along, as if it were a Workflow.
// From then on, refs finds those in the place of the namespace's.
func (r Reviewer) checkDefinitions(
	ctx context.Context, refs *references, definitions map[string]v1alpha1.WorkflowSpec, path *field.Path,
) (errs field.ErrorList) {
	if refs.find != nil {
		refs.find = refs.find.WithAll(definitions)
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		spec, at := definitions[name], path.Child(name)
		_, mistakes := r.checkWorkflow(refs.gather(ctx, &spec, at), at)
		errs = append(errs, mistakes...)
	}
	return errs
}

// IsSameWorkflow reports whether two specs differ only in how they are written, or in the defaults that they spell out.
func IsSameWorkflow(a, b *v1alpha1.WorkflowSpec) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	defaultWorkflow(a)
	defaultWorkflow(b)
	return len(unchanged(a, b, field.NewPath("spec"), "")) == 0
}
