package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// peakConcurrency returns the largest number of steps that were between `mark in` and `mark out` at the same time.
func peakConcurrency() (peak int) {
	running := 0
	for _, mark := range steps.marks() {
		running += map[string]int{"in": 1, "out": -1}[mark]
		peak = max(peak, running)
	}
	return peak
}

var _ = Describe("A loop", func() {
	It("collects outputs in the order of a computed list, and keeps large integers exact", func() {
		Expect(startRun(`
			stages:
			  - name: list
			    container: {image: x, script: "echo [9007199254740993, 1234567, 3]"}
			    outputs: [{name: ids, type: array, stdout: true}]
			  - name: each
			    forEach: stages.list.outputs.ids
			    container:
			      image: x
			      env: [{name: ID, value: "${{ item }}"}]
			      script: 'test ${{ index }} != 0 || sleep 0.2; echo "{\"id\": $ID}"'
			    outputs: [{name: row, type: object, stdout: true}]
			outputs: [{name: rows, value: "${{ stages.each.outputs.row }}"}]`).WaitForEnd(),
		).To(HaveOutputs(`rows: [{id: 9007199254740993}, {id: 1234567}, {id: 3}]`))
		Eventually(ns.Pods).Should(And(HaveLen(4), haveNoFinalizers))
	})

	It("succeeds with an empty list, runs over a matrix, and filters its items", func() {
		Expect(startRun(`
			stages:
			  - {name: none, forEach: [], container: {image: x, script: exit 1}, outputs: [{name: v}]}
			  - name: grid
			    matrix: {size: "range(1, 3)", colour: [red, blue]}
			    when: index != 2
			    sleep: 0s
			    outputs: [{name: v, value: "${{ item.colour }}${{ item.size }}"}]
			outputs:
			  - {name: none, value: "${{ stages.none.outputs.v }}"}
			  - {name: grid, value: "${{ stages.grid.outputs.v }}"}
			  - {name: phases, value: "${{ stages.grid.items.map(i, i.phase) }}"}`).WaitForEnd(),
		).To(HaveOutputs(`{none: [], grid: [red1, red2, blue2], phases: [Succeeded, Succeeded, Skipped, Succeeded]}`))
	})

	It("respects its parallelism, and with parallelism 1 runs items and their retries in order", func() {
		Expect(startRun(
			`stages: [{name: a, forEach: range(6), parallelism: 2, container: {image: x, script: "mark in; sleep 0.1; mark out"}}]`,
		).WaitForEnd()).To(HaveSucceeded())
		Expect(peakConcurrency()).To(BeNumerically("<=", 2))

		Expect(startRun(`
			stages:
			  - name: a
			    forEach: [1, 2]
			    parallelism: 1
			    retry: {limit: 1, backoff: {initial: 100ms}}
			    container: {image: x, script: "mark ${{ item }}.${{ attempt }}; test ${{ attempt }} = 2"}`).WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()[12:]).To(Equal([]string{"1.1", "1.2", "2.1", "2.2"}))
	})

	DescribeTable("with an item that fails", func(policy string, outcome OmegaMatcher, ran ...string) {
		Expect(startRun(`
			stages:
			  - name: a
			    forEach: [0, 3, 0]
			    parallelism: 1
			    ` + policy + `
			    container: {image: x, script: "mark ${{ index }}; echo ok; exit ${{ item }}"}
			    outputs: [{name: v, stdout: true}]
			outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]`).WaitForEnd()).To(outcome)
		Expect(steps.marks()).To(Equal(ran))
	},
		Entry("runs the rest, and fails", "",
			HaveState(api.PhaseFailed, api.ReasonStageFailed, "1 of 3", "item 1", "exit code 3"), "0", "1", "2"),
		Entry("succeeds within maxFailures", "maxFailures: 1",
			And(HaveSucceeded(), HaveOutputs(`v: [ok, null, ok]`)), "0", "1", "2"),
		Entry("stops with failFast", "failFast: true", HaveState(api.PhaseFailed, api.ReasonStageFailed), "0", "1"),
	)

	It("cancels the running items with failFast", func() {
		run := startRun(`stages: [{name: a, forEach: [0, 1], failFast: true, container: {image: x, script: "test ${{ item }} = 1 && exit 1; exec sleep 600"}}]`)
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseFailed))
		Expect(run.Stage("a").Status.Items).
			To(HaveExactElements(HaveField("Phase", api.PhaseCancelled), HaveField("Phase", api.PhaseFailed)))
	})

	It("explains the error when forEach is not a list or has too many items", func() {
		Expect(startRun(`stages: [{name: a, forEach: "fromJSON('7')", sleep: 0s}]`).WaitForEnd()).
			To(HaveState(api.PhaseError, api.ReasonStageError, "forEach", "not a list"))
		Expect(startRun(`stages: [{name: a, matrix: {x: range(2000), z: range(2000)}, sleep: 0s}]`).WaitForEnd()).
			To(HaveState(api.PhaseError, api.ReasonStageError, "1,000,000"))
	})

	It("fails with a message that names the limit when its collected outputs are too large", func() {
		run := startRun(`
			stages:
			  - name: a
			    forEach: range(3)
			    container: {image: x, script: "printf %06000000d 0"}
			    outputs: [{name: v, stdout: true}]
			outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]`)
		Expect(run.WaitForEnd()).To(HaveState(api.PhaseFailed, api.ReasonStageFailed, "stage a", "16 MiB"))
	})

	It("runs as a standalone Stage", func() {
		Expect(runStandaloneStage(`{forEach: [a, b], container: {image: x, command: [echo, "${{ item }}"]}, outputs: [{name: v, stdout: true}]}`)).
			To(And(HaveSucceeded(), HaveOutputs(`v: [a, b]`)))
	})

	Context("that is long", func() {
		It("is split into shards, and collects their outputs", func() {
			Expect(startRun(`
				stages: [{name: a, forEach: range(1050), when: item % 2 == 0, sleep: 0s, outputs: [{name: v, value: "${{ item }}"}]}]
				outputs: [{name: same, value: "${{ stages.a.outputs.v == range(525).map(i, 2 * i) }}"}]`).WaitForEnd()).
				To(HaveOutputs(`same: true`))
			Eventually(ns.Stages).Should(And(HaveLen(12), haveNoFinalizers))
		})

		It("creates shards as needed, shares one parallelism among them, and cancels them all", func() {
			run := startRun(`stages: [{name: a, forEach: range(100000), parallelism: 150, sleep: 1h}]`)
			loop := func() *api.LoopStatus { return ns.Stages()[0].Status.Loop }
			Eventually(ns.Stages).Should(HaveLen(5))
			Eventually(loop).Should(HaveField("Active", int32(150)))
			restartManager()
			Consistently(loop).Should(And(HaveField("Active", int32(150)), HaveField("Shards", int32(4))))

			run.Patch(`{cancel: Stop}`)
			Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
			Expect(ns.Stages()).To(HaveEach(HaveField("Status.Phase", api.PhaseCancelled)))
			Expect(loop().Cancelled).To(BeEquivalentTo(100000))
		})

		It("makes each call once across a restart, and on a rerun only those that failed", func() {
			web := newWebServer()
			run := startRun(web.expand(`
				stages:
				  - name: a
				    forEach: range(210)
				    http: {method: POST, url: "$WEB/count?${{ item }}", successCondition: "item != 205 || response.json > 210"}
				outputs: [{name: codes, value: "${{ stages.a.outputs.statusCode.filter(c, c == 200).size() }}"}]`))
			Eventually(web.receivedRequests).ShouldNot(BeEmpty())
			restartManager()
			Expect(run.WaitForEnd()).To(HaveState(api.PhaseFailed, api.ReasonStageFailed, "item 205"))
			Expect(web.receivedRequests()).To(HaveLen(210))

			run.Patch(`{rerun: {count: 1}}`)
			Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`codes: 210`)))
			Expect(web.receivedRequests()[210:]).To(ConsistOf(HaveField("URI", "/count?205")))
		})

		It("stops creating shards after a failure with failFast", func() {
			status := startRun(`stages: [{name: a, forEach: range(100000), failFast: true, sleep: "${{ item == 150 ? 'soon' : '50ms' }}"}]`).WaitForEnd()
			Expect(status).To(HaveState(api.PhaseError, api.ReasonStageError, "item 150", "soon"))
			Expect(len(ns.Stages())).To(BeNumerically("<", 100))
		})
	})
})
