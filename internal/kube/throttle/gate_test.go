package throttle

import (
	"context"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
)

// startGate returns a Gate that is attached to an empty work queue.
func startGate(t *testing.T, scheduler *Scheduler) *Gate {
	t.Helper()
	gate, queue := scheduler.NewGate(), priorityqueue.New[reconcile.Request]("")
	t.Cleanup(queue.ShutDown)
	if err := gate.Start(t.Context(), queue); err != nil {
		t.Fatal(err)
	}
	return gate
}

// waitForRequeue returns how long it takes until the next request is in the controller's queue.
func waitForRequeue(gate *Gate) time.Duration {
	start := time.Now()
	request, _ := gate.queue.Get()
	gate.queue.Done(request)
	return time.Since(start)
}

func newStage(namespace, run string) *v1alpha1.Stage {
	return &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: run + "-stage", UID: types.UID(run),
		Labels: map[string]string{v1alpha1.LabelRun: run},
	}}
}

func TestOnlyTheRunWithASlowReconcileWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, gate := NewWithT(t), startGate(t, NewScheduler())
		expectAdmitted := func(namespace, run string) {
			turn, _ := gate.Admit(t.Context(), newStage(namespace, run), Normal)
			g.Expect(turn).NotTo(BeNil())
			turn.Done()
		}
		slow, _ := gate.Admit(t.Context(), newStage("a", "r"), Normal)
		expectAdmitted("a", "r")
		time.Sleep(slowReconcile)
		expectAdmitted("a", "r")

		time.Sleep(slowReconcile)
		refused, _ := gate.Admit(t.Context(), newStage("a", "r"), Normal)
		g.Expect(refused).To(BeNil())
		g.Expect(waitForRequeue(gate)).To(Equal(slowReconcile))
		expectAdmitted("a", "other")
		expectAdmitted("b", "r")

		slow.Done()
		expectAdmitted("a", "r")
		g.Expect(gate.turnsByRun).To(BeEmpty())
	})
}

func TestLoopsLeaveWorkersForNormalReconciles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, gate := NewWithT(t), startGate(t, NewScheduler())
		var last *Turn
		for i := range maxBulkWorkers {
			last, _ = gate.Admit(t.Context(), newStage("a", strconv.Itoa(i)), Bulk)
			g.Expect(last).NotTo(BeNil())
		}
		_, admitted := gate.Admit(t.Context(), newStage("a", "loop"), Bulk)
		g.Expect(admitted).To(BeFalse())
		g.Expect(waitForRequeue(gate)).To(Equal(bulkRetryDelay))

		_, admitted = gate.Admit(t.Context(), newStage("a", "step"), Normal)
		g.Expect(admitted).To(BeTrue())

		last.Done()
		_, admitted = gate.Admit(t.Context(), newStage("a", "loop"), Bulk)
		g.Expect(admitted).To(BeTrue())
	})
}

func TestALoopCoolsDownByTheItemsThatItObserved(t *testing.T) {
	for observed, want := range map[int]time.Duration{MaxSmallLoop: 0, 200: 200 * cooldownPerItem} {
		synctest.Test(t, func(t *testing.T) {
			g, gate, loop := NewWithT(t), startGate(t, NewScheduler()), newStage("a", "loop")
			turn, _ := gate.Admit(t.Context(), loop, Bulk)
			turn.ObservedItems = observed
			turn.Done()

			_, admitted := gate.Admit(t.Context(), loop, Bulk)
			g.Expect(admitted).To(Equal(want == 0))
			if !admitted {
				g.Expect(waitForRequeue(gate)).To(Equal(want))
				_, admitted = gate.Admit(t.Context(), loop, Bulk)
				g.Expect(admitted).To(BeTrue())
			}
		})
	}
}

func TestCleanupWaitsForAQuietPeriodButNotForLong(t *testing.T) {
	for _, c := range []struct {
		work, want time.Duration
		laterPods  int
	}{
		{time.Second, time.Second + quietPeriod, 0},
		{time.Hour, maxCleanupAge, 0},
		{time.Hour, 0, maxPostponed},
	} {
		synctest.Test(t, func(t *testing.T) {
			api, ctx := &stalledServer{Scheduler: NewScheduler()}, t.Context()
			gate := startGate(t, api.Scheduler)
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", CreationTimestamp: metav1.Now()}}
			if !gate.AdmitCleanup(ctx, pod) {
				t.Fatal("an idle manager postpones clean-up")
			}
			working, stop := context.WithTimeout(ctx, c.work)
			defer stop()
			api.send(working, 1, http.MethodPost, podsPath)
			deleted := pod.DeepCopy()
			deleted.DeletionTimestamp = &pod.CreationTimestamp
			if gate.AdmitCleanup(ctx, pod) || !gate.AdmitCleanup(ctx, deleted) {
				t.Fatal("a busy manager is to postpone clean-up, unless the object is being deleted")
			}
			for i := range c.laterPods {
				later := pod.DeepCopy()
				later.Name = strconv.Itoa(i)
				gate.AdmitCleanup(ctx, later)
			}
			waited := waitForRequeue(gate)
			if waited < c.want || waited > c.want+pollInterval || !gate.AdmitCleanup(ctx, pod) {
				t.Errorf("beside %s of work, it came back after %s, want %s and for good", c.work, waited, c.want)
			}
		})
	}
}
