package agent

import (
	"context"
	"testing"
	"testing/synctest"

	. "github.com/onsi/gomega"
)

func acquireAll(limiter *requestLimiter, run string, wake func()) (taken int) {
	for limiter.tryAcquire(run, waiter{name: "set", wake: wake}) {
		taken++
	}
	return taken
}

func TestEachRunLeavesRoomForTheNext(t *testing.T) {
	g, limiter := NewWithT(t), newRequestLimiter()
	var woken []string
	for _, share := range []struct {
		run     string
		permits int
	}{{"a", 256}, {"b", 128}, {"c", 64}} {
		g.Expect(acquireAll(limiter, share.run, func() { woken = append(woken, share.run) })).To(Equal(share.permits))
	}
	limiter.release("a")
	g.Expect(woken).To(Equal([]string{"c"}), "what the largest gives back goes to the smallest")
}

func TestAPermitGoesToTheNextWaiterIfTheFirstHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, limiter := NewWithT(t), newRequestLimiter()
		for range 256 {
			limiter.tryAcquire("a", waiter{})
		}
		leaving, leave := context.WithCancel(t.Context())
		first, second := make(chan error, 1), make(chan error, 1)
		go func() { first <- limiter.acquire(leaving, "a", "first") }()
		synctest.Wait()
		go func() { second <- limiter.acquire(t.Context(), "a", "second") }()
		synctest.Wait()
		leave()
		g.Expect(<-first).To(MatchError(context.Canceled))
		limiter.release("a")
		g.Expect(<-second).To(Succeed())
		g.Expect(limiter.waiters).To(BeEmpty())
	})
}
