package integration

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("Cleanup", func() {
	stagesWithPods := func() (stages []string) {
		for _, pod := range space.Pods() {
			stages = append(stages, pod.Labels[api.LabelStage])
		}
		return stages
	}
	settleAt := func(stages []string) {
		GinkgoHelper()
		Eventually(stagesWithPods).Should(ConsistOf(stages))
		Consistently(stagesWithPods).Should(ConsistOf(stages))
	}

	It("deletes a run, with what it owns, after the ttl for its outcome", func() {
		const ttl = "ttl: {succeeded: 2s, failed: 1h}\n"
		failed := start(ttl + `stages: [{name: bad, container: {image: x, script: exit 1}}]`)
		failed.End()
		began := time.Now().Truncate(time.Second)
		start(ttl + `stages: [{name: good, container: {image: x, script: "true"}}]`)

		Eventually(space.Runs).Should(ConsistOf(HaveField("Name", failed.Name)))
		Expect(time.Since(began)).To(BeNumerically(">=", 2*time.Second))
		settleAt([]string{"bad"})
	})

	all := []string{"good", "bad", "last"}
	DescribeTable("deletes pods by podGC", func(policy, exit string, during, after []string) {
		run := start(`
			podGC: ` + policy + `
			stages:
			- {name: good, container: {image: x, script: "true"}}
			- {name: bad, allowFailure: true, container: {image: x, script: exit 1}}
			- {name: last, needs: [good, bad], container: {image: x, script: "await end; exit ` + exit + `"}}`)
		run.RunningPod("last")
		settleAt(during)
		disk.open("end")
		Expect(run.End()).To(HaveStages(Phases{"good": api.PhaseSucceeded, "bad": api.PhaseFailed}))
		settleAt(after)
	},
		Entry("Never", "Never", "0", all, all),
		Entry("OnPodCompletion", "OnPodCompletion", "1", []string{"last"}, []string{}),
		Entry("OnPodSuccess", "OnPodSuccess", "0", []string{"bad", "last"}, []string{"bad"}),
		Entry("OnRunCompletion", "OnRunCompletion", "1", all, []string{}),
		Entry("OnRunSuccess", "OnRunSuccess", "0", all, []string{}),
		Entry("OnRunSuccess, of a run that fails", "OnRunSuccess", "1", all, all),
	)

	It("deletes the successful pods of a finished shard", func(ctx context.Context) {
		manager := pastTheWebhooks()
		withoutManager(func() {
			manager.Apply(api.KindStage, "shard", `{container: {image: x}, origin: {shard: {offset: 0, count: 2}}}`)
			shard := &space.Stages()[0]
			shard.Status.Phase = api.PhaseFailed
			for name, phase := range map[string]api.Phase{"good": api.PhaseSucceeded, "bad": api.PhaseFailed} {
				item := api.ItemStatus{Index: int32(len(shard.Status.Items))}
				item.Phase, item.Launch.Name = phase, name
				shard.Status.Items = append(shard.Status.Items, item)
				Expect(manager.Create(ctx, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{
						Name: name, Labels: map[string]string{api.LabelComponent: api.ComponentStep, api.LabelStage: name},
						OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(shard, api.GroupVersion.WithKind(api.KindStage))},
					},
					Spec: corev1.PodSpec{
						RestartPolicy: corev1.RestartPolicyNever,
						Containers:    []corev1.Container{{Name: api.MainContainer, Image: "x", Command: []string{"true"}}},
					},
				})).To(Succeed())
			}
			Expect(space.Status().Update(ctx, shard)).To(Succeed())
		})
		settleAt([]string{"bad"})
	})
})
