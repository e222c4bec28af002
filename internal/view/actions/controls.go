package actions

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// patchFrom returns a merge patch for the changes that the caller is about to make to an object. The patch also carries
// the object's UID, so the API server refuses it if the name now belongs to a newer object.
func patchFrom(object client.Object) client.Patch {
	before := object.DeepCopyObject().(client.Object)
	before.SetUID("")
	return client.MergeFrom(before)
}

func checkNotFinished(run *v1alpha1.WorkflowRun) error {
	if run.IsFinished() {
		return runtree.UserErrorf("run %s has already ended: it is %s", run.Name, run.Status.Phase)
	}
	return nil
}

// Suspend suspends a run or resumes it. It reports false if the run was already in that state.
func Suspend(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun, suspend bool) (bool, error) {
	if err := checkNotFinished(run); err != nil {
		return false, err
	}
	if run.Spec.Suspend == suspend {
		return false, nil
	}
	patch := patchFrom(run)
	run.Spec.Suspend = suspend
	return true, writer.Patch(ctx, run, patch)
}

// Cancel stops or terminates a run. It reports false if the run has already been cancelled in that mode, or terminated.
func Cancel(
	ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun, mode v1alpha1.CancelMode,
) (bool, error) {
	if err := checkNotFinished(run); err != nil {
		return false, err
	}
	// The modes sort by their strength: "", Stop, Terminate.
	if run.Spec.Cancel >= mode {
		return false, nil
	}
	patch := patchFrom(run)
	run.Spec.Cancel = mode
	return true, writer.Patch(ctx, run, patch)
}

// HasFailures reports whether a finished run has something to run again: it did not succeed, or it succeeded with a
// stage that was allowed to fail.
func HasFailures(run *v1alpha1.WorkflowRun) bool {
	hasFailedStage := slices.ContainsFunc(run.Status.Stages, func(stage v1alpha1.StageSummary) bool {
		return stage.Phase == v1alpha1.PhaseFailed || stage.Phase == v1alpha1.PhaseError
	})
	return run.Status.Phase != v1alpha1.PhaseSucceeded || hasFailedStage
}

// Rerun starts the next round of a finished run. The named stages run again even if they succeeded.
func Rerun(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun, stages []string) error {
	switch {
	case v1alpha1.IsRestored(run):
		return runtree.UserErrorf(
			"run %s was restored from a backup, so its stages cannot be kept: resubmit it", run.Name)
	case !run.IsFinished():
		return runtree.UserErrorf("run %s has not ended: wait for that, or stop it first", run.Name)
	case !HasFailures(run) && len(stages) == 0:
		return runtree.UserErrorf(
			"every stage of run %s has succeeded: name those to run again, or resubmit it", run.Name)
	}
	patch := patchFrom(run)
	run.Spec.Rerun = &v1alpha1.Rerun{Count: run.RerunCount() + 1, Stages: stages}
	return writer.Patch(ctx, run, patch)
}

// Delete deletes a run and everything that it has created. It always reports true; the result is there so that its
// signature matches those of Suspend and Cancel.
func Delete(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) (bool, error) {
	err := writer.Delete(ctx, run,
		client.Preconditions{UID: &run.UID},
		client.PropagationPolicy(metav1.DeletePropagationBackground))
	return true, client.IgnoreNotFound(err)
}
