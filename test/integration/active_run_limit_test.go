package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A limit on active runs", func() {
	restartWithLimit := func() {
		restartManager(func(options *manager.Options) { options.MaxActiveRuns = 1 })
	}
	// Each run does its work in a nested run, which does not count against the limit.
	submit := func(namespace *Namespace, name string, priority int) Run {
		GinkgoHelper()
		return namespace.StartRun(name, steps.expand(fmt.Sprintf(`
			priority: %d
			workflow:
			  templates: [{name: graph, stages: [{name: a, container: {image: x, script: "mark %s; await %[2]s"}}]}]
			  stages: [{name: a, uses: {template: graph}}]`, priority, name)))
	}
	submitQueued := func(name string, priority int) Run {
		GinkgoHelper()
		run := submit(ns, name, priority)
		Eventually(run.Status).
			Should(HaveState(api.PhasePending, api.ReasonQueued, "the limit of active runs in a namespace is 1"))
		return run
	}

	It("queues a namespace's runs by priority and then by age, also across a restart", func() {
		restartWithLimit()
		restoreDefaultManagerAfterSpec()
		submit(ns, "first", 0)
		Eventually(steps.marks).Should(HaveLen(1))
		submitQueued("old", 0)
		unwanted, young := submitQueued("unwanted", 9), submitQueued("young", 0)
		submitQueued("urgent", 5)
		restartWithLimit()

		steps.openGate("neighbour")
		Expect(submit(NewNamespace(admin), "neighbour", 0).WaitForEnd()).To(HaveSucceeded())
		unwanted.Patch("{cancel: Stop}")
		Expect(unwanted.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
		for _, gate := range []string{"young", "old", "urgent", "first"} {
			steps.openGate(gate)
		}
		Expect(young.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(Equal([]string{"first", "neighbour", "urgent", "old", "young"}))
	})
})
