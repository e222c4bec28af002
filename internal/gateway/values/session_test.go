package values

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/spec/expr"
)

// fixture is an AsyncStore without a gateway. Each of its requests gets the response in next.
type fixture struct {
	Gomega
	store *AsyncStore
	queue workqueue.TypedRateLimitingInterface[reconcile.Request]
	next  response
	calls int
}

// withFixture runs a test in which time passes only when all goroutines are asleep.
func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		endpoint := gatewayclient.Endpoint{
			Address:  "https://gateway.invalid",
			CABundle: func() ([]byte, error) { return nil, nil },
		}
		s := &fixture{
			Gomega: NewWithT(t),
			queue: workqueue.NewTypedRateLimitingQueue(
				workqueue.DefaultTypedControllerRateLimiter[reconcile.Request](),
			),
			store: NewAsyncStore(endpoint),
		}
		defer s.queue.ShutDown()
		s.Expect(s.store.Start(t.Context(), s.queue)).To(Succeed())
		test(s)
		time.Sleep(minRetryDelay) // This lets the last call end.
	})
}

func (s *fixture) newSession(waiter string) *Session {
	stage := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: waiter}}
	return s.store.NewSession(stage, v1alpha1.StorageScope{})
}

// call stands in for a request to the gateway. Calls can run at the same time.
func (s *fixture) call(context.Context, *gatewayclient.Client) response {
	s.store.mutex.Lock()
	defer s.store.mutex.Unlock()
	s.calls++
	return s.next
}

func (s *fixture) callCount() int {
	s.store.mutex.Lock()
	defer s.store.mutex.Unlock()
	return s.calls
}

func (s *fixture) usedBytes() int64 {
	s.store.mutex.Lock()
	defer s.store.mutex.Unlock()
	return s.store.usedBytes
}

// waitOf returns the state of a Session that is pending, or nil.
func waitOf(session *Session) *v1alpha1.State {
	if pending, ok := errors.AsType[*PendingError](session.Err()); ok {
		return &pending.State
	}
	return nil
}

// fetch makes one request in a new Session. If that is pending, it waits until the object has been requeued.
func (s *fixture) fetch(outageTimeout time.Duration, failOnOutage bool) (response, *v1alpha1.State) {
	session := s.newSession("s")
	session.FailOnOutage = failOnOutage
	got := session.fetch("it", outageTimeout, s.call)
	if session.Err() != nil {
		woken, _ := s.queue.Get()
		s.Expect(woken.Name).To(Equal("s"))
		s.queue.Done(woken)
	}
	return got, waitOf(session)
}

func TestAnAnswerIsFetchedOnceAndForgottenWhenUnused(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.next = response{blob: protocol.Blob{Key: "k"}}
		got, wait := s.fetch(forever, false)
		s.Expect(got.err).To(MatchError(ErrPending))
		s.Expect(wait).To(Equal(&v1alpha1.State{}), "a short wait is not worth a word")
		for range 5 {
			time.Sleep(idleTimeout / 2)
			got, _ = s.fetch(forever, false)
			s.Expect(got).To(Equal(s.next))
		}
		s.Expect(s.callCount()).To(Equal(1))

		time.Sleep(2 * idleTimeout)
		synctest.Wait()
		s.Expect(s.store.usage).To(BeEmpty())
	})
}

func TestAnOutageIsWaitedOutOnlyByThoseWhoCan(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.next = response{err: &gatewayclient.UnavailableError{Cause: errors.New("refused")}}
		var wait *v1alpha1.State
		for range 30 {
			_, wait = s.fetch(forever, false)
		}
		s.Expect(wait).To(And(HaveField("Reason", v1alpha1.ReasonGateway), HaveField("Message", HaveSuffix("refused"))))

		optional, _ := s.fetch(cacheOutageTimeout, false)
		cancelled, _ := s.fetch(forever, true)
		s.Expect([]error{optional.err, cancelled.err}).To(HaveEach(Satisfy(gatewayclient.IsUnavailable)))
	})
}

// load asks for some large values in a new Session, and reports whether it got them all.
func (s *fixture) load(waiter string, keys ...string) (*Session, bool) {
	session := s.newSession(waiter)
	for _, key := range keys {
		if session.fetchLarge(key, expr.MaxValueSize, s.call).err != nil {
			synctest.Wait()
			return session, false
		}
	}
	return session, true
}

func TestABurstOfLargeValuesTakesTurns(t *testing.T) {
	withFixture(t, func(s *fixture) {
		const decisions = 40
		for i := range decisions {
			s.queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "ns", Name: strconv.Itoa(i)}})
		}
		reasons := sets.New[string]()
		for made := 0; made < decisions; {
			woken, _ := s.queue.Get()
			session, complete := s.load(woken.Name, woken.Name+"a", woken.Name+"b")
			s.queue.Done(woken)
			if complete {
				made++
			} else {
				reasons.Insert(waitOf(session).Reason)
			}
			s.Expect(s.usedBytes()).To(BeNumerically("<=", 2*(hardLimitBytes+expr.MaxValueSize)))
		}
		s.Expect(s.callCount()).To(Equal(2*decisions), "each value is loaded once")
		s.Expect(reasons).To(HaveKey(v1alpha1.ReasonManagerMemory))
	})
}

func TestValuesOverTheSoftLimitAreForgottenSoonOnceRead(t *testing.T) {
	withFixture(t, func(s *fixture) {
		s.store.mutex.Lock()
		s.store.usedBytes = softLimitBytes
		s.store.mutex.Unlock()
		for _, calls := range []int{1, 1, 2} {
			s.load("s", "it")
			s.Expect(s.callCount()).To(Equal(calls))
			time.Sleep(2 * shortIdleTimeout)
		}
	})
}
