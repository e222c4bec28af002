package throttle

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// maxWrites is how many Bulk and Cleanup writes may be in flight at once. Normal writes are never limited.
	maxWrites = 8
	// maxWritesBesideNormal replaces maxWrites while a few Normal writes are being made, so that those do not queue
	// behind many others in the API server. It does not apply during a burst, which would starve everything else.
	maxWritesBesideNormal = 2
	// burstSize is the number of Normal writes in flight above which they count as a burst.
	burstSize = 4
	// maxSlotTime is how long a write keeps its slot. A slower write is waiting for something other than the API
	// server, such as one namespace's admission webhook, and must not hold up the rest.
	maxSlotTime = 250 * time.Millisecond
)

// WrapTransport returns a transport that schedules each write by the Priority in its context.
// Pass it to rest.Config.Wrap.
func (s *Scheduler) WrapTransport(next http.RoundTripper) http.RoundTripper {
	return transport{scheduler: s, next: next}
}

type transport struct {
	scheduler *Scheduler
	next      http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	isLease := strings.Contains(request.URL.Path, "/apis/coordination.k8s.io/")
	if request.Method == http.MethodGet || isLease {
		return t.next.RoundTrip(request)
	}

	ctx := request.Context()
	if strings.Contains(request.URL.Path, "/apis/events.k8s.io/") {
		release, err := t.scheduler.acquireEventSlot(ctx, request.Method)
		if err != nil {
			return nil, err
		}
		return t.sendInSlot(request, release)
	}
	priority := priorityFrom(ctx)

	writes := &t.scheduler.writes[priority]
	inFlight := writes.inFlight.Add(1)
	defer writes.inFlight.Add(-1)
	defer writes.lastEnded.setToNow()

	if priority == Normal {
		if inFlight > burstSize {
			t.scheduler.lastBurst.setToNow()
		}
		return t.next.RoundTrip(request)
	}

	release, err := t.scheduler.acquireWriteSlot(ctx, priority)
	if err != nil {
		return nil, err
	}
	return t.sendInSlot(request, release)
}

// sendInSlot sends a write that holds a slot, and releases the slot.
func (t transport) sendInSlot(request *http.Request, release func()) (*http.Response, error) {
	defer release()
	timer := time.AfterFunc(maxSlotTime, release)
	defer timer.Stop()
	return t.next.RoundTrip(request)
}

// acquireWriteSlot waits until a Bulk or Cleanup write may be sent. It is safe to call release more than once.
func (s *Scheduler) acquireWriteSlot(ctx context.Context, priority Priority) (release func(), err error) {
	if priority == Bulk {
		if err := s.bulkWaiters.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer s.bulkWaiters.Release(1)
	}
	// Taking several slots for each write lowers the limit without resizing the semaphore.
	slots := int64(1)
	if s.writes[Normal].isRecent() && !s.lastBurst.isRecent() {
		slots = maxWrites / maxWritesBesideNormal
	}
	if err := s.writeSlots.Acquire(ctx, slots); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.writeSlots.Release(slots) }), nil
}
