package admission

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// workflowLookup finds the Workflows that an object refers to, and remembers those that are missing.
type workflowLookup struct {
	// find is nil if Workflows cannot be looked up.
	find    compile.WorkflowFinder
	missing []compile.MissingWorkflow
	// err is the first failure to get an answer from the cluster. It makes the whole review fail.
	err error
}

// recordError keeps the first error. It ignores nil.
func (l *workflowLookup) recordError(err error) {
	if l.err == nil && err != nil {
		l.err = fmt.Errorf("looking up the Workflow: %w", err)
	}
}

// get returns the Workflow that the field at path names, or nil.
func (l *workflowLookup) get(ctx context.Context, name string, path *field.Path) *v1alpha1.WorkflowSpec {
	if l.find == nil || validation.IsDNS1123Subdomain(name) != nil {
		return nil
	}
	spec, err := l.find(ctx, name)
	l.recordError(err)
	if spec == nil {
		l.missing = append(l.missing, compile.MissingWorkflow{Name: name, Path: path})
	}
	return spec
}

// gather returns a workflow together with all the Workflows that it uses and that can be found.
func (l *workflowLookup) gather(
	ctx context.Context, spec *v1alpha1.WorkflowSpec, path *field.Path,
) compile.Definitions {
	if l.find == nil {
		return compile.Definitions{Workflow: spec}
	}
	definitions, missing, err := compile.GatherDefinitions(ctx, spec, path, l.find)
	l.missing = append(l.missing, missing...)
	l.recordError(err)
	return definitions
}
