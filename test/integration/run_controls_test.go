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
		run := startRun(`
			templates:
			  - name: two
			    stages: [{name: a, container: {image: x, script: "mark nested; await go"}}, {name: b, needs: [a], container: {image: x, script: mark later}}]
			stages:
			  - {name: nested, uses: {template: two}}
			  - {name: each, forEach: [item, later], parallelism: 1, container: {image: x, script: "mark ${{ quote(item) }}; await go"}}
			  - {name: plain, container: {image: x, script: "mark plain; await go"}}
			  - {name: next, needs: [plain], container: {image: x, script: mark later}}`)
		Eventually(steps.marks).Should(HaveLen(3))
		run.Patch(`{suspend: true}`)
		Eventually(ns.Stages).Should(HaveEach(HaveField("Spec.Suspend", true)))
		steps.openGate("go")

		run.WaitForStage("plain", api.PhaseSucceeded)
		Consistently(steps.marks).Should(HaveLen(3))
		Expect(run.Status()).To(HaveState(api.PhaseRunning, api.ReasonSuspended))
		run.Patch(`{suspend: false}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(HaveLen(6))
	})

	It("at its creation keeps it from starting, and keeps its params exact", func() {
		run := ns.StartRun("r", `
			suspend: true
			params: {v: {id: 9007199254740993, none: null}}
			workflow: {params: [{name: v, type: object}], stages: [{name: a, sleep: 0s}], outputs: [{name: v, value: "${{ params.v }}"}]}`)
		Eventually(run.Status).Should(HaveState(api.PhasePending, api.ReasonSuspended))
		Expect(ns.Stages()).To(BeEmpty())
		run.Patch(`{suspend: null}`)
		Expect(run.WaitForEnd()).To(HaveOutputs(`v: {id: 9007199254740993, none: null}`))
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
		run = startRun(workflow)
		Eventually(ns.Pods).Should(And(HaveLen(3), HaveEach(HaveField("Status.Phase", corev1.PodRunning))))
	})
	expectAllStopped := func(finallyPhase api.Phase) {
		GinkgoHelper()
		Expect(run.WaitForEnd()).To(And(HaveState(api.PhaseCancelled, api.ReasonCancelled),
			HaveStages(Phases{
				"nested": api.PhaseCancelled,
				"each":   api.PhaseCancelled,
				"next":   api.PhaseOmitted,
				"tidy":   finallyPhase,
			})))
		Expect(ns.Stages()).To(HaveEach(HaveField("Status.Phase", BeElementOf(api.PhaseCancelled, api.PhaseSucceeded))))
		Eventually(ns.Pods).ShouldNot(ContainElement(HaveField("Status.Phase", corev1.PodRunning)))
	}

	It("with Stop runs each finally, innermost first, even if the run is suspended", func() {
		steps.openGate("tidy")
		run.Patch(`{suspend: true, cancel: Stop}`)
		expectAllStopped(api.PhaseSucceeded)
		Expect(steps.marks()).To(Equal([]string{"inner", "outer"}))
	})

	It("with Terminate runs no finally", func() {
		run.Patch(`{cancel: Terminate}`)
		expectAllStopped(api.PhaseOmitted)
		Expect(steps.marks()).To(BeEmpty())
	})

	It("can be changed from Stop to Terminate, but cannot be undone", func() {
		run.Patch(`{cancel: Stop}`)
		Eventually(steps.marks).Should(HaveLen(1))
		Expect(ns.TryPatch(run.Get(), `spec: {cancel: null}`)).To(beRefused("spec.cancel", "cannot be taken back"))
		run.Patch(`{cancel: Terminate}`)
		expectAllStopped(api.PhaseOmitted)
	})
})

var _ = Describe("Rerunning a run", func() {
	// failUntilMended returns a shell command that fails until the spec opens the gate "mended".
	failUntilMended := func() string { return "test -e " + steps.path("mended") }

	It("repeats the failed stages, the named stages, their dependents and finally", func() {
		run := startRun(`
			stages:
			  - {name: set-up, container: {image: x, script: mark set-up}}
			  - {name: apart, container: {image: x, script: "echo kept"}, outputs: [{name: v, stdout: true}]}
			  - {name: test, needs: [set-up], container: {image: x, script: "mark test; ` + failUntilMended() + `"}}
			finally: [{name: teardown, container: {image: x, script: mark teardown}}]
			outputs: [{name: v, value: "${{ stages.apart.outputs.v }}"}]`)
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseFailed))
		first, apart := run.Stage("test"), run.Stage("apart")
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseFailed))

		steps.openGate("mended")
		run.Patch(`{rerun: {count: 2, stages: [set-up]}}`)
		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`v: kept`)))
		Expect(steps.marks()).
			To(Equal([]string{"set-up", "test", "teardown", "test", "teardown", "set-up", "test", "teardown"}))
		Expect(run.Stage("test").UID).NotTo(Equal(first.UID))
		Expect(run.Stage("apart").UID).To(Equal(apart.UID))
		Eventually(ns.Stages).Should(haveNoFinalizers)
	})

	It("keeps the items and the nested stages that succeeded, unless their stage is named", func() {
		run := startRun(`
			templates:
			  - name: two
			    params: [{name: ok, type: boolean}]
			    stages:
			      - {name: a, container: {image: x, script: "mark a-${{ params.ok }}; echo kept"}, outputs: [{name: v, stdout: true}]}
			      - {name: b, needs: [a], container: {image: x, script: "mark b-${{ params.ok }}; ${{ params.ok }} || ` + failUntilMended() + `"}}
			    outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]
			stages: [{name: each, forEach: [true, false], parallelism: 1, uses: {template: two}, with: {ok: "${{ item }}"}}]
			outputs: [{name: v, value: "${{ stages.each.outputs.v }}"}]`)
		run.WaitForEnd()
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseFailed))
		steps.openGate("mended")
		run.Patch(`{rerun: {count: 2}}`)
		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`v: [kept, kept]`)))
		Expect(steps.marks()[4:]).To(Equal([]string{"b-false", "b-false"}))

		run.Patch(`{rerun: {count: 3, stages: [each]}}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()[6:]).To(Equal(steps.marks()[:4]))
	})

	It("works after a cancellation, and is rejected for an active run or an unknown stage", func() {
		ns.Apply(
			api.KindWorkflow, "w", steps.expand(`stages: [{name: build, container: {image: x, script: "await go"}}]`),
		)
		run := ns.StartRun("r", `workflowRef: {name: w}`)
		run.WaitForStage("build", api.PhaseRunning)
		Expect(ns.TryPatch(run.Get(), `spec: {rerun: {count: 1}}`)).To(beRefused("spec.rerun", "has not finished"))
		run.Patch(`{cancel: Terminate}`)
		run.WaitForEnd()
		Expect(ns.TryPatch(run.Get(), `spec: {rerun: {count: 1, stages: [biuld]}}`)).
			To(beRefused("spec.rerun.stages[0]", `did you mean "build"?`))

		steps.openGate("go")
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(ns.TryPatch(run.Get(), `spec: {rerun: {count: 0}}`)).To(beRefused("spec.rerun.count", "use 2"))
	})
})
