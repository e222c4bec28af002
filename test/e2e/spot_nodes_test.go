//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A stage with a checkpoint", func() {
	It("resumes after an eviction from what it wrote while stopping, without using up its retries", func(ctx SpecContext) {
		run := ns.Start(`
			stages:
			- name: train
			  checkpoint: true
			  retry: {disruptions: 1}
			  pod: {securityContext: {runAsUser: 1234}}
			  container:
			    image: $IMAGE
			    script: |
			      if test -e "$CHECKPOINT/state"; then exec cat "$CHECKPOINT/state"; fi
			      trap 'echo stopped >"$CHECKPOINT/state"; exit 0' TERM
			      touch /tmp/up; sleep 600 & wait
			  outputs: [{name: from, stdout: true}]
			outputs: [{name: from, value: "${{ stages.train.outputs.from }}"}]`)
		pod := run.RunningPod("train")
		kubectl("exec", pod.Name, "--", "sh", "-c", "until test -e /tmp/up; do sleep 0.1; done")
		Expect(ns.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{})).To(Succeed())

		Expect(run.WaitForEnd()).To(HaveOutputs("from: stopped"))
		Expect(run.Stage("train").Status).To(And(
			HaveField("Disruptions", BeEquivalentTo(1)),
			HaveField("Attempts", ConsistOf(HaveField("Reason", api.ReasonPodLost)))))
	})

	It("keeps the last whole checkpoint if the step is killed while it writes the next", func() {
		run := ns.Start(`
			stages:
			- name: train
			  checkpoint: {every: 1s}
			  retry: {limit: 1}
			  container:
			    image: $IMAGE
			    script: |
			      cd "$CHECKPOINT"
			      if test -e state; then cat state; exec ls; fi
			      echo whole >state; sleep 5
			      echo half >state; kill -KILL $$
			  outputs: [{name: found, stdout: true}]
			outputs: [{name: found, value: "${{ stages.train.outputs.found }}"}]`)

		Expect(run.WaitForEnd()).To(HaveOutputs(`found: "whole\nstate"`))
	})
})
