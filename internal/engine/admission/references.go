package admission

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// references follows an object's references to Workflows, and remembers those that lead nowhere.
type references struct {
	find    compile.WorkflowFinder
	missing []compile.MissingWorkflow
	// err is the first failure to look something up.
	err error
}

func (r *references) note(err error) {
	if r.err == nil && err != nil {
		r.err = fmt.Errorf("looking up the Workflow: %w", err)
	}
}

// workflow returns the Workflow that a field names, or nil.
func (r *references) workflow(ctx context.Context, name string, path *field.Path) *v1alpha1.WorkflowSpec {
	if r.find == nil || validation.IsDNS1123Subdomain(name) != nil {
		return nil
	}
	spec, err := r.find(ctx, name)
	if r.note(err); spec == nil {
		r.missing = append(r.missing, compile.MissingWorkflow{Name: name, Path: path})
	}
	return spec
}

// gather returns a workflow with as much as can be found of what it uses.
func (r *references) gather(ctx context.Context, spec *v1alpha1.WorkflowSpec, path *field.Path) compile.Definitions {
	if r.find == nil {
		return compile.Definitions{Workflow: spec}
	}
	definitions, missing, err := compile.GatherDefinitions(ctx, spec, path, r.find)
	r.missing = append(r.missing, missing...)
	r.note(err)
	return definitions
}
