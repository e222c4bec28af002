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
	It("has not succeeded though it exits with 0", func(ctx SpecContext) {
		const obeys = `trap 'exit 0' TERM; touch /tmp/up; sleep 600 & wait`
		run := space.Start(`
			stages:
			  - {name: drained, container: &obeys {image: $IMAGE, script: "` + obeys + `"}}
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
		up := func(stage string) *corev1.Pod {
			pod := run.RunningPod(stage)
			kubectl("exec", pod.Name, "--", "sh", "-c", "until test -e /tmp/up; do sleep 0.1; done")
			return pod
		}
		Expect(space.SubResource("eviction").Create(ctx, up("drained"), &policyv1.Eviction{})).To(Succeed())
		space.Remove(up("wrapped"))
		Expect(space.TryPatch(up("expired"), "spec: {activeDeadlineSeconds: 1}")).To(Succeed())

		Expect(run.End().Phase).To(Equal(api.PhaseError))
		for stage, why := range map[string]string{
			"drained": "Eviction API", "wrapped": "deleted", "expired": "deadline", "unhealthy": "Liveness",
			"evicted": "ephemeral",
		} {
			Expect(stageEnded(run, stage)).To(BeIn(api.PhaseError, api.ReasonPodLost, why), stage)
		}
	})

	It("does not start when the pull of its image ends", func() {
		marks, registry := witness(), startSlowRegistry()
		run := space.Start(`
			stages:
			  - name: deploy
			    steps:
			      - {name: first, image: $IMAGE, script: "wget -qO- http://witness/cgi-bin/mark?first"}
			      - name: second
			        image: "` + registry.image + `"
			        imagePullPolicy: Always
			        script: wget -qO- http://witness/cgi-bin/mark?second`)
		registry.awaitPull()
		run.Patch("{cancel: Terminate}")
		Eventually(space.Pods).Should(ContainElement(HaveField("Spec.ActiveDeadlineSeconds", Not(BeNil()))))

		registry.release()
		Expect(run.End().Phase).To(Equal(api.PhaseCancelled))
		Eventually(space.Pods).Should(ContainElement(HaveField("Status.Phase", corev1.PodFailed)))
		Expect(marks()).To(ConsistOf("first"))
	})

	It("does not start after its run is deleted in the foreground", func() {
		marks, registry := witness(), startSlowRegistry()
		run := space.Start(`
			stages:
			  - name: deploy
			    container:
			      image: "` + registry.image + `"
			      imagePullPolicy: Always
			      script: wget -qO- http://witness/cgi-bin/mark?deploy`)
		registry.awaitPull()
		name := kubectl("get", "pods", "-l", api.LabelStage+"=deploy", "-o", "jsonpath={.items[0].metadata.name}")
		gate := Getter[corev1.ConfigMap](space, name+"-stopped")
		run.Patch("{cancel: Terminate}")
		Eventually(gate).ShouldNot(BeNil())
		first, err := gate()
		Expect(err).NotTo(HaveOccurred())

		kubectl("delete", "workflowruns", "--all", "--cascade=foreground", "--wait=false")
		Eventually(gate).Should(HaveField("UID", Not(Equal(first.UID))))
		registry.release()
		Eventually(space.Pods).ShouldNot(ContainElement(HaveField("Name", name)))
		Expect(marks()).To(BeEmpty())
	})

	It("has its artifacts saved though it does not end on SIGTERM", func() {
		run := space.Start(`
			stages:
			  - name: hung
			    container:
			      image: $IMAGE
			      script: trap '' TERM; echo half >"$OUTPUTS/report"; touch /tmp/up; sleep 600
			    outputs: [{name: report, type: artifact}]`)
		kubectl("exec", run.RunningPod("hung").Name, "--", "sh", "-c", "until test -e /tmp/up; do sleep 0.1; done")
		run.Patch("{cancel: Terminate}")

		Expect(run.End().Phase).To(Equal(api.PhaseCancelled))
		Expect(stageEnded(run, "hung").Outputs["report"].Artifact()).To(HaveField("Size", HaveValue(BeEquivalentTo(5))))
	})
})
