package workflow

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
)

const (
	// deleteRetryDelay is the delay before a run that could not be deleted is tried again.
	deleteRetryDelay = 5 * time.Second
	// maxRunsAwaitingHistory is how many of a trigger's old runs are waited for at a time. Each one requeues the
	// Workflow when the gateway answers, and an outage can leave thousands.
	maxRunsAwaitingHistory = 16
)

// historyGuard keeps a run from being deleted before history has it. gc.HistoryGuard implements it.
type historyGuard interface {
	// MayDelete reports whether a run may be deleted now. If not, the waiter should ask again after the delay. If
	// there is no delay, the guard requeues the waiter.
	MayDelete(ctx context.Context, waiter client.Object, run *v1alpha1.WorkflowRun) (bool, time.Duration)
}

// deleteOldRuns deletes the runs that are over their triggers' `history` limits.
func (s *reconcileState) deleteOldRuns(ctx context.Context) {
	for i := range s.workflow.Spec.Triggers {
		s.deleteOldRunsOf(ctx, &s.workflow.Spec.Triggers[i])
	}
}

func (s *reconcileState) deleteOldRunsOf(ctx context.Context, spec *v1alpha1.Trigger) {
	runs := s.selectRuns(s.cachedRuns, spec.Name)
	awaitingHistory := 0
	for _, run := range trigger.RunsOverHistoryLimits(spec.History, &s.workflow.Status, runs, s.Clock.Now()) {
		if awaitingHistory == maxRunsAwaitingHistory {
			return
		}
		mayDelete, delay := s.historyGuard.MayDelete(ctx, s.workflow, run)
		if !mayDelete {
			awaitingHistory++
			if delay > 0 {
				s.wakeAt(s.Clock.Now().Add(delay))
			}
			continue
		}
		// A conflict may mean that the run is being rerun. Its event triggers another reconcile.
		err := s.deleteRun(ctx, run, "it is over its trigger's history limit")
		if err != nil && !apierrors.IsConflict(err) {
			log.FromContext(ctx).Error(err, "Could not delete an old run", "run", run.Name)
			s.wakeAt(s.Clock.Now().Add(deleteRetryDelay))
		}
	}
}

// deleteRun deletes a run, unless it has changed since it was read.
func (s *reconcileState) deleteRun(ctx context.Context, run *v1alpha1.WorkflowRun, why string) error {
	err := s.client.Delete(ctx, run, client.Preconditions{UID: &run.UID, ResourceVersion: &run.ResourceVersion})
	if apierrors.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("deleting run %s: %w", run.Name, err)
	}
	log.FromContext(ctx).V(2).Info("Deleted a run", "run", run.Name, "why", why)
	return nil
}
