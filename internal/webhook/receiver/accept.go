package receiver

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/protocol"
)

// accept creates a delivery's run and adds it to the trigger's queue, unless the Workflow's latest status rules that
// out. After an error it is not known whether the run is in the queue, so the run is left as it is. The Workflow
// controller then either starts it or deletes it.
func (r *receiver) accept(
	ctx context.Context, in trigger.Input, identity trigger.Identity, run *v1alpha1.WorkflowRun,
) (trigger.Response, error) {
	lockKey := string(in.Workflow.UID)
	r.workflowLocks.LockKey(lockKey)
	defer func() { _ = r.workflowLocks.UnlockKey(lockKey) }() // Unlocking never fails.

	// The loop repeats when the write conflicts with another replica's or the controller's, until ctx ends.
	isRunCreated := false
	for {
		latest, err := r.readLatest(ctx, in)
		if err != nil {
			return trigger.Response{}, err
		}
		response, queueErr := trigger.AcceptDelivery(latest, identity, run)
		if response.Outcome != trigger.Accepted {
			if isRunCreated && response.Run != run.Name {
				r.deleteUnacceptedRun(ctx, run)
			}
			if queueErr != nil {
				return response, protocol.Errorf(http.StatusTooManyRequests, "%v", queueErr)
			}
			return response, nil
		}

		if !isRunCreated {
			if err := r.client.Create(ctx, run); err != nil {
				return trigger.Response{}, fmt.Errorf("the run could not be made: %w", err)
			}
			isRunCreated = true
		}
		err = r.client.Status().Update(ctx, latest.Workflow)
		if err == nil {
			return response, nil
		}
		if !apierrors.IsConflict(err) {
			return trigger.Response{}, fmt.Errorf("the delivery may not have been recorded, so send it again: %w", err)
		}
	}
}

// readLatest returns the input with the Workflow as the API server has it. Under the policy Forbid, it also reads the
// trigger's runs.
func (r *receiver) readLatest(ctx context.Context, in trigger.Input) (trigger.Input, error) {
	var workflow v1alpha1.Workflow
	if err := r.apiReader.Get(ctx, client.ObjectKeyFromObject(in.Workflow), &workflow); err != nil {
		return in, fmt.Errorf("the Workflow could not be read: %w", err)
	}
	if workflow.UID != in.Workflow.UID || workflow.DeletionTimestamp != nil {
		return in, errors.New("the Workflow has just been deleted")
	}
	in.Workflow = &workflow
	if in.Trigger.Concurrency != v1alpha1.ConcurrencyForbid {
		return in, nil
	}

	var runs v1alpha1.WorkflowRunList
	ofTrigger := client.MatchingLabels(trigger.RunLabels(&workflow, in.Trigger.Name))
	if err := r.apiReader.List(ctx, &runs, client.InNamespace(workflow.Namespace), ofTrigger); err != nil {
		return in, fmt.Errorf("the trigger's runs could not be read: %w", err)
	}
	for i := range runs.Items {
		if metav1.IsControlledBy(&runs.Items[i], &workflow) {
			in.Runs = append(in.Runs, &runs.Items[i])
		}
	}
	return in, nil
}

// deleteUnacceptedRun deletes the run of a delivery that lost a race with one on another replica.
func (r *receiver) deleteUnacceptedRun(ctx context.Context, run *v1alpha1.WorkflowRun) {
	if err := r.client.Delete(ctx, run); client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Could not delete a run that was not accepted; it will be deleted later",
			"namespace", run.Namespace, "run", run.Name)
	}
}
