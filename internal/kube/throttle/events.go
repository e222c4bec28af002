package throttle

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/recorder"
)

// client-go sends each Kubernetes event from a goroutine of its own, and has no limit on those. A waiting event blocks
// no reconciler, but takes about 20 KiB.
const (
	// maxEventDelay is the longest that a burst delays an event.
	maxEventDelay = 20 * time.Second
	// While this many events are waiting, further events of the type are dropped.
	maxWaitingNormalEvents  = 1000
	maxWaitingWarningEvents = 2000
)

// LimitEvents returns a recorder that drops events while too many are waiting to be sent.
func (s *Scheduler) LimitEvents(next recorder.EventRecorder) recorder.EventRecorder {
	return limitedRecorder{EventRecorder: next, scheduler: s}
}

type limitedRecorder struct {
	recorder.EventRecorder
	scheduler *Scheduler
}

func (r limitedRecorder) Eventf(
	regarding, related runtime.Object, eventType, reason, action, note string, args ...any,
) {
	limit := int32(maxWaitingNormalEvents)
	if eventType == corev1.EventTypeWarning {
		limit = maxWaitingWarningEvents
	}
	if r.scheduler.waitingEvents.Load() < limit {
		r.EventRecorder.Eventf(regarding, related, eventType, reason, action, note, args...)
	}
}

// acquireEventSlot waits until an event may be sent: for the end of a burst of Normal writes, and then for a write
// slot. Only one event at a time queues for a slot, so that thousands of them cannot crowd out the clean-up.
func (s *Scheduler) acquireEventSlot(ctx context.Context, method string) (release func(), err error) {
	s.waitingEvents.Add(1)
	defer s.waitingEvents.Add(-1)
	// client-go patches the count of a repeated event while it holds a lock that all new events need. They would pile
	// up behind that lock, where they cannot be counted.
	if method == http.MethodPatch {
		return s.acquireWriteSlot(ctx, Cleanup)
	}
	deadline := time.Now().Add(maxEventDelay)
	if err := s.eventWaiter.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.eventWaiter.Release(1)
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		return !s.lastBurst.isRecent() || !time.Now().Before(deadline), nil
	})
	if err != nil {
		return nil, err
	}
	return s.acquireWriteSlot(ctx, Cleanup)
}
