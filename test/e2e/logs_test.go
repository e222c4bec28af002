//go:build e2e

package e2e

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("An archived log", func() {
	It("remains, also for a sidecar, after the pod is deleted with its volume claim", func(ctx SpecContext) {
		run := ns.Start(`
			volumeClaims: [{name: work, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Mi}}}}]
			stages:
			- name: a
			  container: {image: $IMAGE, script: sleep 1; echo noted, volumeMounts: [{name: work, mountPath: /work}]}
			  pod: {sidecars: [{name: helper, image: $IMAGE, script: 'trap "echo helped; exit" TERM; sleep 600 & wait'}]}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Eventually(ns.Pods).Should(BeEmpty())
		Expect(windlass(ctx, 0, "", "logs", run.Name, "a")).To(Equal("noted\n"))
		Expect(windlass(ctx, 0, "", "logs", run.Name, "a", "--container", "helper")).To(Equal("helped\n"))
	})

	It("keeps the last lines of a run that is deleted midway, until its history is deleted", func(ctx SpecContext) {
		run := ns.Start(`
			stages:
			- name: a
			  container: {image: $IMAGE, script: 'trap "sleep 1; echo stopped; exit 1" TERM; echo started; sleep 600 & wait'}`)
		run.WaitForStage("a", api.PhaseRunning)
		logs := func() string { return windlass(ctx, 0, "", "logs", run.Name, "a") }
		Eventually(logs).Should(Equal("started\n"))
		kubectl("delete", "workflowrun", run.Name, "--cascade=foreground")
		Eventually(logs).Should(Equal("started\nstopped\n"))
		Expect(windlass(ctx, 0, "", "list", "--history")).To(MatchRegexp(run.Name + " .* Cancelled"))

		kubectl("create", "rolebinding", "editor", "--clusterrole", "edit", "--user", "editor")
		Eventually(tryKubectl).WithArguments("auth", "can-i", "delete", "workflowruns", "--as", "editor").
			Should(ContainSubstring("yes"))
		windlass(ctx, 0, "", "delete", run.Name, "--history", "--as", "editor")
		windlass(ctx, 2, "", "logs", run.Name)
	})
})

var _ = Describe("A followed log", func() {
	It("repeats no line after a long line that the node stores in pieces", func(ctx SpecContext) {
		const longLine = `head -c 40000 /dev/zero | tr "\0" x; sleep 1.2; head -c 40000 /dev/zero | tr "\0" x; echo`
		run := ns.Start(
			`stages: [{name: a, container: {image: $IMAGE, script: '` + longLine + `; echo last; sleep 1'}}]`,
		)
		Expect(windlass(ctx, 0, "", "logs", run.Name, "a", "--follow")).
			To(Equal(strings.Repeat("x", 80000) + "\nlast\n"))
	})
})
