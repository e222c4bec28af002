// Package actions decides what a person's order to a run comes to, and when it makes no sense:
// suspending, cancelling, answering, running again and filling in a schedule. It prints nothing.
package actions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// patch merges fields into a spec. The UID keeps the order from reaching a later object of the same name.
func patch[T any](ctx context.Context, writer client.Writer, object client.Object, field string, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	body := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{%q:%s}}`, object.GetUID(), field, encoded)
	return writer.Patch(ctx, object, client.RawPatch(types.MergePatchType, body))
}

func underway(run *v1alpha1.WorkflowRun) error {
	if run.IsFinished() {
		return runtree.UserErrorf("run %s has already ended: it is %s", run.Name, run.Status.Phase)
	}
	return nil
}

// Suspend suspends a run or resumes it, and reports whether that was a change.
func Suspend(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun, suspend bool) (bool, error) {
	if err := underway(run); err != nil || run.Spec.Suspend == suspend {
		return false, err
	}
	return true, patch(ctx, writer, run, "suspend", suspend)
}

// Cancel stops or terminates a run, and reports whether that was more than it had been told.
func Cancel(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun, how v1alpha1.CancelMode) (bool, error) {
	if err := underway(run); err != nil || run.Spec.Cancel >= how {
		return false, err
	}
	return true, patch(ctx, writer, run, "cancel", how)
}

// HasFailures reports whether a finished run, or a stage that was allowed to fail, did not succeed.
func HasFailures(run *v1alpha1.WorkflowRun) bool {
	return run.Status.Phase != v1alpha1.PhaseSucceeded || slices.ContainsFunc(run.Status.Stages, func(stage v1alpha1.StageSummary) bool {
		return stage.Phase == v1alpha1.PhaseFailed || stage.Phase == v1alpha1.PhaseError
	})
}

// Rerun starts the next round of a finished run, in which the named stages run again though they succeeded.
func Rerun(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun, stages []string) error {
	if v1alpha1.IsRestored(run) {
		return runtree.UserErrorf("run %s was restored from a backup, so its stages cannot be kept: resubmit it", run.Name)
	}
	if !run.IsFinished() {
		return runtree.UserErrorf("run %s has not ended: wait for that, or stop it first", run.Name)
	}
	if !HasFailures(run) && len(stages) == 0 {
		return runtree.UserErrorf("every stage of run %s has succeeded: name those to run again, or resubmit it", run.Name)
	}
	// Unlike v1alpha1.Rerun, this says so if there are no stages. Otherwise the last round's would stay.
	return patch(ctx, writer, run, "rerun", struct {
		Count  int32    `json:"count"`
		Stages []string `json:"stages"`
	}{run.RerunCount() + 1, stages})
}

// Delete deletes a run with all that it has made. Like the other orders it reports a change, which this always is.
func Delete(ctx context.Context, writer client.Writer, run *v1alpha1.WorkflowRun) (bool, error) {
	return true, client.IgnoreNotFound(writer.Delete(ctx, run, client.Preconditions{UID: &run.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// PendingApprovals returns the approvals that wait for an answer, at or beneath the nodes that a pattern chooses.
func PendingApprovals(root *runtree.Node, pattern runtree.Pattern) (waiting []*runtree.Node, err error) {
	chosen, _, err := pattern.Find(root)
	for _, top := range chosen {
		for node := range top.All() {
			if node.AwaitsApproval() {
				waiting = append(waiting, node)
			}
		}
	}
	switch {
	case err != nil || waiting != nil:
		return waiting, err
	case len(chosen) != 1:
		return nil, runtree.UserErrorf("no such stage of run %s is waiting for approval", root.Name)
	case chosen[0].Stage != nil && chosen[0].Stage.Spec.Result != nil:
		return nil, runtree.UserErrorf("%s has already been answered by %s", chosen[0].Title(), chosen[0].Stage.Spec.Result.CompletedBy)
	}
	return nil, runtree.UserErrorf("%s is not waiting for approval", chosen[0].Title())
}

// AnswerApproval gives an approval its result. Admission checks who answers, and the outputs.
func AnswerApproval(ctx context.Context, writer client.Writer, question *runtree.Node, result v1alpha1.StageResult) error {
	return patch(ctx, writer, question.Stage.DeepCopy(), "result", result)
}

// StringValues returns strings as values, which admission accepts for any type that they parse as.
func StringValues(texts map[string]string) v1alpha1.Values {
	values := v1alpha1.Values{}
	for name, text := range texts {
		raw, _ := json.Marshal(text) // a string always encodes
		values[name] = v1alpha1.Value{Raw: raw}
	}
	return values
}
