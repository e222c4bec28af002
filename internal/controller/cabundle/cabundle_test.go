package cabundle

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/workload/pod"
)

func newPod(name, bundle string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ns", Name: name,
		Labels:      map[string]string{v1alpha1.LabelComponent: v1alpha1.ComponentStep},
		Annotations: map[string]string{pod.GatewayCAAnnotation: bundle},
	}}
}

func TestPodsAreUpdatedAfterAChangeAndOnceMore(t *testing.T) {
	g, ctx, clock := NewWithT(t), t.Context(), kubetest.NewClock()
	early, late, withoutGateway := newPod("early", "old"), newPod("late", "old"), newPod("plain", "")
	lists := 0
	// The fake client cannot select by phase.
	listAll := func(ctx context.Context, c client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
		lists++
		return c.List(ctx, list)
	}
	cluster := interceptor.NewClient(kubetest.NewClient(early, withoutGateway), interceptor.Funcs{List: listAll})
	bundleOf := func(object *corev1.Pod) string {
		return kubetest.Reload(t, cluster, object).Annotations[pod.GatewayCAAnnotation]
	}
	u := &updater{
		writer: cluster, apiReader: cluster, clock: clock,
		readBundle: func() ([]byte, error) { return []byte("new"), nil },
	}

	u.updateIfDue(ctx)
	g.Expect(bundleOf(early)).To(Equal("new"))
	g.Expect(bundleOf(withoutGateway)).To(BeEmpty())

	g.Expect(cluster.Create(ctx, late)).To(Succeed())
	u.updateIfDue(ctx)
	g.Expect(bundleOf(late)).To(Equal("old"))

	for range 3 {
		clock.Step(secondPassDelay)
		u.updateIfDue(ctx)
	}
	g.Expect(bundleOf(late)).To(Equal("new"))
	g.Expect(lists).To(Equal(2))
}
