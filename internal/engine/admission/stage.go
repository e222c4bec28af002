package admission

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

func (r *review) reviewStage(ctx context.Context) (Result, error) {
	if isRestore(r.Request) {
		return reviewRestored[v1alpha1.StageSpec](r.Request)
	}
	var stored v1alpha1.Stage
	if err := decodeStored(r.Request, &stored); err != nil {
		return Result{}, err
	}
	return reviewSpec(r.Request, specRules[v1alpha1.StageSpec]{
		setDefaults: defaultStage,
		checkCreate: func(spec *v1alpha1.StageSpec, path *field.Path) field.ErrorList {
			return r.checkNewStage(ctx, spec, path)
		},
		checkUpdate: func(before, after *v1alpha1.StageSpec, path *field.Path) field.ErrorList {
			return r.checkStageUpdate(&stored.Status, before, after, path)
		},
	})
}

// checkNewStage checks a standalone Stage. The Stages that the manager creates for a run skip the webhooks.
func (r *review) checkNewStage(ctx context.Context, spec *v1alpha1.StageSpec, path *field.Path) field.ErrorList {
	if !equality.Semantic.DeepEqual(spec.Origin, v1alpha1.StageOrigin{}) {
		return forbidden(path.Child("origin"), detailManagerOnly)
	}
	usedWorkflows := map[string]v1alpha1.WorkflowSpec{}
	if spec.Uses != nil {
		if workflow := r.workflows.get(ctx, spec.Uses.Workflow, path.Child("uses", "workflow")); workflow != nil {
			usedWorkflows[spec.Uses.Workflow] = *workflow
		}
	}
	if errs := compile.CheckStage(spec, usedWorkflows, path); errs != nil {
		return errs
	}
	errs := compile.CheckIneffectiveStageFields(spec, usedWorkflows, path)
	return append(errs, r.checkNewResult(spec, &v1alpha1.StageStatus{}, path.Child("result"))...)
}

// checkStageUpdate allows changes to the run controls, and allows spec.result to be set once.
func (r *review) checkStageUpdate(
	status *v1alpha1.StageStatus, before, after *v1alpha1.StageSpec, path *field.Path,
) field.ErrorList {
	errs := compile.CheckStageControls(after.RunControls, path)
	errs = append(errs, checkCancelIsKept(before.RunControls, after.RunControls, path)...)
	resultPath := path.Child("result")
	if before.Result == nil {
		errs = append(errs, r.checkNewResult(after, status, resultPath)...)
	} else if len(findChangedFields(before.Result, after.Result, resultPath)) > 0 {
		detail := fmt.Sprintf("%s has already given a result, and there is only one", before.Result.CompletedBy)
		errs = append(errs, field.Forbidden(resultPath, detail))
	}

	// Copy the allowed changes into before, so that any difference which remains is one that is not allowed.
	before.RunControls = after.RunControls
	before.Result = after.Result
	const advice = "a Stage is one execution; delete it first, or give the new one another name"
	return append(errs, checkImmutable(before, after, path, advice)...)
}
