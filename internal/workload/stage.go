package workload

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/expectations"
)

const (
	// CreateRetryDelay is the wait before a Stage that could not be made is tried again.
	CreateRetryDelay = 2 * time.Second
	// parallelWrites bounds the requests that one reconcile has in flight.
	parallelWrites = 16
)

// ForEachInParallel does something for several things at once, and returns the first error.
func ForEachInParallel[T any](things []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, thing := range things {
		group.Go(func() error { return do(thing) })
	}
	return group.Wait()
}

// CreateStage creates a Stage of a run or a loop, unless an earlier try did. If that does not work, it
// returns the state of the work: Error if trying again is pointless, and otherwise Pending.
func (c Clients) CreateStage(ctx context.Context, stages *expectations.Tracker, stage *v1alpha1.Stage) *v1alpha1.State {
	owner := metav1.GetControllerOf(stage)
	v1alpha1.MarkChildAsStarted(stage)
	err := stages.Create(ctx, stage)
	if apierrors.IsAlreadyExists(err) {
		var existing v1alpha1.Stage
		err = c.APIReader.Get(ctx, client.ObjectKeyFromObject(stage), &existing)
		if err == nil && !metav1.IsControlledBy(&existing, &metav1.ObjectMeta{UID: owner.UID}) {
			return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonRefused, Message: fmt.Sprintf(
				"the name %s is taken by a Stage of another owner", stage.Name)}
		}
	}
	if err == nil {
		return nil
	}
	wait, final := ClassifyCreateError(err)
	state := &v1alpha1.State{Phase: v1alpha1.PhasePending, Reason: wait.Reason, Message: wait.Message}
	if final {
		state.Phase = v1alpha1.PhaseError
	}
	return state
}

// TerminateStage terminates a Stage, unless it is over.
func TerminateStage(ctx context.Context, writer client.Writer, stage *v1alpha1.Stage) error {
	if stage.Status.Phase.Ended() || stage.DeletionTimestamp != nil {
		return nil
	}
	return PropagateRunControls(ctx, writer, stage, stage.Spec.RunControls, v1alpha1.RunControls{Cancel: v1alpha1.CancelTerminate})
}
