//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A resource stage", func() {
	BeforeEach(func() {
		kubectl("create", "rolebinding", "edit", "--clusterrole=edit", "--serviceaccount="+ns.Name+":default")
	})

	It("waits for a Job, which is then deleted with the run", func() {
		run := ns.Start(`
			stages:
			  - name: job
			    resource:
			      action: create
			      owned: true
			      manifest:
			        apiVersion: batch/v1
			        kind: Job
			        metadata: {generateName: job-}
			        spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: $IMAGE, command: ["true"]}]}}}
			      successCondition: resource.status.succeeded > 0
			    outputs: [{name: done, value: "${{ resource.status.succeeded }}"}]
			outputs: [{name: done, value: "${{ stages.job.outputs.done }}"}]`)
		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs("done: 1")))
		ns.MustDelete(run.Get())
		Eventually(func() string { return kubectl("get", "jobs", "--output=name") }).Should(BeEmpty())
	})

	It("runs at the restricted level under a quota, and on a timeout says what it waited for", func() {
		kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
		kubectl("create", "quota", "all", "--hard=requests.cpu=1,requests.memory=1Gi,limits.cpu=1,limits.memory=1Gi")
		run := ns.Start(`
			defaults: {timeout: 8s, pod: {patch: {automountServiceAccountToken: false}}}
			stages:
			  - name: it
			    resource: {action: create, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, successCondition: resource.data.a == 'b'}`)
		run.WaitForEnd()
		Expect(run.Stage("it").Status).
			To(HaveState(api.PhaseFailed, api.ReasonTimedOut, "ConfigMap a, in which resource.data is absent"))
	})
})
