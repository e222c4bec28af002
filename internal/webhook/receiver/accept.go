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

// accept makes a delivery's run and puts it in the queue, unless the latest status rules that out. After
// a failure it is unknown whether it has, so the run is left for the reconciler to start or delete.
func (r *receiver) accept(ctx context.Context, in trigger.Input, identity trigger.Identity, run *v1alpha1.WorkflowRun) (trigger.Response, error) {
	key := string(in.Workflow.UID)
	r.turns.LockKey(key)
	defer func() { _ = r.turns.UnlockKey(key) }() // it has no error
	for made := false; ; made = true {
		latest, err := r.latest(ctx, in)
		if err != nil {
			return trigger.Response{}, err
		}
		answer, full := trigger.AcceptDelivery(latest, identity, run)
		if answer.Outcome != trigger.Accepted {
			if made && answer.Run != run.Name {
				r.withdraw(ctx, run)
			}
			if full != nil {
				return answer, protocol.Errorf(http.StatusTooManyRequests, "%v", full)
			}
			return answer, nil
		}
		if !made {
			if err := r.client.Create(ctx, run); err != nil {
				return trigger.Response{}, fmt.Errorf("the run could not be made: %w", err)
			}
		}
		if err = r.client.Status().Update(ctx, latest.Workflow); err == nil {
			return answer, nil
		} else if !apierrors.IsConflict(err) {
			return trigger.Response{}, fmt.Errorf("the delivery may not have been recorded, so send it again: %w", err)
		}
	}
}

// latest replaces the input's Workflow with what the API server has, and adds the runs if they matter.
func (r *receiver) latest(ctx context.Context, in trigger.Input) (trigger.Input, error) {
	var workflow v1alpha1.Workflow
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(in.Workflow), &workflow); err != nil {
		return in, fmt.Errorf("the Workflow could not be read: %w", err)
	}
	if workflow.UID != in.Workflow.UID || workflow.DeletionTimestamp != nil {
		return in, errors.New("the Workflow has just been deleted")
	}
	if in.Workflow = &workflow; in.Trigger.Concurrency != v1alpha1.ConcurrencyForbid {
		return in, nil
	}
	var runs v1alpha1.WorkflowRunList
	if err := r.live.List(ctx, &runs, client.InNamespace(workflow.Namespace), client.MatchingLabels(trigger.RunLabels(&workflow, in.Trigger.Name))); err != nil {
		return in, fmt.Errorf("the trigger's runs could not be read: %w", err)
	}
	for i := range runs.Items {
		if metav1.IsControlledBy(&runs.Items[i], &workflow) {
			in.Runs = append(in.Runs, &runs.Items[i])
		}
	}
	return in, nil
}

// withdraw deletes the run of a delivery that another replica's has got ahead of.
func (r *receiver) withdraw(ctx context.Context, run *v1alpha1.WorkflowRun) {
	if err := r.client.Delete(ctx, run); client.IgnoreNotFound(err) != nil {
		log.FromContext(ctx).Error(err, "Could not delete a run that was not accepted; it will be deleted later", "namespace", run.Namespace, "run", run.Name)
	}
}
