package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("Suspending a run", func() {
	It("starts no stage, item or nested stage until it is resumed", func() {
		run := start(`
			templates:
			  - name: two
			    stages: [{name: a, container: {image: x, script: "mark nested; await go"}}, {name: b, needs: [a], container: {image: x, script: mark later}}]
			stages:
			  - {name: nested, uses: {template: two}}
			  - {name: each, forEach: [item, later], parallelism: 1, container: {image: x, script: "mark ${{ quote(item) }}; await go"}}
			  - {name: plain, container: {image: x, script: "mark plain; await go"}}
			  - {name: next, needs: [plain], container: {image: x, script: mark later}}`)
		Eventually(disk.trace).Should(HaveLen(3))
		run.Patch(`{suspend: true}`)
		Eventually(space.Stages).Should(HaveEach(HaveField("Spec.Suspend", true)))
		disk.open("go")

		run.Await("plain", api.PhaseSucceeded)
		Consistently(disk.trace).Should(HaveLen(3))
		Expect(run.Status()).To(BeIn(api.PhaseRunning, api.ReasonSuspended))
		run.Patch(`{suspend: false}`)
		Expect(run.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(HaveLen(6))
	})

	It("from its creation keeps it from beginning, and leaves its values exact", func() {
		run := space.StartRun("r", `
			suspend: true
			params: {v: {id: 9007199254740993, none: null}}
			workflow: {params: [{name: v, type: object}], stages: [{name: a, sleep: 0s}], outputs: [{name: v, value: "${{ params.v }}"}]}`)
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonSuspended))
		Expect(space.Stages()).To(BeEmpty())
		run.Patch(`{suspend: null}`)
		Expect(run.End()).To(HaveOutputs(`v: {id: 9007199254740993, none: null}`))
	})
})

