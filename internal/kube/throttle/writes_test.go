package throttle

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
)

const (
	podsPath   = "/api/v1/pods"
	eventsPath = "/apis/events.k8s.io/v1/events"
)

// stalledServer is an API server that answers nothing until the request is cancelled.
type stalledServer struct {
	*Scheduler
	// arrived counts all requests, and deletes those with the method DELETE.
	arrived, deletes atomic.Int32
}

func (s *stalledServer) RoundTrip(request *http.Request) (*http.Response, error) {
	s.arrived.Add(1)
	if request.Method == http.MethodDelete {
		s.deletes.Add(1)
	}
	<-request.Context().Done()
	return nil, request.Context().Err()
}

// send starts count requests, and returns how many of them reach the server.
func (s *stalledServer) send(ctx context.Context, count int, method, path string) int {
	before := s.arrived.Load()
	for range count {
		request := httptest.NewRequestWithContext(ctx, method, path, nil)
		go s.WrapTransport(s).RoundTrip(request) //nolint:errcheck // there is no answer
	}
	synctest.Wait()
	return int(s.arrived.Load() - before)
}

func TestWhichWritesWaitForASlot(t *testing.T) {
	const many = 50
	for name, c := range map[string]struct{ steps, cleanups, want int }{
		"alone":                {0, many, maxWrites},
		"beside a step":        {1, many, maxWritesBesideNormal},
		"beside a whole burst": {many, many, maxWrites},
	} {
		synctest.Test(t, func(t *testing.T) {
			api, ctx := &stalledServer{Scheduler: NewScheduler()}, t.Context()
			api.send(ctx, c.steps, http.MethodPost, podsPath)
			if got := api.send(WithCleanupPriority(ctx), c.cleanups, http.MethodDelete, podsPath); got != c.want {
				t.Errorf("%s: %d clean-up writes are in flight, want %d", name, got, c.want)
			}
			if api.send(WithBulkPriority(ctx), 1, http.MethodPost, podsPath) != 0 {
				t.Errorf("%s: a loop's write was sent although no slot is free", name)
			}
			steps := api.send(ctx, many, http.MethodPost, podsPath)
			reads := api.send(WithBulkPriority(ctx), 1, http.MethodGet, podsPath)
			leases := api.send(WithCleanupPriority(ctx), 1, http.MethodPut, "/apis/coordination.k8s.io/v1/leases/a")
			if steps+reads+leases != many+2 {
				t.Errorf("%s: a step, a read or the lease has been held back", name)
			}
			before := api.arrived.Load()
			time.Sleep(maxSlotTime)
			synctest.Wait()
			if api.arrived.Load() == before {
				t.Errorf("%s: requests that hang keep their slots", name)
			}
		})
	}
}

func TestEventsDoNotCrowdOutTheCleanup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &stalledServer{Scheduler: NewScheduler()}
		api.send(t.Context(), 100*maxWrites, http.MethodPost, eventsPath)
		api.send(WithCleanupPriority(t.Context()), maxWrites, http.MethodDelete, podsPath)
		time.Sleep(2 * maxSlotTime)
		synctest.Wait()
		if waiting := api.writes[Cleanup].inFlight.Load() - api.deletes.Load(); waiting != 0 {
			t.Errorf("%d clean-up writes are still waiting behind the events", waiting)
		}
	})
}

func TestEventsAreDroppedWhileTooManyWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, sink := &stalledServer{Scheduler: NewScheduler()}, events.NewFakeRecorder(10)
		recordBoth := func() (kept int) {
			before := len(sink.Events)
			for _, eventType := range []string{corev1.EventTypeNormal, corev1.EventTypeWarning} {
				api.LimitEvents(sink).Eventf(&corev1.Pod{}, nil, eventType, "Reason", "Action", "note")
			}
			return len(sink.Events) - before
		}
		api.send(t.Context(), burstSize+1, http.MethodPost, podsPath)
		for want := 2; want >= 0; want-- {
			if kept := recordBoth(); kept != want {
				t.Errorf("%d events were kept while %d wait, want %d", kept, api.waitingEvents.Load(), want)
			}
			api.send(t.Context(), maxWaitingNormalEvents, http.MethodPost, eventsPath)
		}
	})
}

func TestEventsWaitForTheEndOfABurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &stalledServer{Scheduler: NewScheduler()}
		steps := api.send(t.Context(), burstSize+1, http.MethodPost, podsPath)
		if sent := api.send(t.Context(), 2, http.MethodPost, eventsPath); sent != 0 {
			t.Fatalf("%d events were sent during a burst", sent)
		}
		time.Sleep(quietPeriod + pollInterval)
		synctest.Wait()
		if sent := int(api.arrived.Load()) - steps; sent != 2 {
			t.Errorf("%d events were sent after the burst, want 2", sent)
		}
	})
}
