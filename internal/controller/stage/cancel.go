package stage

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/summarycache"
)

var (
	stageDeleted = v1alpha1.State{
		Phase:   v1alpha1.PhaseCancelled,
		Reason:  v1alpha1.ReasonDeleted,
		Message: "its Stage was deleted",
	}
	suspended = v1alpha1.State{Reason: v1alpha1.ReasonSuspended, Message: "suspended"}
)

// cancelState returns the state in which the Stage's work must end, or nil if it is not being cancelled.
func (s *reconcileState) cancelState(ctx context.Context) *v1alpha1.State {
	switch {
	case s.stage.DeletionTimestamp != nil:
		return &stageDeleted
	case s.stage.Spec.Cancel == "":
		return nil
	case s.resolver.IsDaemon():
		return &dag.DaemonStopped
	}
	return new(dag.CancelledStageState(s.cancelCause(ctx)))
}

// cancelCause says who or what has cancelled the Stage, for the message "it was cancelled ...".
func (s *reconcileState) cancelCause(ctx context.Context) string {
	// A shard is usually cancelled by its loop, and the loop by its run.
	cancelled := s.stage
	if s.isShard() {
		if s.specOwner.DeletionTimestamp != nil || s.specOwner.Status.Phase.Ended() {
			return fmt.Sprintf("because its loop %s has ended or was deleted", s.specOwner.Name)
		}
		if s.specOwner.Spec.Cancel != "" {
			cancelled = s.specOwner
		}
	}
	if cause := s.runCancelCause(ctx, cancelled); cause != "" {
		return cause
	}
	return dag.RequestCause(v1alpha1.KindStage, cancelled.Name, cancelled.Spec.Cancel)
}

// runCancelCause returns why a Stage's run has cancelled it, or "" if the run has not. It reads only the cache.
func (s *reconcileState) runCancelCause(ctx context.Context, stage *v1alpha1.Stage) string {
	owner := metav1.GetControllerOf(stage)
	if owner == nil || owner.Kind != v1alpha1.KindWorkflowRun {
		return ""
	}
	var run v1alpha1.WorkflowRun
	err := s.clients.Get(ctx, s.keyOf(owner.Name), &run, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if client.IgnoreNotFound(err) != nil {
		return ""
	}

	// A run records an interruption before it cancels its main stages. Once it has an `ending`, those are over, and
	// this is a `finally` stage, which only a Terminate cancels.
	round := &run.Status.Round
	inFinally := round.Ending != nil
	switch {
	case run.UID != owner.UID || run.DeletionTimestamp != nil:
		return fmt.Sprintf("because run %s was deleted", owner.Name)
	case run.Status.Phase.Ended():
		return fmt.Sprintf("because run %s has ended", run.Name)
	case round.Interruption != nil && !inFinally:
		return dag.InterruptionCause(run.Name, *round.Interruption)
	case run.Spec.Cancel == v1alpha1.CancelTerminate || (run.Spec.Cancel != "" && !inFinally):
		return dag.RequestCause("run", run.Name, run.Spec.Cancel)
	}
	return ""
}
