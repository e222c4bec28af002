package actions

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// PendingApprovals returns the unanswered approvals among the nodes that a pattern selects and their descendants. It
// returns an error if there are none.
func PendingApprovals(root *runtree.Node, pattern runtree.Pattern) ([]*runtree.Node, error) {
	selected, _, err := pattern.Find(root)
	if err != nil {
		return nil, err
	}
	var approvals []*runtree.Node
	for _, top := range selected {
		for node := range top.All() {
			if node.AwaitsApproval() {
				approvals = append(approvals, node)
			}
		}
	}
	if approvals != nil {
		return approvals, nil
	}
	if len(selected) != 1 {
		return nil, runtree.UserErrorf("no such stage of run %s is waiting for approval", root.Name)
	}
	node := selected[0]
	if node.Stage != nil && node.Stage.Spec.Result != nil {
		return nil, runtree.UserErrorf("%s has already been answered by %s",
			node.Title(), node.Stage.Spec.Result.CompletedBy)
	}
	return nil, runtree.UserErrorf("%s is not waiting for approval", node.Title())
}

// AnswerApproval approves or rejects a stage. Admission checks that the user may answer, and checks the outputs.
func AnswerApproval(
	ctx context.Context, writer client.Writer, approval *runtree.Node, result v1alpha1.StageResult,
) error {
	stage := approval.Stage.DeepCopy()
	patch := patchFrom(stage)
	stage.Spec.Result = result.DeepCopy()
	return writer.Patch(ctx, stage, patch)
}
