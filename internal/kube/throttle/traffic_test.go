package throttle

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// stalled is an API server that answers nothing until the test's end.
type stalled struct {
	*Scheduler
	arrived atomic.Int32
}

func (s *stalled) RoundTrip(request *http.Request) (*http.Response, error) {
	s.arrived.Add(1)
	<-request.Context().Done()
	return nil, request.Context().Err()
}

// send returns how many of so many requests get through.
func (s *stalled) send(ctx context.Context, count int, method, path string) int {
	before := s.arrived.Load()
	for range count {
		go s.WrapTransport(s).RoundTrip(httptest.NewRequestWithContext(ctx, method, path, nil)) //nolint:errcheck // there is no answer
	}
	synctest.Wait()
	return int(s.arrived.Load() - before)
}

func TestWhoWaitsForALane(t *testing.T) {
	const many, pods = 50, "/api/v1/pods"
	for name, c := range map[string]struct{ steps, chores, want int }{
		"alone":                {0, many, width},
		"beside a step":        {1, many, widthBesideSteps},
		"beside a whole burst": {many, many, width},
	} {
		synctest.Test(t, func(t *testing.T) {
			api, ctx := &stalled{Scheduler: NewScheduler()}, t.Context()
			api.send(ctx, c.steps, http.MethodPost, pods)
			if got := api.send(WithCleanupPriority(ctx), c.chores, http.MethodDelete, pods); got != c.want {
				t.Errorf("%s: %d chores are in flight, want %d", name, got, c.want)
			}
			if api.send(WithBulkPriority(ctx), 1, http.MethodPost, pods) != 0 {
				t.Errorf("%s: a loop has gone past the full lanes", name)
			}
			if api.send(ctx, many, http.MethodPost, pods)+api.send(WithBulkPriority(ctx), 1, http.MethodGet, pods)+
				api.send(WithCleanupPriority(ctx), 1, http.MethodPut, "/apis/coordination.k8s.io/v1/leases/a") != many+2 {
				t.Errorf("%s: a step, a read or the lease has been held back", name)
			}
			before := api.arrived.Load()
			time.Sleep(maxStay)
			if synctest.Wait(); api.arrived.Load() == before {
				t.Errorf("%s: requests that hang keep their lanes", name)
			}
		})
	}
}

func TestAChoreWaitsForALullButNotForLong(t *testing.T) {
	for _, c := range []struct {
		work, want time.Duration
		later      int
	}{{time.Second, time.Second + lull, 0}, {time.Hour, grace, 0}, {time.Hour, 0, maxHeld}} {
		work, want := c.work, c.want
		synctest.Test(t, func(t *testing.T) {
			api := &stalled{Scheduler: NewScheduler()}
			backlog, queue := api.NewBacklog(), workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
			defer queue.ShutDown()
			t.Cleanup(func() { time.Sleep(poll) }) // for the backlog to see the end
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", CreationTimestamp: metav1.Now()}}
			if err := backlog.Start(t.Context(), queue); err != nil || backlog.Postpones(pod) {
				t.Fatalf("an idle manager postpones a chore, or: %v", err)
			}
			working, stop := context.WithTimeout(t.Context(), work)
			defer stop()
			api.send(working, 1, http.MethodPost, "/api/v1/pods")
			deleted := pod.DeepCopy()
			if deleted.DeletionTimestamp = &pod.CreationTimestamp; !backlog.Postpones(pod) || backlog.Postpones(deleted) {
				t.Fatal("a busy manager is to postpone a chore, unless the object is being deleted")
			}
			for i := range c.later {
				backlog.Postpones(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i), CreationTimestamp: pod.CreationTimestamp}})
			}
			queue.Get()
			if waited := time.Since(pod.CreationTimestamp.Time); waited < want || waited > want+poll || backlog.Postpones(pod) {
				t.Errorf("beside %s of work, it came back after %s, want %s and for good", work, waited, want)
			}
		})
	}
}
