package admission

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// reviewWorkflow reviews a Workflow. Every field can be edited, so an update is checked like a new object.
func (r *review) reviewWorkflow(ctx context.Context) (Result, error) {
	return reviewSpec(r.Request, specRules[v1alpha1.WorkflowSpec]{
		setDefaults: defaultWorkflow,
		checkCreate: func(spec *v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
			return r.checkNewWorkflow(ctx, spec, path)
		},
	})
}

func (r *review) checkNewWorkflow(ctx context.Context, spec *v1alpha1.WorkflowSpec, path *field.Path) field.ErrorList {
	// A reference back to this Workflow must find the new spec, and not the stored one that it replaces.
	if r.workflows.find != nil {
		r.workflows.find = r.workflows.find.With(r.Name, spec)
	}
	program, errs := r.compileWorkflow(r.workflows.gather(ctx, spec, path), path)
	if len(errs) == 0 {
		r.warnings = append(r.warnings, r.warnOfBrokenCallers(ctx, spec)...)
	}
	return slices.Concat(errs, r.checkTriggerTargets(ctx, spec, program, path), r.checkTargetsOfCallers(ctx, path))
}

// compileWorkflow returns a workflow's own mistakes, but not those in the Workflows that it uses.
// The program is nil if the workflow does not compile.
func (r *review) compileWorkflow(
	definitions compile.Definitions, path *field.Path,
) (*compile.Program, field.ErrorList) {
	program, errs := r.programs.Workflow(definitions, path)
	if program == nil {
		return nil, compile.DropErrorsInUsedWorkflows(errs)
	}
	r.warnings = append(r.warnings, program.FindUnguardedFinallyReads(path)...)
	return program, program.CheckIneffectiveFields(path)
}

// IsSameWorkflow reports whether two specs differ only in how they are written, or in the defaults that they spell out.
func IsSameWorkflow(a, b *v1alpha1.WorkflowSpec) bool {
	a, b = a.DeepCopy(), b.DeepCopy()
	defaultWorkflow(a)
	defaultWorkflow(b)
	return len(findChangedFields(a, b, field.NewPath("spec"))) == 0
}
