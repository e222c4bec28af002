package gc

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestAClaimsPodIsDeletedOnceTheLogsAreArchived(t *testing.T) {
	g := NewWithT(t)
	claim := kubetest.Decode[corev1.PersistentVolumeClaim](t, `metadata: {namespace: ns, name: c}`)
	pod := kubetest.Decode[corev1.Pod](t, `{
		metadata: {namespace: ns, name: p},
		spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: c}}]}}`)
	pod.Labels = map[string]string{v1alpha1.LabelComponent: v1alpha1.ComponentStep}
	pod.Annotations = map[string]string{v1alpha1.AnnotationLogs: "{}"}
	pod.Finalizers = []string{v1alpha1.FinalizerOutcome}
	indexByRun := func(client.Object) []string { return []string{""} }
	api := fake.NewClientBuilder().WithObjects(pod).WithIndex(pod, runIndex, indexByRun).Build()
	r, key := claimReconciler{client: api}, client.ObjectKeyFromObject(pod)

	g.Expect(r.deletePods(t.Context(), claim)).To(Succeed())
	g.Expect(api.Get(t.Context(), key, pod)).To(Succeed())
	g.Expect(pod.DeletionTimestamp).To(BeNil())
	g.Expect(hasArchivedLogs(pod)).To(BeFalse())

	pod.Finalizers = nil
	g.Expect(api.Update(t.Context(), pod)).To(Succeed())
	g.Expect(hasArchivedLogs(pod)).To(BeTrue())
	g.Expect(claimsOfPod(t.Context(), pod)).
		To(ConsistOf(HaveField("NamespacedName", client.ObjectKeyFromObject(claim))))
	g.Expect(r.deletePods(t.Context(), claim)).To(Succeed())
	g.Expect(api.Get(t.Context(), key, pod)).To(MatchError(ContainSubstring("not found")))
}
