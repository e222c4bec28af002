//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A daemon", func() {
	It("is reachable by pods and calls at its address once it is ready, and is then stopped", func() {
		run := ns.Start(`
			stages:
			  - name: server
			    daemon: true
			    pod: {patch: {terminationGracePeriodSeconds: 1}}
			    container:
			      image: $IMAGE
			      script: sleep 3; echo served > /tmp/index.html; exec httpd -f -h /tmp
			      readinessProbe: {tcpSocket: {port: 80}, periodSeconds: 1}
			  - {name: pod, container: {image: $IMAGE, command: [wget, -qO-, "http://${{ stages.server.ip }}/"]}, outputs: [{name: text, stdout: true}]}
			  - {name: call, http: {url: "http://${{ stages.server.ip }}/"}}
			outputs: [{name: texts, value: "${{ [stages.pod.outputs.text, stages.call.outputs.body.trim()] }}"}]`)

		Expect(run.WaitForEnd()).To(And(
			HaveSucceeded(),
			HaveOutputs(`texts: [served, served]`),
			HaveStages(Phases{"server": api.PhaseSucceeded}),
		))
		Eventually(ns.Pods).ShouldNot(ContainElement(HaveField("Status.Phase", corev1.PodRunning)))
	})
})
