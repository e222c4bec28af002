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
		for _, pod := range ns.Pods() {
			stages = append(stages, pod.Labels[api.LabelStage])
		}
		return stages
	}
	expectPodsOf := func(stages []string) {
		GinkgoHelper()
		Eventually(stagesWithPods).Should(ConsistOf(stages))
		Consistently(stagesWithPods).Should(ConsistOf(stages))
	}

	It("deletes a run and its children after the ttl for the run's outcome", func() {
		const ttl = "ttl: {succeeded: 2s, failed: 1h}\n"
		failed := startRun(ttl + `stages: [{name: bad, container: {image: x, script: exit 1}}]`)
		failed.WaitForEnd()
		startedAt := time.Now().Truncate(time.Second)
		startRun(ttl + `stages: [{name: good, container: {image: x, script: "true"}}]`)

		Eventually(ns.Runs).Should(ConsistOf(HaveField("Name", failed.Name)))
		Expect(time.Since(startedAt)).To(BeNumerically(">=", 2*time.Second))
		expectPodsOf([]string{"bad"})
	})

	allStages := []string{"good", "bad", "last"}
	DescribeTable("deletes pods as podGC says", func(policy, exit string, during, after []string) {
		run := startRun(`
			podGC: ` + policy + `
			stages:
			- {name: good, container: {image: x, script: "true"}}
			- {name: bad, allowFailure: true, container: {image: x, script: exit 1}}
			- {name: last, needs: [good, bad], container: {image: x, script: "await end; exit ` + exit + `"}}`)
		run.RunningPod("last")
		expectPodsOf(during)
		steps.openGate("end")
		Expect(run.WaitForEnd()).To(HaveStages(Phases{"good": api.PhaseSucceeded, "bad": api.PhaseFailed}))
		expectPodsOf(after)
	},
		Entry("Never", "Never", "0", allStages, allStages),
		Entry("OnPodCompletion", "OnPodCompletion", "1", []string{"last"}, []string{}),
		Entry("OnPodSuccess", "OnPodSuccess", "0", []string{"bad", "last"}, []string{"bad"}),
		Entry("OnRunCompletion", "OnRunCompletion", "1", allStages, []string{}),
		Entry("OnRunSuccess", "OnRunSuccess", "0", allStages, []string{}),
		Entry("OnRunSuccess, of a run that fails", "OnRunSuccess", "1", allStages, allStages),
	)

	It("deletes the successful pods of a finished shard", func(ctx context.Context) {
		asManager := bypassWebhooks()
		withoutManager(func() {
			asManager.Apply(api.KindStage, "shard", `{container: {image: x}, origin: {shard: {offset: 0, count: 2}}}`)
			shard := &ns.Stages()[0]
			shard.Status.Phase = api.PhaseFailed
			for name, phase := range map[string]api.Phase{"good": api.PhaseSucceeded, "bad": api.PhaseFailed} {
				item := api.ItemStatus{Index: int32(len(shard.Status.Items))}
				item.Phase, item.Launch.Name = phase, name
				shard.Status.Items = append(shard.Status.Items, item)
				owner := metav1.NewControllerRef(shard, api.GroupVersion.WithKind(api.KindStage))
				Expect(asManager.Create(ctx, &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{
						Name:            name,
						Labels:          map[string]string{api.LabelComponent: api.ComponentStep, api.LabelStage: name},
						OwnerReferences: []metav1.OwnerReference{*owner},
					},
					Spec: corev1.PodSpec{
						RestartPolicy: corev1.RestartPolicyNever,
						Containers: []corev1.Container{{
							Name:    api.MainContainer,
							Image:   "x",
							Command: []string{"true"},
						}},
					},
				})).To(Succeed())
			}
			Expect(ns.Status().Update(ctx, shard)).To(Succeed())
		})
		expectPodsOf([]string{"bad"})
	})
})