var _ = Describe("Cancelling a run", func() {
	const workflow = `
		templates:
		  - name: inner
		    stages: [{name: work, container: {image: x, command: [sleep, "600"]}}]
		    finally: [{name: sweep, container: {image: x, script: "mark inner; await tidy"}}]
		stages:
		  - {name: nested, uses: {template: inner}}
		  - {name: each, forEach: [1, 2], container: {image: x, command: [sleep, "600"]}}
		  - {name: next, needs: [nested], sleep: 0s}
		finally: [{name: tidy, when: run.phase == 'Cancelled', container: {image: x, script: mark outer}}]`
	var run Run
	BeforeEach(func() {
		run = start(workflow)
		Eventually(space.Pods).Should(And(HaveLen(3), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
	})
	expectAllStopped := func(tidy api.Phase) {
		GinkgoHelper()
		Expect(run.End()).To(And(BeIn(api.PhaseCancelled, api.ReasonCancelled),
			HaveStages(Phases{"nested": api.PhaseCancelled, "each": api.PhaseCancelled, "next": api.PhaseOmitted, "tidy": tidy})))
		Expect(space.Stages()).To(HaveEach(HaveField("Status.Phase", BeElementOf(api.PhaseCancelled, api.PhaseSucceeded))))
		Eventually(space.Pods).ShouldNot(ContainElement(HaveField("Status.Phase", corev1.PodRunning)))
	}

	It("with Stop runs each finally, innermost first, though the run is suspended", func() {
		disk.open("tidy")
		run.Patch(`{suspend: true, cancel: Stop}`)
		expectAllStopped(api.PhaseSucceeded)
		Expect(disk.trace()).To(Equal([]string{"inner", "outer"}))
	})

	It("with Terminate runs none", func() {
		run.Patch(`{cancel: Terminate}`)
		expectAllStopped(api.PhaseOmitted)
		Expect(disk.trace()).To(BeEmpty())
	})

	It("can be made stronger, and not taken back", func() {
		run.Patch(`{cancel: Stop}`)
		Eventually(disk.trace).Should(HaveLen(1))
		Expect(space.TryPatch(run.Get(), `spec: {cancel: null}`)).To(beRefused("spec.cancel", "cannot be taken back"))
		run.Patch(`{cancel: Terminate}`)
		expectAllStopped(api.PhaseOmitted)
	})
})

var _ = Describe("Rerunning a run", func() {
	// mended fails until the spec has opened the gate of that name.
	mended := func() string { return "test -e " + disk.path("mended") }

	It("runs again what failed, what is named, what depends on either, and finally", func() {
		run := start(`
			stages:
			  - {name: set-up, container: {image: x, script: mark set-up}}
			  - {name: apart, container: {image: x, script: "echo kept"}, outputs: [{name: v, stdout: true}]}
			  - {name: test, needs: [set-up], container: {image: x, script: "mark test; ` + mended() + `"}}
			finally: [{name: teardown, container: {image: x, script: mark teardown}}]
			outputs: [{name: v, value: "${{ stages.apart.outputs.v }}"}]`)
		Expect(run.End().Phase).To(Equal(api.PhaseFailed))
		first, apart := run.Stage("test"), run.Stage("apart")
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.End().Phase).To(Equal(api.PhaseFailed))

		disk.open("mended")
		run.Patch(`{rerun: {count: 2, stages: [set-up]}}`)
		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`v: kept`)))
		Expect(disk.trace()).To(Equal([]string{"set-up", "test", "teardown", "test", "teardown", "set-up", "test", "teardown"}))
		Expect(run.Stage("test").UID).NotTo(Equal(first.UID))
		Expect(run.Stage("apart").UID).To(Equal(apart.UID))
		Eventually(space.Stages).Should(released)
	})

	It("keeps the items and the nested stages that succeeded, unless their stage is named", func() {
		run := start(`
			templates:
			  - name: two
			    params: [{name: ok, type: boolean}]
			    stages:
			      - {name: a, container: {image: x, script: "mark a-${{ params.ok }}; echo kept"}, outputs: [{name: v, stdout: true}]}
			      - {name: b, needs: [a], container: {image: x, script: "mark b-${{ params.ok }}; ${{ params.ok }} || ` + mended() + `"}}
			    outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]
			stages: [{name: each, forEach: [true, false], parallelism: 1, uses: {template: two}, with: {ok: "${{ item }}"}}]
			outputs: [{name: v, value: "${{ stages.each.outputs.v }}"}]`)
		run.End()
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.End().Phase).To(Equal(api.PhaseFailed))
		disk.open("mended")
		run.Patch(`{rerun: {count: 2}}`)
		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`v: [kept, kept]`)))
		Expect(disk.trace()[4:]).To(Equal([]string{"b-false", "b-false"}))

		run.Patch(`{rerun: {count: 3, stages: [each]}}`)
		Expect(run.End()).To(HaveSucceeded())
		Expect(disk.trace()[6:]).To(Equal(disk.trace()[:4]))
	})

	It("goes on from a cancellation, and is refused too early or for an unknown stage", func() {
		space.Apply(api.KindWorkflow, "w", disk.script(`stages: [{name: build, container: {image: x, script: "await go"}}]`))
		run := space.StartRun("r", `workflowRef: {name: w}`)
		run.Await("build", api.PhaseRunning)
		Expect(space.TryPatch(run.Get(), `spec: {rerun: {count: 1}}`)).To(beRefused("spec.rerun", "has not finished"))
		run.Patch(`{cancel: Terminate}`)
		run.End()
		Expect(space.TryPatch(run.Get(), `spec: {rerun: {count: 1, stages: [biuld]}}`)).To(beRefused("spec.rerun.stages[0]", `did you mean "build"?`))

		disk.open("go")
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.End()).To(HaveSucceeded())
		Expect(space.TryPatch(run.Get(), `spec: {rerun: {count: 0}}`)).To(beRefused("spec.rerun.count", "use 2"))
	})
})
