package gc

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload/pod"
)

var deletedAt = time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)

func deletedPod(finalizer string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ci", Name: "p", Finalizers: []string{finalizer},
			DeletionTimestamp:          &metav1.Time{Time: deletedAt.Add(10 * time.Second)},
			DeletionGracePeriodSeconds: new(int64(10)),
		},
		Spec: corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main"}}},
	}
}

func TestTheConfigMapIsCreatedAgainUntilThePodHasEnded(t *testing.T) {
	g, ctx, stopped := NewWithT(t), t.Context(), deletedPod(v1alpha1.FinalizerOutcome)
	server := fake.NewClientBuilder().WithObjects(stopped).Build()
	r := stoppedPodReconciler{client: server, clock: clocktesting.NewFakePassiveClock(deletedAt.Add(4 * time.Second))}
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(stopped)}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ci", Name: "p-stopped"}}
	g.Expect(pod.Stop(ctx, server, stopped)).To(Succeed())
	g.Expect(server.Delete(ctx, configMap)).To(Succeed())

	g.Expect(r.Reconcile(ctx, request)).To(Equal(reconcile.Result{RequeueAfter: 4 * time.Second}))
	g.Expect(server.Delete(ctx, configMap)).To(Succeed(), "the ConfigMap exists again")

	g.Expect(server.Get(ctx, request.NamespacedName, stopped)).To(Succeed())
	stopped.Status.Phase = corev1.PodFailed
	g.Expect(server.Status().Update(ctx, stopped)).To(Succeed())
	g.Expect(r.Reconcile(ctx, request)).To(BeZero())
	g.Expect(server.Delete(ctx, configMap)).To(MatchError(ContainSubstring("not found")))
}

func TestOnlyForegroundDeletionsAreFollowed(t *testing.T) {
	g := NewWithT(t)
	foreground, background := deletedPod(metav1.FinalizerDeleteDependents), deletedPod(v1alpha1.FinalizerOutcome)
	g.Expect(foregroundDeletions.Update(event.UpdateEvent{ObjectOld: foreground, ObjectNew: background})).To(BeTrue())
	g.Expect(foregroundDeletions.Update(event.UpdateEvent{ObjectOld: background, ObjectNew: background})).To(BeFalse())
}
