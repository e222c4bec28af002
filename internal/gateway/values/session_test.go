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

// scene is a Keeper whose requests get the answer in next, with no gateway.
type scene struct {
	Gomega
	keeper *AsyncStore
	queue  workqueue.TypedRateLimitingInterface[reconcile.Request]
	next   answer
	tries  int
}

func play(t *testing.T, story func(*scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{
			Gomega: NewWithT(t), queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]()),
			keeper: NewAsyncStore(gatewayclient.Endpoint{Address: "https://gateway.invalid", CABundle: func() ([]byte, error) { return nil, nil }}),
		}
		defer s.queue.ShutDown()
		s.Expect(s.keeper.Start(t.Context(), s.queue)).To(Succeed())
		story(s)
		time.Sleep(retryPause) // for the last try to end
	})
}

// ask makes one decision, and then waits to be woken if that has to be made again.
func (s *scene) ask(patience time.Duration, impatient bool) (answer, *v1alpha1.State) {
	view := s.keeper.NewSession(&v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "s"}}, v1alpha1.StorageScope{})
	view.FailOnOutage = impatient
	got := view.get("it", patience, func(context.Context, *gatewayclient.Client) answer { s.tries++; return s.next })
	if view.Waiting() != nil {
		woken, _ := s.queue.Get()
		s.Expect(woken.Name).To(Equal("s"))
		s.queue.Done(woken)
	}
	return got, view.Waiting()
}

func TestAnAnswerIsFetchedOnceAndForgottenWhenUnused(t *testing.T) {
	play(t, func(s *scene) {
		s.next = answer{blob: protocol.Blob{Key: "k"}}
		got, wait := s.ask(forever, false)
		s.Expect(got.err).To(MatchError(ErrPending))
		s.Expect(wait).To(Equal(&v1alpha1.State{}), "a short wait is not worth a word")
		for range 5 {
			time.Sleep(keepIdle / 2)
			got, _ = s.ask(forever, false)
			s.Expect(got).To(Equal(s.next))
		}
		s.Expect(s.tries).To(Equal(1))

		time.Sleep(2 * keepIdle)
		synctest.Wait()
		s.Expect(s.keeper.requests).To(BeEmpty())
	})
}

func TestAnOutageIsWaitedOutOnlyByThoseWhoCan(t *testing.T) {
	play(t, func(s *scene) {
		s.next = answer{err: &gatewayclient.UnavailableError{Cause: errors.New("refused")}}
		var wait *v1alpha1.State
		for range 30 {
			_, wait = s.ask(forever, false)
		}
		s.Expect(wait).To(And(HaveField("Reason", v1alpha1.ReasonGateway), HaveField("Message", HaveSuffix("refused"))))

		optional, _ := s.ask(cachePatience, false)
		cancelled, _ := s.ask(forever, true)
		s.Expect([]error{optional.err, cancelled.err}).To(HaveEach(Satisfy(gatewayclient.IsUnavailable)))
	})
}

// load makes one decision that needs large values, and reports whether it got them all.
func (s *scene) load(waiter string, keys ...string) (*Session, bool) {
	view := s.keeper.NewSession(&v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: waiter}}, v1alpha1.StorageScope{})
	try := func(context.Context, *gatewayclient.Client) answer { s.tries++; return answer{} }
	for _, key := range keys {
		if view.getLarge(key, expr.MaxValueSize, try).err != nil {
			synctest.Wait()
			return view, false
		}
	}
	return view, true
}

func TestABurstOfLargeValuesTakesTurns(t *testing.T) {
	play(t, func(s *scene) {
		const decisions = 40
		for i := range decisions {
			s.queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "ns", Name: strconv.Itoa(i)}})
		}
		reasons := sets.New[string]()
		for made := 0; made < decisions; {
			woken, _ := s.queue.Get()
			view, complete := s.load(woken.Name, woken.Name+"a", woken.Name+"b")
			s.queue.Done(woken)
			if complete {
				made++
			} else {
				reasons.Insert(view.Waiting().Reason)
			}
			s.Expect(s.keeper.held).To(BeNumerically("<=", 2*(full+expr.MaxValueSize)))
		}
		s.Expect(s.tries).To(Equal(2*decisions), "each value is loaded once")
		s.Expect(reasons).To(HaveKey(v1alpha1.ReasonManagerMemory))
	})
}

func TestValuesThatCrowdMemoryAreForgottenSoonOnceRead(t *testing.T) {
	play(t, func(s *scene) {
		s.keeper.held = roomy
		for _, tries := range []int{1, 1, 2} {
			s.load("s", "it")
			s.Expect(s.tries).To(Equal(tries))
			time.Sleep(2 * keepCrowded)
		}
	})
}
