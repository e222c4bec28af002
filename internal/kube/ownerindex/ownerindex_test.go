package ownerindex

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func newPod(t *testing.T, name, owner string) *corev1.Pod {
	return kubetest.Decode[corev1.Pod](t,
		fmt.Sprintf(`metadata: {namespace: ns, name: %s, ownerReferences: [{name: s, %s}]}`, name, owner))
}

func TestChildrenAreFoundByTheirControllersUID(t *testing.T) {
	g := NewWithT(t)
	builder := kubetest.NewBuilder(
		newPod(t, "child", "uid: new, controller: true"),
		newPod(t, "of-an-earlier-stage", "uid: old, controller: true"),
		newPod(t, "only-owned", "uid: new"))
	g.Expect(Setup(t.Context(), builder)).To(Succeed())

	var pods corev1.PodList
	stage := kubetest.Decode[v1alpha1.Stage](t, `metadata: {namespace: ns, name: s, uid: new}`)
	g.Expect(ListChildren(t.Context(), builder.Build(), stage, &pods)).To(Succeed())
	g.Expect(pods.Items).To(ConsistOf(HaveField("Name", "child")))
}

func TestEnqueueOwner(t *testing.T) {
	for owner, want := range map[string]int{
		"apiVersion: windlass.dev/v1alpha1, kind: Stage, controller: true":   1,
		"apiVersion: windlass.dev/v1alpha1, kind: Stage":                     0,
		"apiVersion: windlass.dev/v1alpha1, kind: TaskSet, controller: true": 0,
		"apiVersion: example.com/v1, kind: Stage, controller: true":          0,
	} {
		queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
		EnqueueOwner(v1alpha1.KindStage).Create(t.Context(), event.CreateEvent{Object: newPod(t, "p", owner)}, queue)
		NewWithT(t).Expect(queue.Len()).To(Equal(want), owner)
		queue.ShutDown()
	}
}
