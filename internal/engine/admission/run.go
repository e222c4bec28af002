package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

const managerOnly = "only the manager sets this: remove it"

func (r Reviewer) reviewRun(ctx context.Context, request Request, refs *references) (Result, error) {
	if restores(request) {
		return reviewRestored[v1alpha1.WorkflowRunSpec](request)
	}
	var stored v1alpha1.WorkflowRun
	if request.Old != nil {
		if err := json.Unmarshal(request.Old, &stored); err != nil {
			return Result{}, err
		}
	}
	create := func(spec *v1alpha1.WorkflowRunSpec, path *field.Path) field.ErrorList {
		errs := r.checkDefinitions(ctx, refs, spec.Definitions, path.Child("definitions"))
		var definitions compile.Definitions
		if spec.Workflow != nil {
			definitions = refs.gather(ctx, spec.Workflow, path.Child("workflow"))
		} else if spec.WorkflowRef != nil {
			definitions.Workflow = refs.workflow(ctx, spec.WorkflowRef.Name, path.Child("workflowRef", "name"))
		}
		errs = append(errs, r.Programs.CheckRun(spec, definitions, path)...)
		if len(errs) == 0 && spec.Workflow != nil {
			_, errs = r.checkWorkflow(definitions, path.Child("workflow"))
		}
		if len(errs) == 0 {
			errs = r.runElsewhere(ctx, request, refs, spec, definitions.Workflow, path)
		}
		if spec.Nesting != nil {
			errs = append(errs, field.Forbidden(path.Child("nesting"), managerOnly))
		}
		// The label makes a run a part of another, which hides it from lists and from history.
		if _, labelled := metadataOf(request.Object).Labels[v1alpha1.LabelRun]; labelled {
			errs = append(errs, field.Forbidden(field.NewPath("metadata", "labels").Key(v1alpha1.LabelRun), managerOnly))
		}
		return errs
	}
	var amendments []jsonpatch.Operation
	update := func(before, after *v1alpha1.WorkflowRunSpec, path *field.Path) field.ErrorList {
		rerun, workflow := after.Rerun != nil && after.Rerun.Count > stored.RerunCount(), stored.Spec.Workflow
		if rerun && request.FindFrozen != nil && stored.Status.Frozen != nil && !v1alpha1.IsRestored(&stored) {
			definitions, err := request.FindFrozen(ctx, &stored)
			refs.note(err)
			workflow = definitions.Workflow
		}
		// The order that ended the last round is not meant for the next.
		if rerun && after.Cancel != "" && after.Cancel == before.Cancel {
			amendments = append(amendments, jsonpatch.NewOperation("remove", "/spec/cancel", nil))
		}
		errs := append(compile.CheckRunControls(after, workflow, path), checkRerun(&stored, after, path.Child("rerun"))...)
		if rerun {
			errs = append(errs, mayUse(ctx, request, refs, before.Execution, path.Child("rerun"), "the run's pods are there")...)
		}
		if !stored.Status.Phase.Ended() {
			errs = append(errs, keepsCancel(before.RunControls, after.RunControls, path)...)
		}
		before.RunControls, before.Rerun = after.RunControls, after.Rerun
		return append(errs, unchanged(before, after, path, "a run is one execution; delete it first, or give the new one another name")...)
	}
	verdict, err := review(request, rules[v1alpha1.WorkflowRunSpec]{defaults: defaultRun, create: create, update: update})
	verdict.Defaults = append(verdict.Defaults, amendments...)
	return verdict, err
}

func checkRerun(stored *v1alpha1.WorkflowRun, after *v1alpha1.WorkflowRunSpec, path *field.Path) field.ErrorList {
	count, was := (&v1alpha1.WorkflowRun{Spec: *after}).RerunCount(), stored.RerunCount()
	switch {
	case count < was:
		return field.ErrorList{field.Invalid(path.Child("count"), count, fmt.Sprintf("it can only be raised: use %d for the next rerun", was+1))}
	case count == was:
		if after.Rerun != nil && !slices.Equal(after.Rerun.Stages, ptr.Deref(stored.Spec.Rerun, v1alpha1.Rerun{}).Stages) {
			return field.ErrorList{field.Invalid(path.Child("count"), count, fmt.Sprintf("a rerun is asked for by raising it: use %d", was+1))}
		}
	case stored.Spec.Nesting != nil:
		return field.ErrorList{field.Forbidden(path, "a nested run is rerun through the outermost one: patch that")}
	case v1alpha1.IsRestored(stored):
		return field.ErrorList{field.Forbidden(path, "the run was restored from a backup, so its stages cannot be kept: "+
			"start it afresh with `windlass resubmit "+stored.Name+"`")}
	case !stored.IsFinished():
		return field.ErrorList{field.Forbidden(path, "the run has not finished: wait for that, or cancel it first")}
	}
	return nil
}

func keepsCancel(before, after v1alpha1.RunControls, path *field.Path) field.ErrorList {
	if before.Cancel == v1alpha1.CancelTerminate && after.Cancel != before.Cancel || before.Cancel != "" && after.Cancel == "" {
		return field.ErrorList{field.Forbidden(path.Child("cancel"), "a cancellation cannot be taken back: wait for the end, then rerun")}
	}
	return nil
}
