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
	restart := func() {
		cluster.StopManager()
		startManager(func(options *manager.Options) { options.MaxActiveRuns = 1 })
	}
	// Its work is in a nested run, which needs no place of its own.
	submit := func(in *Space, name string, priority int) Run {
		GinkgoHelper()
		return in.StartRun(name, disk.script(fmt.Sprintf(`
			priority: %d
			workflow:
			  templates: [{name: graph, stages: [{name: a, container: {image: x, script: "mark %s; await %[2]s"}}]}]
			  stages: [{name: a, uses: {template: graph}}]`, priority, name)))
	}
	queue := func(name string, priority int) Run {
		GinkgoHelper()
		run := submit(space, name, priority)
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonQueued, "the limit of active runs in a namespace is 1"))
		return run
	}

	It("queues those of one namespace by priority and then age, across a restart", func() {
		restart()
		DeferCleanup(withoutManager, func() {})
		submit(space, "first", 0)
		Eventually(disk.trace).Should(HaveLen(1))
		queue("old", 0)
		unwanted, young := queue("unwanted", 9), queue("young", 0)
		queue("urgent", 5)
		restart()

		disk.open("neighbour")
		Expect(submit(NewSpace(admin), "neighbour", 0).End()).To(HaveSucceeded())
		unwanted.Patch("{cancel: Stop}")
		Expect(unwanted.End().Phase).To(Equal(api.PhaseCancelled))
		for _, gate := range []string{"young", "old", "urgent", "first"} {
			disk.open(gate)
		}
		Expect(young.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(Equal([]string{"first", "neighbour", "urgent", "old", "young"}))
	})
})
