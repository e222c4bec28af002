// Package throttle is the manager's scheduler. It chooses which work goes first when the API server or the reconcile
// workers are the bottleneck. Package manager creates the one Scheduler, and the reconcilers share it.
//
// All work has one of three priorities: Normal, Bulk or Cleanup. The Scheduler applies them at two points:
//
//   - Before a reconcile starts, the reconciler asks its Gate (gate.go). A reconcile that is not admitted goes back
//     into the controller's work queue, so it does not occupy a worker while it waits.
//   - Before a write is sent to the API server, it passes through WrapTransport (writes.go).
//     Kubernetes events go last, and are dropped if too many are waiting (events.go).
//
// For example, while the manager is creating the pods of a large loop, a small run's writes are sent at once, the
// loop's writes share a few slots, and removing finalizers from finished pods waits for up to a minute.
package throttle

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// Priority is how urgent a reconcile or a write is.
type Priority int

const (
	// Normal is the default priority. It is for work that a run, a single stage or a small loop is waiting for.
	Normal Priority = iota
	// Bulk is for the work of a loop with many items, and for beginning runs that are submitted in a burst.
	Bulk
	// Cleanup is for work that nothing waits for, such as removing finalizers and deleting finished pods.
	Cleanup
)

const (
	// quietPeriod is how long after a write the manager still counts as busy with writes of that priority.
	quietPeriod = 100 * time.Millisecond
	// pollInterval is how often work that waits for a quiet period checks whether one has come.
	pollInterval = 20 * time.Millisecond
)

type priorityKey struct{}

// WithBulkPriority returns a context whose writes have the priority Bulk.
func WithBulkPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, Bulk)
}

// WithCleanupPriority returns a context whose writes have the priority Cleanup.
func WithCleanupPriority(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, Cleanup)
}

func priorityFrom(ctx context.Context) Priority {
	priority, _ := ctx.Value(priorityKey{}).(Priority)
	return priority
}

// Scheduler orders the work of one manager by Priority. It is safe for concurrent use.
// It measures real latencies, so it uses the real clock even where the reconcilers have a fake one.
type Scheduler struct {
	// writeSlots limits the Bulk and Cleanup writes that are in flight.
	writeSlots *semaphore.Weighted
	// bulkWaiters limits how many Bulk writes queue for writeSlots. Without it, loops would outnumber the clean-up
	// that they cause, and finished pods would pile up.
	bulkWaiters *semaphore.Weighted
	// eventWaiter is held by the Kubernetes event that is sent next, and waitingEvents counts all that wait.
	eventWaiter   *semaphore.Weighted
	waitingEvents atomic.Int32

	// writes has the recent activity of each Priority.
	writes [Cleanup + 1]activity
	// lastBurst is when more than burstSize Normal writes were last in flight at once.
	lastBurst timestamp
}

// NewScheduler returns a Scheduler. It sees only the writes of clients that use WrapTransport.
func NewScheduler() *Scheduler {
	return &Scheduler{
		writeSlots:  semaphore.NewWeighted(maxWrites),
		bulkWaiters: semaphore.NewWeighted(maxWrites / 2),
		eventWaiter: semaphore.NewWeighted(1),
	}
}

// isBusy reports whether the manager is starting work or recording its results.
func (s *Scheduler) isBusy() bool {
	return s.writes[Normal].isRecent() || s.writes[Bulk].isRecent()
}

// activity tracks the writes of one Priority.
type activity struct {
	inFlight  atomic.Int32
	lastEnded timestamp
}

func (a *activity) isRecent() bool {
	return a.inFlight.Load() > 0 || a.lastEnded.isRecent()
}

// timestamp is a time that several goroutines can set and read.
type timestamp struct {
	value atomic.Pointer[time.Time]
}

func (t *timestamp) setToNow() {
	t.value.Store(new(time.Now()))
}

func (t *timestamp) isRecent() bool {
	value := t.value.Load()
	return value != nil && time.Since(*value) < quietPeriod
}
