package workflowrun

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/summarycache"
)

// cancelCause says who or what has cancelled the run, for the message "the run was cancelled ...". It reads only the
// cache.
func (s *reconcileState) cancelCause(ctx context.Context) string {
	run := s.run
	if s.root != nil && s.root.DeletionTimestamp != nil {
		return fmt.Sprintf("because run %s is being deleted", s.root.Name)
	}
	if newRun := trigger.ReplacedBy(run); newRun != "" {
		return fmt.Sprintf("by trigger %s, which has concurrency Replace, to make way for run %s",
			run.Labels[v1alpha1.LabelTrigger], newRun)
	}
	if cause := s.parentCancelCause(ctx); cause != "" {
		return cause
	}
	return dag.RequestCause("run", run.Name, run.Spec.Cancel)
}

// parentCancelCause returns why a nested run's parent Stage is stopping it, or "" if the parent is not.
func (s *reconcileState) parentCancelCause(ctx context.Context) string {
	owner := metav1.GetControllerOf(s.run)
	if owner == nil || owner.Kind != v1alpha1.KindStage {
		return ""
	}
	var parent v1alpha1.Stage
	err := s.clients.Get(ctx, s.keyOf(owner.Name), &parent, client.UnsafeDisableDeepCopy, summarycache.AllowSummary)
	if client.IgnoreNotFound(err) != nil {
		return ""
	}
	if parent.UID != owner.UID || parent.Status.Phase.Ended() {
		return fmt.Sprintf("because its parent Stage %s has ended or is gone", owner.Name)
	}

	// The parent records why it stops a launch before it does so. In a loop, the launch is that of an item.
	launch := &parent.Status.Launch
	for i := range parent.Status.Items {
		if item := &parent.Status.Items[i]; item.Launch.Name == s.run.Name {
			launch = &item.Launch
		}
	}
	if launch.Name != s.run.Name || launch.Stop == nil {
		return ""
	}
	return dag.StopCause(parent.Name, launch.Stop.State)
}
