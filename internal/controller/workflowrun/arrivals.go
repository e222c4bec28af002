package workflowrun

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/kube/throttle"
)

// Runs can be submitted faster than the cluster can finish them and clean up after them. This file makes the new runs
// wait in that case, and not the work that has begun.

const (
	// promptStartRate is how many runs a second begin ahead of loops and clean-up, and promptStartBurst is how many do
	// so at once.
	promptStartRate  = 5
	promptStartBurst = 20
	// newRunPriority is a new run's priority in the work queue. It is below that of a change to a run that has begun,
	// and above that of the runs which a new leader finds, since most of those have finished.
	newRunPriority = handler.LowPriority / 2
)

// enqueueRun is the event handler for runs. It puts a new outermost run behind the runs that have begun.
type enqueueRun struct {
	handler.EnqueueRequestForObject
}

func (h *enqueueRun) Create(
	ctx context.Context, created event.CreateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request],
) {
	if created.IsInInitialList || !backup.IsOutermost(created.Object.(*v1alpha1.WorkflowRun)) {
		h.EnqueueRequestForObject.Create(ctx, created, queue)
		return
	}
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(created.Object)}
	options := priorityqueue.AddOpts{Priority: new(newRunPriority)}
	queue.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(options, request)
}

// withStartPriority returns the context for the write with which a run begins. In a burst of runs, that write takes
// turns with the clean-up. So runs begin more slowly when the clean-up of earlier ones falls behind.
func (r *Reconciler) withStartPriority(ctx context.Context) context.Context {
	if r.promptStarts.Allow() {
		return ctx
	}
	return throttle.WithBulkPriority(ctx)
}
