//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A pod block", func() {
	It("waits for a node that matches its selector", func() {
		node := kubectl("get", "nodes", "--output", "jsonpath={.items[-1].metadata.name}")
		label := "example.com/" + ns.Name
		run := ns.Start(fmt.Sprintf(`
			stages:
			  - name: a
			    pod: {nodeSelector: {%s: "attempt-${{ attempt }}"}}
			    container: {image: $IMAGE, command: ["true"]}`, label))
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonUnschedulable, "selector"))

		kubectl("label", "node", node, label+"=attempt-1")
		DeferCleanup(func() { kubectl("label", "node", node, label+"-") })
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(ns.Pods()).To(ConsistOf(HaveField("Spec.NodeName", node)))
	})

	It("waits for its service account, which overrides the run's", func() {
		run := ns.StartRun("r", `
			serviceAccountName: default
			workflow:
			  stages:
			    - name: a
			      pod: {serviceAccountName: deployer}
			      container:
			        image: $IMAGE
			        env: [{name: ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}]
			        script: echo "$ACCOUNT"
			      outputs: [{name: account, stdout: true}]`)
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonCreateBlocked, "deployer"))

		kubectl("create", "serviceaccount", "deployer")
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "a")).To(HaveOutputs("account: deployer"))
	})

	It("runs as the user of its security context, who can write outputs", func() {
		run := ns.Start(`
			stages:
			  - name: a
			    pod: {securityContext: {runAsNonRoot: true, runAsUser: 1234, runAsGroup: 2345, fsGroup: 3456}}
			    container: {image: $IMAGE, script: "#!/bin/sh\necho $(id -u):$(id -g) > $OUTPUTS/who"}
			    outputs: [{name: who}]`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "a")).To(HaveOutputs(`who: "1234:2345"`))
	})

	It("gives each attempt more memory", func() {
		run := ns.Start(`
			stages:
			  - name: a
			    retry: {limit: 1, when: last.reason == 'OOMKilled'}
			    pod: {patch: {containers: [{name: main, resources: {limits: {memory: "${{ 32 * attempt * attempt }}Mi"}}}]}}
			    container: {image: $IMAGE, command: [dd, if=/dev/zero, of=/dev/null, bs=64M, count=1]}`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "a").Attempts).To(ConsistOf(HaveState(api.PhaseFailed, api.ReasonOOMKilled)))
	})

	It("ends with the main container, and stops those that its patch added", func() {
		run := ns.Start(`
			stages:
			  - name: a
			    container: {image: $IMAGE, script: echo done}
			    pod:
			      patch:
			        terminationGracePeriodSeconds: 1
			        initContainers: [{name: native, image: $IMAGE, restartPolicy: Always, command: [sleep, "600"]}]
			        containers: [{name: endless, image: $IMAGE, command: [sleep, "600"]}]
			    outputs: [{name: v, stdout: true}]`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "a")).To(HaveOutputs("v: done"))
		Eventually(ns.Pods).Should(ConsistOf(HaveField("Status.Phase", corev1.PodFailed)))
	})
})
