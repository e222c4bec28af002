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
	// CreateRetryDelay is how long to wait before trying again to create a Stage.
	CreateRetryDelay = 2 * time.Second
	// maxParallelRequests limits the requests that one reconcile has in flight.
	maxParallelRequests = 16
)

// ForEachInParallel calls a function for all the items, several at a time. It returns the first error, once every
// call has ended.
func ForEachInParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(maxParallelRequests)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}

// CreateStage creates a Stage of a run, or a shard of a loop, unless an earlier reconcile did. It returns nil if the
// Stage exists afterwards. Otherwise it returns the state to show for it: Error if trying again is pointless, and
// Pending if not.
func (c Clients) CreateStage(
	ctx context.Context, tracker *expectations.Tracker, stage *v1alpha1.Stage,
) *v1alpha1.State {
	owner := metav1.GetControllerOf(stage)
	v1alpha1.MarkChildAsStarted(stage)
	err := tracker.Create(ctx, stage)
	if apierrors.IsAlreadyExists(err) {
		var existing v1alpha1.Stage
		err = c.APIReader.Get(ctx, client.ObjectKeyFromObject(stage), &existing)
		if err == nil && !metav1.IsControlledBy(&existing, &metav1.ObjectMeta{UID: owner.UID}) {
			return &v1alpha1.State{
				Phase:   v1alpha1.PhaseError,
				Reason:  v1alpha1.ReasonRefused,
				Message: fmt.Sprintf("the name %s is taken by a Stage of another owner", stage.Name),
			}
		}
	}
	if err == nil {
		return nil
	}
	wait, isPermanent := ClassifyLocalCreateError(err)
	state := &v1alpha1.State{Phase: v1alpha1.PhasePending, Reason: wait.Reason, Message: wait.Message}
	if isPermanent {
		state.Phase = v1alpha1.PhaseError
	}
	return state
}

// TerminateStage cancels a Stage with the mode Terminate, unless it has ended or is being deleted.
func TerminateStage(ctx context.Context, writer client.Writer, stage *v1alpha1.Stage) error {
	if stage.Status.Phase.Ended() || stage.DeletionTimestamp != nil {
		return nil
	}
	terminate := v1alpha1.RunControls{Cancel: v1alpha1.CancelTerminate}
	return PropagateRunControls(ctx, writer, stage, stage.Spec.RunControls, terminate)
}
