package expectations

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/scope"
)

// laggingClient writes to the API server, and reads from a cache that the test updates by hand.
type laggingClient struct {
	client.Client
	cache client.Reader
}

func (c laggingClient) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	return c.cache.Get(ctx, key, into)
}

func TestTheVersionThatAWriteReplacedIsNotCurrent(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	original := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "s", UID: "s"}}
	api, cache := kubetest.NewClient(original.DeepCopy()), kubetest.NewClient(original.DeepCopy())
	tracker := New(laggingClient{Client: api, cache: cache}, api).WithClock(kubetest.NewClock())
	key := client.ObjectKeyFromObject(original)

	var stage v1alpha1.Stage
	g.Expect(tracker.GetCurrent(ctx, key, &stage)).To(BeTrue())
	g.Expect(tracker.IsLatest(ctx, &stage)).To(BeTrue())
	stage.Status.Phase = v1alpha1.PhaseRunning
	g.Expect(tracker.WriteStatus(ctx, &stage)).To(BeTrue())
	g.Expect(tracker.LastWriteTime(&stage)).To(Equal(kubetest.Now))

	var stale v1alpha1.Stage
	g.Expect(tracker.GetCurrent(ctx, key, &stale)).To(BeFalse())
	g.Expect(tracker.IsLatest(ctx, &stale)).To(BeFalse())
	g.Expect(tracker.WriteStatus(ctx, &stale)).To(BeFalse())

	g.Expect(cache.Update(ctx, &stale)).To(Succeed())
	g.Expect(tracker.GetCurrent(ctx, key, &stage)).To(BeTrue())
}

func TestWaitForCacheReturnsOnceTheCacheHasTheStepPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, start := NewWithT(t), time.Now()
		step := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: "step", ResourceVersion: "1",
			Labels: map[string]string{v1alpha1.LabelComponent: v1alpha1.ComponentStep},
		}}
		unrelated := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "unrelated"}}
		api, cache := kubetest.NewClient(step.DeepCopy(), unrelated), kubetest.NewClient()
		time.AfterFunc(time.Minute, func() {
			step.ResourceVersion = ""
			g.Expect(cache.Create(t.Context(), step)).To(Succeed())
		})

		tracker := New(laggingClient{Client: api, cache: cache}, api)
		g.Expect(tracker.WaitForCache(t.Context(), scope.Scope{})).To(Succeed())
		g.Expect(time.Since(start)).To(BeNumerically("~", time.Minute, cachePollInterval))
	})
}
