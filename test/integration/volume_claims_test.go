package integration

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A volume claim", func() {
	claimNames := func() (names []string) {
		var list corev1.PersistentVolumeClaimList
		Expect(ns.List(context.Background(), &list)).To(Succeed())
		for _, claim := range list.Items {
			names = append(names, claim.Name)
		}
		return names
	}
	// Local mode mounts no volumes, so the stage that mounts the claim is skipped. The template `fill` still counts as
	// one that may write to the claim.
	workflow := func(retain string) string {
		return steps.expand(fmt.Sprintf(`
			volumeClaims: [{name: work, retain: %s, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "${{ 1 + 1 }}Mi"}}}}]
			templates:
			- name: fill
			  stages:
			  - {name: a, container: {image: x, script: mark fill}}
			  - {name: b, when: false, container: {image: x, volumeMounts: [{name: work, mountPath: /w}]}}
			stages:
			- {name: first, container: {image: x, script: mark first}}
			- {name: fill, needs: [first], uses: {template: fill}}
			- {name: last, needs: [fill], container: {image: x, script: test -e %s}}`, retain, steps.path("mended")))
	}

	DescribeTable("is kept as `retain` says, and a rerun refills a claim that was deleted",
		func(retain string, nested bool, afterFailure, afterSuccess int, wantMarks []string) {
			ns.Apply(api.KindWorkflow, "w", workflow(retain))
			spec := "workflowRef: {name: w}"
			if nested {
				spec = "workflow: {stages: [{name: inner, uses: {workflow: w}}]}"
			}
			run := ns.StartRun("r", spec)
			Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseFailed))
			Eventually(claimNames).Should(HaveLen(afterFailure))
			Consistently(claimNames).Should(HaveLen(afterFailure))

			steps.openGate("mended")
			run.Patch("{rerun: {count: 1}}")
			Eventually(run.Status).Should(HaveSucceeded())
			Expect(steps.marks()).To(Equal(wantMarks))
			Eventually(claimNames).Should(HaveLen(afterSuccess))
			Consistently(claimNames).Should(HaveLen(afterSuccess))

			ns.MustDelete(run.Get())
			Eventually(claimNames).Should(BeEmpty())
		},
		Entry("Never", "Never", false, 0, 0, []string{"first", "fill", "fill"}),
		Entry("OnFailure", "OnFailure", false, 1, 0, []string{"first", "fill"}),
		Entry("Always", "Always", false, 1, 1, []string{"first", "fill"}),
		Entry("Never, in a Workflow that is used", "Never", true, 0, 0, []string{"first", "fill", "fill"}),
		Entry("OnFailure, in a Workflow that is used", "OnFailure", true, 1, 0, []string{"first", "fill"}),
	)

	It("makes its run wait for quota without holding locks, and the run says why", func(ctx context.Context) {
		storage := func(size string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceRequestsStorage: resource.MustParse(size)}
		}
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "q"},
			Spec:       corev1.ResourceQuotaSpec{Hard: storage("1Mi")},
		}
		Expect(ns.Create(ctx, quota)).To(Succeed())
		quota.Status = corev1.ResourceQuotaStatus{Hard: storage("1Mi"), Used: storage("0")}
		Expect(ns.Status().Update(ctx, quota)).To(Succeed())
		probe := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: "probe"},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("2Mi")},
				},
			},
		}
		// The API server reads quotas from a cache, so it takes a moment to enforce this one.
		Eventually(func() error {
			return ns.Create(ctx, probe.DeepCopy(), client.DryRunAll)
		}).Should(MatchError(ContainSubstring("exceeded quota")))

		steps.openGate("mended")
		run := ns.Start("locks: [{name: l}]" + workflow("Never"))
		Eventually(run.Status).
			Should(HaveState(api.PhasePending, api.ReasonQuota, "volume claim work", "requests.storage=2Mi"))
		Expect(startRun("{locks: [{name: l}], stages: [{name: a, sleep: 1ms}]}").WaitForEnd()).To(HaveSucceeded())

		ns.MustDelete(quota)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
	})
})
