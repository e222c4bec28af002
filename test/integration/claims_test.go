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
	claims := func() (names []string) {
		var list corev1.PersistentVolumeClaimList
		Expect(space.List(context.Background(), &list)).To(Succeed())
		for _, claim := range list.Items {
			names = append(names, claim.Name)
		}
		return names
	}
	// The stand-in for a node mounts nothing, so `fill` only might.
	workflow := func(retain string) string {
		return disk.script(fmt.Sprintf(`
			volumeClaims: [{name: work, retain: %s, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "${{ 1 + 1 }}Mi"}}}}]
			templates:
			- name: fill
			  stages:
			  - {name: a, container: {image: x, script: mark fill}}
			  - {name: b, when: false, container: {image: x, volumeMounts: [{name: work, mountPath: /w}]}}
			stages:
			- {name: first, container: {image: x, script: mark first}}
			- {name: fill, needs: [first], uses: {template: fill}}
			- {name: last, needs: [fill], container: {image: x, script: test -e %s}}`, retain, disk.path("mended")))
	}

	DescribeTable("stays by its retain, and a rerun fills one that is gone", func(retain string, nested bool, afterFailure, afterSuccess int, trace []string) {
		space.Apply(api.KindWorkflow, "w", workflow(retain))
		spec := "workflowRef: {name: w}"
		if nested {
			spec = "workflow: {stages: [{name: inner, uses: {workflow: w}}]}"
		}
		run := space.StartRun("r", spec)
		Expect(run.End().Phase).To(Equal(api.PhaseFailed))
		Eventually(claims).Should(HaveLen(afterFailure))
		Consistently(claims).Should(HaveLen(afterFailure))

		disk.open("mended")
		run.Patch("{rerun: {count: 1}}")
		Eventually(run.Status).Should(HaveSucceeded())
		Expect(disk.trace()).To(Equal(trace))
		Eventually(claims).Should(HaveLen(afterSuccess))
		Consistently(claims).Should(HaveLen(afterSuccess))

		space.Remove(run.Get())
		Eventually(claims).Should(BeEmpty())
	},
		Entry("Never", "Never", false, 0, 0, []string{"first", "fill", "fill"}),
		Entry("OnFailure", "OnFailure", false, 1, 0, []string{"first", "fill"}),
		Entry("Always", "Always", false, 1, 1, []string{"first", "fill"}),
		Entry("Never, in a Workflow that is used", "Never", true, 0, 0, []string{"first", "fill", "fill"}),
		Entry("OnFailure, in a Workflow that is used", "OnFailure", true, 1, 0, []string{"first", "fill"}),
	)

	It("waits for quota without its locks, says so, and goes on", func(ctx context.Context) {
		storage := func(size string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceRequestsStorage: resource.MustParse(size)}
		}
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "q"}, Spec: corev1.ResourceQuotaSpec{Hard: storage("1Mi")}}
		Expect(space.Create(ctx, quota)).To(Succeed())
		quota.Status = corev1.ResourceQuotaStatus{Hard: storage("1Mi"), Used: storage("0")}
		Expect(space.Status().Update(ctx, quota)).To(Succeed())
		Eventually(func() error { // the API server learns of a quota through a cache
			return space.Create(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("2Mi")}},
			}}, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("exceeded quota")))

		disk.open("mended")
		run := space.Start("locks: [{name: l}]" + workflow("Never"))
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonQuota, "volume claim work", "requests.storage=2Mi"))
		Expect(start("{locks: [{name: l}], stages: [{name: a, sleep: 1ms}]}").End()).To(HaveSucceeded())

		space.Remove(quota)
		Expect(run.End()).To(HaveSucceeded())
	})
})
