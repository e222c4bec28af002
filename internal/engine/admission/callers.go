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

const (
	// callersTimeout is how long the callers of a Workflow are compiled for. The API server waits ten seconds.
	callersTimeout = 2 * time.Second
	// maxExplained is how many broken callers get a warning with the cause. The rest are only named.
	maxExplained = 8
	// maxWarning keeps the warnings together within the 4 KiB past which the API server cuts each of them.
	maxWarning = 380
)

// workflowSpecs holds the Workflows of a namespace, by name.
type workflowSpecs map[string]*v1alpha1.WorkflowSpec

func (specs workflowSpecs) find(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
	return specs[name], nil
}

func specsOf(workflows []v1alpha1.Workflow) workflowSpecs {
	specs := make(workflowSpecs, len(workflows))
	for i := range workflows {
		specs[workflows[i].Name] = &workflows[i].Spec
	}
	return specs
}

// callersOf returns the names of the other Workflows that use one, directly or not, in order.
func (specs workflowSpecs) callersOf(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(specs)), func(other string) bool {
		return other == name || !reaches(specs[other], name, specs, map[string]bool{})
	})
}

// DeletionWarnings names the callers that the deletion of a Workflow breaks. The request needs its Access.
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

// editWarnings names the callers that a new spec of a Workflow breaks. They are no reason to refuse it, or a
// library and its callers could never be changed together.
func (r Reviewer) editWarnings(
	ctx context.Context, request Request, refs *references, spec *v1alpha1.WorkflowSpec,
) []string {
	if request.Cluster == nil {
		return nil
	}
	workflows, _, err := request.Cluster.List(ctx, request.Namespace)
	refs.note(err)
	before := specsOf(workflows)
	after := maps.Clone(before)
	after[request.Name] = spec

	ctx, cancel := context.WithTimeout(ctx, callersTimeout)
	defer cancel()
	var warnings, unexplained, unchecked []string
	for _, caller := range before.callersOf(request.Name) {
		if ctx.Err() != nil {
			unchecked = append(unchecked, caller)
			continue
		}
		switch mistake := r.newMistake(ctx, caller, before, after); {
		case mistake == nil:
		case len(warnings) < maxExplained:
			warning := fmt.Sprintf("this breaks Workflow %s: %v", caller, mistake)
			warnings = append(warnings, names.Truncate(warning, maxWarning))
		default:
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
	return names.Truncate(fmt.Sprintf("%s (%d): %s", text, len(workflows), strings.Join(workflows, ", ")), maxWarning)
}

// newMistake returns a mistake that a Workflow has after a change to what it uses, and did not have before it.
func (r Reviewer) newMistake(ctx context.Context, name string, before, after workflowSpecs) *field.Error {
	mistakes := r.mistakes(ctx, name, after)
	if len(mistakes) == 0 {
		return nil
	}
	known := r.mistakes(ctx, name, before)
	for _, mistake := range mistakes {
		if !slices.ContainsFunc(known, func(old *field.Error) bool { return old.Error() == mistake.Error() }) {
			return mistake
		}
	}
	return nil
}

func (r Reviewer) mistakes(ctx context.Context, name string, specs workflowSpecs) field.ErrorList {
	path := field.NewPath("spec")
	definitions, _, _ := compile.GatherDefinitions(ctx, specs[name], path, specs.find) // find never fails
	program, errs := r.Programs.Workflow(definitions, path)
	if program == nil {
		return errs
	}
	return program.CheckIneffectiveFields(path)
}
