package throttle

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// grace is the age at which an object's chore no longer gives way, and maxHeld how many do at once. So
	// chores fall only so far behind, however long the work goes on: short of the 12,500 finished pods at
	// which Kubernetes starts to delete everyone's.
	grace   = time.Minute
	maxHeld = 10_000
	// A backlog looks so often for a lull, and in one keeps so many requests before its controller.
	poll  = 20 * time.Millisecond
	ahead = 4 * width
)

// Backlog keeps the chores of one controller until the manager has time for them. It is a source of that
// controller. Nothing is lost with it, since a new leader visits every object.
type Backlog struct {
	lanes *Scheduler
	held  *workqueue.Typed[postponed]
	// crowdedOut is the latest due time, in Unix seconds, of a chore that had to make room.
	crowdedOut atomic.Int64
}

type postponed struct {
	reconcile.Request
	due time.Time
}

// NewBacklog returns an empty backlog.
func (l *Scheduler) NewBacklog() *Backlog {
	return &Backlog{lanes: l, held: workqueue.NewTyped[postponed]()}
}

// Postpones reports whether an object's chore is to wait, and if so has it reconciled again later. Someone
// may be waiting for an object that is being deleted.
func (b *Backlog) Postpones(object client.Object) bool {
	born := object.GetCreationTimestamp().Time
	due := born.Add(grace)
	if object.GetDeletionTimestamp() != nil || time.Since(born).Abs() >= grace || due.Unix() <= b.crowdedOut.Load() || !b.lanes.busy() {
		return false
	}
	b.held.Add(postponed{reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}, due})
	return true
}

// Start implements source.Source.
func (b *Backlog) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	context.AfterFunc(ctx, b.held.ShutDown)
	go func() {
		for next, ended := b.held.Get(); !ended; next, ended = b.held.Get() {
			for ctx.Err() == nil && time.Now().Before(next.due) && (b.lanes.busy() || queue.Len() >= ahead) {
				if b.held.Len() >= maxHeld {
					b.crowdedOut.Store(max(b.crowdedOut.Load(), next.due.Unix()))
					break
				}
				time.Sleep(poll)
			}
			b.held.Done(next)
			queue.Add(next.Request)
		}
	}()
	return nil
}
