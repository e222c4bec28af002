package lockmanager

import (
	"context"
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/semaphore"
	"windlass.dev/windlass/internal/kube/kubetest"
)

var (
	lock      = []v1alpha1.Permit{{Name: "deploy", Limit: 1}}
	waiterKey = client.ObjectKey{Namespace: "ns", Name: "waiter"}
)

func newManager(cache client.Reader) *Manager {
	return New(cache, func(context.Context) error { return nil })
}

// requestLock asks for the lock on behalf of the Stage "waiter", and reports whether it is granted.
func requestLock(t *testing.T, m *Manager) bool {
	request := semaphore.Request{HeldPermits: v1alpha1.HeldPermits{Holder: "waiter", Holds: lock}}
	results, err := m.Sync(t.Context(), v1alpha1.KindStage, waiterKey, nil, []semaphore.Request{request})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return results["waiter"].Granted
}

func newPodWithLock(t *testing.T, phase string) *corev1.Pod {
	pod := kubetest.Decode[corev1.Pod](t,
		`{metadata: {namespace: ns, name: p}, spec: {containers: [name: main]}, status: {phase: `+phase+`}}`)
	held, _ := json.Marshal([]v1alpha1.HeldPermits{{Holder: "pod", Holds: lock}})
	pod.Annotations = map[string]string{v1alpha1.AnnotationHeld: string(held)}
	return pod
}

func TestANewLeaderRespectsStoredPermits(t *testing.T) {
	newStage := func(phase string) *v1alpha1.Stage {
		stage := kubetest.Decode[v1alpha1.Stage](t, `{metadata: {namespace: ns, name: s}, status: {phase: `+phase+`}}`)
		stage.Status.Launch.Holds = lock
		return stage
	}
	run := kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {namespace: ns, name: r}, status: {phase: Running}}`)
	run.Status.Round.Holds = lock
	for name, c := range map[string]struct {
		holder      client.Object
		wantGranted bool
	}{
		"a running Stage": {newStage("Running"), false},
		"an ended Stage":  {newStage("Failed"), true},
		"a running run":   {run, false},
		"a running pod":   {newPodWithLock(t, "Running"), false},
		"an ended pod":    {newPodWithLock(t, "Failed"), true},
	} {
		NewWithT(t).Expect(requestLock(t, newManager(kubetest.NewClient(c.holder)))).To(Equal(c.wantGranted), name)
	}
}

func TestAPodKeepsItsPermitsUntilItIsGone(t *testing.T) {
	g, pod := NewWithT(t), newPodWithLock(t, "Running")
	cluster := kubetest.NewClient(pod)
	m := newManager(cluster)
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	defer queue.ShutDown()
	g.Expect(m.Source(v1alpha1.KindStage).Start(t.Context(), queue)).To(Succeed())
	g.Expect(requestLock(t, m)).To(BeFalse())

	pod.Annotations = nil
	g.Expect(cluster.Update(t.Context(), pod)).To(Succeed())
	kubetest.Reconcile(t, reconcile.Func(m.reconcilePod), pod)
	g.Expect(queue.Len()).To(BeZero())

	g.Expect(cluster.Delete(t.Context(), pod)).To(Succeed())
	kubetest.Reconcile(t, reconcile.Func(m.reconcilePod), pod)
	g.Expect(queue.Len()).To(Equal(1))
	g.Expect(requestLock(t, m)).To(BeTrue())
}

func TestAConfigMapIsReadOnce(t *testing.T) {
	g := NewWithT(t)
	configMap := kubetest.Decode[corev1.ConfigMap](t, `{metadata: {namespace: ns, name: limits}, data: {deploy: "2"}}`)
	cluster := kubetest.NewClient(configMap)
	reader := NewConfigMapReader(t.Context(), cluster, "ns")
	g.Expect(reader.WasUsed()).To(BeFalse())

	_, found := reader.Lookup(v1alpha1.KeyRef{Name: "limits", Key: "other"})
	g.Expect(found).To(BeFalse())
	g.Expect(cluster.Delete(t.Context(), configMap)).To(Succeed())
	value, _ := reader.Lookup(v1alpha1.KeyRef{Name: "limits", Key: "deploy"})
	g.Expect(value).To(Equal("2"))
	g.Expect(reader.WasUsed()).To(BeTrue())
}
