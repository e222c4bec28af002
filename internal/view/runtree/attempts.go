package runtree

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/outputs"
)

// NestedAttempt returns the node that has the nested run of one attempt at a stage or an item. For the current
// attempt that is the node itself. An earlier attempt has a path such as deploy@1.
// It returns nil if the attempt made no run, or if that run is gone.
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
	run := n.snapshot.runs[n.podName(attempt-1)] // a nested run is named as a pod would be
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
		FinishedAt:     microTime(run.Status.FinishedAt),
		AttemptHistory: v1alpha1.AttemptHistory{Attempt: attempt},
		Outputs:        outputs.OfRun(&run.Status),
		StartedAt:      cmp.Or(run.Status.Round.BeganAt, microTime(&run.CreationTimestamp)),
		Launch:         v1alpha1.Launch{Number: attempt - 1, Name: run.Name},
	}
	return &earlier
}

// atAttempt is NestedAttempt for a path, in which zero stands for no attempt in particular.
func (n *Node) atAttempt(attempt int32) (*Node, error) {
	if attempt == 0 {
		return n, nil
	}
	if found := n.NestedAttempt(attempt); found != nil {
		return found, nil
	}
	return nil, UserErrorf("%s has no nested run of attempt %d", n.Title(), attempt)
}

func microTime(at *metav1.Time) *metav1.MicroTime {
	if at == nil {
		return nil
	}
	return &metav1.MicroTime{Time: at.Time}
}
