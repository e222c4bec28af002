package workflow

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
)

// startScheduledRuns creates the runs whose slots are due, and brings `status.triggers` up to date.
func (s *reconcileState) startScheduledRuns(ctx context.Context) error {
	workflow := s.workflow
	var statuses []v1alpha1.TriggerStatus
	for i := range workflow.Spec.Triggers {
		input := s.newTriggerInput(&workflow.Spec.Triggers[i])
		decision, err := s.decideSchedule(ctx, input)
		if err != nil {
			return fmt.Errorf("checking the schedule of trigger %s: %w", input.Trigger.Name, err)
		}
		for _, start := range decision.Starts {
			if err := s.createRun(ctx, start); err != nil {
				// The later slots wait too, so that the runs start in order.
				decision.RecordStartFailed(start, input.Now, err.Error())
				break
			}
			decision.RecordStarted(start)
		}
		s.decisions = append(s.decisions, decision)
		statuses = append(statuses, decision.Status)
	}

	workflow.Status.Triggers = slices.Concat(statuses, trigger.RemovedTriggerStatuses(workflow))
	for i := range workflow.Status.Triggers {
		workflow.Status.Triggers[i].WorkflowUID = workflow.UID
	}
	return nil
}

// decideSchedule decides from the cache first. If that decision has anything to do, it decides again from the API
// server. The cache may lack a run that was just created, or show a slot as open whose run has come and gone.
func (s *reconcileState) decideSchedule(ctx context.Context, input trigger.Input) (*trigger.Decision, error) {
	decision, err := trigger.Decide(input)
	if err != nil {
		return nil, err
	}
	if len(decision.Starts) == 0 && len(decision.Events) == 0 {
		return decision, nil
	}
	input.Runs, err = s.listLiveRuns(ctx, input.Trigger.Name)
	if err != nil {
		return nil, err
	}
	return trigger.Decide(input)
}

// createRun cancels the runs that a new one replaces, and creates the new one unless it exists. Its errors go into
// the trigger's status.
func (s *reconcileState) createRun(ctx context.Context, start trigger.Start) error {
	if err := s.cancelReplacedRuns(ctx, start); err != nil {
		return err
	}
	run := start.Run
	err := s.client.Create(ctx, run)
	if err == nil {
		log.FromContext(ctx).V(2).Info("Trigger created a run",
			"run", run.Name, "trigger", run.Labels[v1alpha1.LabelTrigger], "slot", run.Spec.ScheduledAt)
	}
	if !apierrors.IsAlreadyExists(err) {
		return err
	}

	var existing v1alpha1.WorkflowRun
	if err := s.apiReader.Get(ctx, client.ObjectKeyFromObject(run), &existing); err != nil {
		return err
	}
	if !metav1.IsControlledBy(&existing, s.workflow) {
		return fmt.Errorf("the name %s is taken by a run of another owner", existing.Name)
	}
	return nil
}
