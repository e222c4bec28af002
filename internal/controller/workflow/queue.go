package workflow

import (
	"context"
	"errors"
	"fmt"

	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/workload"
)

// For each webhook delivery, package webhook/receiver creates a run with the annotation `windlass.dev/queued`, which
// keeps it from starting. It then accepts the delivery by adding the run to the trigger's queue in the Workflow's
// status. This file takes runs off those queues.

// releaseQueuedRuns lets the queued runs start whose turn has come.
func (s *reconcileState) releaseQueuedRuns(ctx context.Context) error {
	for i, status := range s.workflow.Status.Triggers {
		if len(status.Queue) == 0 {
			continue
		}
		spec := trigger.Find(s.workflow, status.Name)
		if spec == nil {
			// The trigger has been removed. The runs that it accepted still run, one at a time, which is the safest.
			spec = &v1alpha1.Trigger{Name: status.Name, Concurrency: v1alpha1.ConcurrencyQueue}
		}
		input := s.newTriggerInput(spec)
		decision, err := s.decideQueue(ctx, input)
		if err != nil {
			return fmt.Errorf("checking the queue of trigger %s: %w", status.Name, err)
		}
		for _, start := range decision.Starts {
			if err := s.releaseRun(ctx, start); err != nil {
				decision.RecordReleaseFailed(start, input.Now, err.Error())
				break
			}
			decision.RecordReleased(start)
		}
		s.decisions = append(s.decisions, decision)
		s.workflow.Status.Triggers[i] = decision.Status
	}
	return nil
}

// decideQueue trusts the cache only for a decision to do nothing, as decideSchedule does.
func (s *reconcileState) decideQueue(ctx context.Context, input trigger.Input) (*trigger.Decision, error) {
	decision := trigger.DecideQueue(input)
	if len(decision.Starts) == 0 && len(decision.Status.Queue) == len(input.StoredStatus().Queue) {
		return decision, nil
	}
	liveRuns, err := s.listLiveRuns(ctx, input.Trigger.Name)
	if err != nil {
		return nil, err
	}
	input.Runs = liveRuns
	return trigger.DecideQueue(input), nil
}

// releaseRun cancels the runs that a queued one replaces, and removes the annotation that keeps it from starting. Its
// errors go into the trigger's status.
func (s *reconcileState) releaseRun(ctx context.Context, start trigger.Start) error {
	if err := s.cancelReplacedRuns(ctx, start); err != nil {
		return err
	}
	run := start.Run
	patch := workload.JSONPatch(jsonpatch.NewOperation("remove", annotationPath(v1alpha1.AnnotationQueued), nil))
	if err := s.client.Patch(ctx, run, patch); err != nil {
		return client.IgnoreNotFound(err)
	}
	log.FromContext(ctx).V(2).Info("Trigger released a run from its queue",
		"run", run.Name, "trigger", run.Labels[v1alpha1.LabelTrigger])
	return nil
}

// deleteUnacceptedRuns deletes the runs that the receiver created and then failed to add to a queue.
func (s *reconcileState) deleteUnacceptedRuns(ctx context.Context) {
	for i := range s.cachedRuns {
		run := &s.cachedRuns[i]
		expiry := trigger.UnacceptedRunExpiry(&s.workflow.Status, run)
		if expiry.IsZero() {
			continue
		}
		now := s.Clock.Now()
		if expiry.After(now) {
			s.wakeAt(expiry)
			continue
		}

		// An outdated copy of the Workflow, or of the run, could make an accepted run look like one of these.
		err := s.ensureLatest(ctx)
		if err == nil {
			err = s.deleteRun(ctx, run, "its delivery was never accepted")
		}
		if err != nil && !errors.Is(err, requeue.ErrStale) {
			s.wakeAt(now.Add(deleteRetryDelay))
		}
	}
}
