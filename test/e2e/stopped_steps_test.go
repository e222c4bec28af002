//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A step that is stopped", func() {
	It("does not count as succeeded, even if it exits with 0", func(ctx SpecContext) {
		const exitsZeroOnStop = `trap 'exit 0' TERM; touch /tmp/up; sleep 600 & wait`
		run := ns.Start(`
			stages:
			  - {name: drained, container: &obeys {image: $IMAGE, script: "` + exitsZeroOnStop + `"}}
			  - {name: wrapped, container: *obeys, outputs: [{name: o, stdout: true}]}
			  - {name: expired, container: *obeys}
			  - name: unhealthy
			    container:
			      <<: *obeys
			      livenessProbe: {exec: {command: [test, "!", -e, /tmp/up]}, periodSeconds: 1, failureThreshold: 1}
			  - name: evicted
			    container:
			      image: $IMAGE
			      resources: {limits: {ephemeral-storage: 1Mi}}
			      script: trap 'exit 0' TERM; head -c 9000000 /dev/zero >/tmp/part; sleep 600 & wait`)
		waitUntilReady := func(stage string) *corev1.Pod {
			pod := run.RunningPod(stage)
			kubectl("exec", pod.Name, "--", "sh", "-c", "until test -e /tmp/up; do sleep 0.1; done")
			return pod
		}
		Expect(ns.SubResource("eviction").Create(ctx, waitUntilReady("drained"), &policyv1.Eviction{})).To(Succeed())
		ns.MustDelete(waitUntilReady("wrapped"))
		Expect(ns.TryPatch(waitUntilReady("expired"), "spec: {activeDeadlineSeconds: 1}")).To(Succeed())

		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseError))
		for stage, message := range map[string]string{
			"drained": "Eviction API", "wrapped": "deleted", "expired": "deadline", "unhealthy": "Liveness",
			"evicted": "ephemeral",
		} {
			Expect(stageStatus(run, stage)).To(HaveState(api.PhaseError, api.ReasonPodLost, message), stage)
		}
	})

	It("does not start when its image finishes pulling later", func() {
		marks, registry := startWitness(), startSlowRegistry()
		run := ns.Start(`
			stages:
			  - name: deploy
			    pod: {nodeSelector: ` + registry.nodeSelector + `}
			    steps:
			      - {name: first, image: $IMAGE, script: "wget -qO- http://witness/cgi-bin/mark?first"}
			      - name: second
			        image: "` + registry.image + `"
			        imagePullPolicy: Always
			        script: wget -qO- http://witness/cgi-bin/mark?second`)
		registry.waitForPull()
		run.Patch("{cancel: Terminate}")
		Eventually(ns.Pods).Should(ContainElement(HaveField("Spec.ActiveDeadlineSeconds", Not(BeNil()))))

		registry.release()
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
		Eventually(ns.Pods).Should(ContainElement(HaveField("Status.Phase", corev1.PodFailed)))
		Expect(marks()).To(ConsistOf("first"))
	})

	It("does not start after its run is deleted in the foreground", func() {
		marks, registry := startWitness(), startSlowRegistry()
		run := ns.Start(`
			stages:
			  - name: deploy
			    pod: {nodeSelector: ` + registry.nodeSelector + `}
			    container:
			      image: "` + registry.image + `"
			      imagePullPolicy: Always
			      script: wget -qO- http://witness/cgi-bin/mark?deploy`)
		registry.waitForPull()
		name := kubectl("get", "pods", "-l", api.LabelStage+"=deploy", "-o", "jsonpath={.items[0].metadata.name}")
		stopConfigMap := Getter[corev1.ConfigMap](ns, name+"-stopped")
		// The pull can begin before the node reports the pod. The cancel would then delete the pod itself, and the
		// garbage collector would leave its ConfigMap alone.
		Eventually(Getter[corev1.Pod](ns, name)).Should(HaveField("Status.StartTime", Not(BeNil())))
		run.Patch("{cancel: Terminate}")
		Eventually(Getter[corev1.Pod](ns, name)).Should(HaveField("Spec.ActiveDeadlineSeconds", Not(BeNil())))
		first, err := stopConfigMap()
		Expect(err).NotTo(HaveOccurred())

		kubectl("delete", "workflowruns", "--all", "--cascade=foreground", "--wait=false")
		Eventually(stopConfigMap).Should(HaveField("UID", Not(Equal(first.UID))))
		registry.release()
		Eventually(ns.Pods).ShouldNot(ContainElement(HaveField("Name", name)))
		Expect(marks()).To(BeEmpty())
	})

	It("has its artifacts saved even if it ignores SIGTERM", func() {
		run := ns.Start(`
			stages:
			  - name: hung
			    container:
			      image: $IMAGE
			      script: trap '' TERM; echo half >"$OUTPUTS/report"; touch /tmp/up; sleep 600
			    outputs: [{name: report, type: artifact}]`)
		kubectl("exec", run.RunningPod("hung").Name, "--", "sh", "-c", "until test -e /tmp/up; do sleep 0.1; done")
		run.Patch("{cancel: Terminate}")

		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
		Expect(stageStatus(run, "hung").Outputs["report"].Artifact()).
			To(HaveField("Size", HaveValue(BeEquivalentTo(5))))
	})
})
