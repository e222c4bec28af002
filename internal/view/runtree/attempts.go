package runtree

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/outputs"
)

// NestedAttempt returns the node that has the nested run of one attempt at a stage or an item. For the current
// attempt, that is the node itself. The node of an earlier attempt has a path such as deploy@1. NestedAttempt returns
// nil if the attempt created no run, or if that run has been deleted.
func (n *Node) NestedAttempt(attempt int32) *Node {
	if n.Execution == nil || n.Loop != nil || attempt < 1 || attempt > n.Execution.Attempt {
		return nil
	}
	if attempt == n.Execution.Attempt {
		if n.Run == nil {
			return nil
		}
		return n
	}
	run := n.snapshot.nestedRuns[n.launchName(attempt-1)]
	if run == nil {
		return nil
	}
	earlier := *n
	earlier.CurrentAttempt = n
	earlier.Path = fmt.Sprintf("%s@%d", n.Path, attempt)
	earlier.Run = run
	earlier.State = run.Status.State
	earlier.Execution = &v1alpha1.ExecutionStatus{
		Outcome:        v1alpha1.Outcome{State: run.Status.State},
		FinishedAt:     toMicroTime(run.Status.FinishedAt),
		AttemptHistory: v1alpha1.AttemptHistory{Attempt: attempt},
		Outputs:        outputs.OfRun(&run.Status),
		StartedAt:      cmp.Or(run.Status.Round.BeganAt, toMicroTime(&run.CreationTimestamp)),
		Launch:         v1alpha1.Launch{Number: attempt - 1, Name: run.Name},
	}
	return &earlier
}

// findAttempt is NestedAttempt for the @ATTEMPT of a path. Zero means that the path names no attempt.
func (n *Node) findAttempt(attempt int32) (*Node, error) {
	if attempt == 0 {
		return n, nil
	}
	if node := n.NestedAttempt(attempt); node != nil {
		return node, nil
	}
	return nil, UserErrorf("%s has no nested run of attempt %d", n.Title(), attempt)
}

func toMicroTime(timestamp *metav1.Time) *metav1.MicroTime {
	if timestamp == nil {
		return nil
	}
	return &metav1.MicroTime{Time: timestamp.Time}
}
