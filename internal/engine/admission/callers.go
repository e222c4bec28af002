package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/compile"
)

// A caller is a Workflow that uses another one, directly or through others. Editing or deleting a Workflow can break
// its callers. That gets a warning and not an error, or a library and its callers could never be changed together.

const (
	// callersTimeout limits the time spent compiling the callers. The API server waits ten seconds for a webhook.
	callersTimeout = 2 * time.Second
	// maxExplainedCallers is how many broken callers get a warning with the cause. The rest are only named.
	maxExplainedCallers = 8
	// maxWarningBytes keeps all the warnings together under 4 KiB. Above that, the API server truncates each of them.
	maxWarningBytes = 380
)

// workflowSpecs holds the Workflows of a namespace, by name.
type workflowSpecs map[string]*v1alpha1.WorkflowSpec

func specsOf(workflows []v1alpha1.Workflow) workflowSpecs {
	specs := make(workflowSpecs, len(workflows))
	for i := range workflows {
		specs[workflows[i].Name] = &workflows[i].Spec
	}
	return specs
}

// find is a compile.WorkflowFinder.
func (specs workflowSpecs) find(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
	return specs[name], nil
}

// callersOf returns the sorted names of a Workflow's callers.
func (specs workflowSpecs) callersOf(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(specs)), func(other string) bool {
		return other == name || !specs.uses(specs[other], name)
	})
}

// uses reports whether a spec uses the named Workflow, directly or through others. The spec may be nil.
func (specs workflowSpecs) uses(spec *v1alpha1.WorkflowSpec, name string) bool {
	visited := map[string]bool{}
	var search func(*v1alpha1.WorkflowSpec) bool
	search = func(spec *v1alpha1.WorkflowSpec) bool {
		if spec == nil {
			return false
		}
		for usedName := range compile.UsedWorkflows(spec, nil) {
			if visited[usedName] {
				continue
			}
			visited[usedName] = true
			if usedName == name || search(specs[usedName]) {
				return true
			}
		}
		return false
	}
	return search(spec)
}

// DeletionWarnings returns a warning that names the callers of a Workflow which is being deleted, if it has any.
// The request must have a Cluster.
func DeletionWarnings(ctx context.Context, request Request) ([]string, error) {
	workflows, _, err := request.Cluster.List(ctx, request.Namespace)
	if err != nil {
		return nil, fmt.Errorf("listing the Workflows: %w", err)
	}
	callers := specsOf(workflows).callersOf(request.Name)
	if len(callers) == 0 {
		return nil, nil
	}
	return []string{listWarning("deleting Workflow "+request.Name+" breaks the Workflows that use it", callers)}, nil
}

// warnOfBrokenCallers returns warnings for the callers that a Workflow's new spec breaks.
func (r *review) warnOfBrokenCallers(ctx context.Context, spec *v1alpha1.WorkflowSpec) []string {
	if r.Cluster == nil {
		return nil
	}
	workflows, _, err := r.Cluster.List(ctx, r.Namespace)
	r.workflows.recordError(err)
	before := specsOf(workflows)
	after := maps.Clone(before)
	after[r.Name] = spec

	ctx, cancel := context.WithTimeout(ctx, callersTimeout)
	defer cancel()
	var warnings, unexplained, unchecked []string
	for _, caller := range before.callersOf(r.Name) {
		if ctx.Err() != nil {
			unchecked = append(unchecked, caller)
			continue
		}
		newErr := r.findNewError(ctx, caller, before, after)
		if newErr == nil {
			continue
		}
		if len(warnings) < maxExplainedCallers {
			warning := fmt.Sprintf("this breaks Workflow %s: %v", caller, newErr)
			warnings = append(warnings, names.Truncate(warning, maxWarningBytes))
		} else {
			unexplained = append(unexplained, caller)
		}
	}
	if len(unexplained) > 0 {
		warnings = append(warnings, listWarning("this also breaks these Workflows", unexplained))
	}
	if len(unchecked) > 0 {
		warnings = append(warnings, listWarning("these callers were not checked; see their condition Ready", unchecked))
	}
	return warnings
}

func listWarning(text string, workflows []string) string {
	warning := fmt.Sprintf("%s (%d): %s", text, len(workflows), strings.Join(workflows, ", "))
	return names.Truncate(warning, maxWarningBytes)
}

// findNewError returns an error that a caller has after a change, and did not have before it. It may return nil.
func (r *review) findNewError(ctx context.Context, caller string, before, after workflowSpecs) *field.Error {
	errsAfter := r.compileCaller(ctx, caller, after)
	if len(errsAfter) == 0 {
		return nil
	}
	errsBefore := r.compileCaller(ctx, caller, before)
	for _, errAfter := range errsAfter {
		isSame := func(errBefore *field.Error) bool { return errBefore.Error() == errAfter.Error() }
		if !slices.ContainsFunc(errsBefore, isSame) {
			return errAfter
		}
	}
	return nil
}

// compileCaller returns all the errors of a Workflow, including those in the Workflows that it uses.
func (r *review) compileCaller(ctx context.Context, name string, specs workflowSpecs) field.ErrorList {
	path := field.NewPath("spec")
	definitions, _, _ := compile.GatherDefinitions(ctx, specs[name], path, specs.find) // specs.find never fails.
	program, errs := r.programs.Workflow(definitions, path)
	if program == nil {
		return errs
	}
	return program.CheckIneffectiveFields(path)
}
