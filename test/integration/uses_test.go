package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

const library = `
	templates:
	  - name: greet
	    params: [{name: who}, {name: greeting, default: hello}]
	    container: {image: x, command: [echo, "${{ params.greeting }} ${{ params.who }} from ${{ run.name }}"]}
	    outputs: [{name: line, stdout: true}]`

var _ = Describe("A stage that uses", func() {
	It("a template with one workload costs no nested run, in a loop too", func() {
		Expect(start(library + `
			  - {name: shout, params: [{name: who}], uses: {template: greet}, with: {who: "${{ params.who.upperAscii() }}", greeting: hey}}
			params: [{name: who, default: "$${{ 1 }}"}]
			stages:
			  - {name: one, uses: {template: greet}, with: {who: "${{ params.who }}"}}
			  - {name: many, forEach: [a, b], uses: {template: shout}, with: {who: "${{ item }}"}}
			outputs: [{name: lines, value: "${{ [stages.one.outputs.line] + stages.many.outputs.line }}"}]`).End(),
		).To(HaveOutputs(`lines: ["hello ${{ 1 }} from run-1", hey A from run-1, hey B from run-1]`))
		Expect(space.Runs()).To(HaveLen(1))
	})

	It("has its own policy win over the template's, and that over the defaults, each in its own scope", func() {
		start(`
			params: [{name: tries, type: integer, default: 1}]
			defaults: {retry: {limit: "${{ params.tries }}", backoff: {initial: 1ms}}}
			templates:
			  - {name: plain, params: [{name: word}], container: {image: x, script: "mark ${{ quote(params.word) }}; exit 1"}}
			  - name: stubborn
			    params: [{name: word}, {name: tries, type: integer, default: 2}]
			    retry: {limit: "${{ params.tries }}", backoff: {initial: 1ms}}
			    uses: {template: plain}
			    with: {word: "${{ params.word }}"}
			  - {name: graph, stages: [{name: inner, uses: {template: plain}, with: {word: nested}}]}
			stages:
			  - {name: a, uses: {template: plain}, with: {word: default}}
			  - {name: b, uses: {template: stubborn}, with: {word: template}}
			  - {name: c, uses: {template: stubborn}, with: {word: caller}, retry: {limit: "${{ params.tries - 1 }}"}}
			  - {name: d, uses: {template: graph}}`).End()
		Expect(disk.trace()).To(ConsistOf("default", "default", "template", "template", "template", "caller", "nested", "nested"))
	})

	It("a graph recurses, even with one slot", func() {
		run := start(`
			parallelism: 1
			templates:
			  - name: sum
			    params: [{name: to, type: integer}]
			    stages:
			      - {name: rest, when: params.to > 1, uses: {template: sum}, with: {to: "${{ params.to - 1 }}"}}
			      - name: add
			        container: {image: x, script: "echo ${{ params.to + stages.rest.outputs.?total.orValue(0) }}"}
			        outputs: [{name: total, type: integer, stdout: true}]
			    outputs: [{name: total, value: "${{ stages.add.outputs.total }}"}]
			stages: [{name: top, uses: {template: sum}, with: {to: 4}}]
			outputs: [{name: total, value: "${{ stages.top.outputs.total }}"}]`)
		Expect(run.End()).To(HaveOutputs(`total: 10`))
		Eventually(space.Runs).Should(And(HaveLen(5), released))
		Expect(space.Pods()).To(HaveEach(HaveField("Labels", HaveKeyWithValue(api.LabelRun, run.Name))))

		space.Remove(run.Get())
		Eventually(space.Runs).Should(BeEmpty())
	})

	It("a loop inside a loop gets lists of lists", func() {
		Expect(start(`
			templates: [{name: row, params: [{name: of, type: integer}], forEach: [1, 2], sleep: 0s, outputs: [{name: v, value: "${{ params.of * item }}"}]}]
			stages: [{name: table, forEach: [10, 100], uses: {template: row}, with: {of: "${{ item }}"}}]
			outputs: [{name: v, value: "${{ stages.table.outputs.v }}"}]`).End()).To(HaveOutputs(`v: [[10, 20], [100, 200]]`))
	})

	It("a recursion that does not end stops at the limit, and the cause reaches the top", func() {
		Expect(start(`
			templates: [{name: down, stages: [{name: deeper, when: run.name != '', uses: {template: down}}]}]
			stages: [{name: top, uses: {template: down}}]`).End()).To(BeIn(api.PhaseError, api.ReasonStageError, "stage top", "100 levels"))
		Expect(space.Runs()).To(HaveLen(101))
	})

	It("other Workflows waits for them, and freezes them all at the start", func() {
		run := start(`
			stages:
			  - {name: first, container: {image: x, script: await go}}
			  - {name: second, needs: [first], uses: {workflow: whole}, with: {who: you}}
			outputs: [{name: line, value: "${{ stages.second.outputs.line }}"}]`)
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonWorkflowNotFound, "whole"))
		space.Apply(api.KindWorkflow, "whole", `
			params: [{name: who}]
			stages: [{name: a, uses: {workflow: library, template: greet}, with: {who: "${{ params.who }}"}}]
			outputs: [{name: line, value: "${{ stages.a.outputs.line }}"}]`)
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonWorkflowNotFound, "library"))
		space.Apply(api.KindWorkflow, "library", library)
		run.Await("first", api.PhaseRunning)

		space.Remove(&api.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "library"}})
		withoutManager(func() { disk.open("go") })
		Expect(run.End()).To(HaveOutputs(`line: hello you from run-1`))
	})

	It("makes its Workflow ready only while all that it reaches exists and fits", func() {
		workflow := Getter[api.Workflow](space, "top")
		reason := func(word string) OmegaMatcher {
			return HaveField("Status.Conditions", ConsistOf(HaveField("Reason", word)))
		}
		space.Apply(api.KindWorkflow, "top", `stages: [{name: a, uses: {workflow: middle}}]`)
		space.Apply(api.KindWorkflow, "middle", `stages: [{name: a, uses: {workflow: library, template: greet}, with: {who: you}}]`)
		Eventually(workflow).Should(reason(api.ReasonWorkflowNotFound))
		space.Apply(api.KindWorkflow, "library", library)
		Eventually(workflow).Should(reason(api.ReasonCompiled))
		space.Apply(api.KindWorkflow, "library", `templates: [{name: other, sleep: 1s}]`)
		Eventually(workflow).Should(reason(api.ReasonInvalidSpec))
	})

	It("is checked at admission against a Workflow that exists", func() {
		space.Apply(api.KindWorkflow, "library", library)
		Expect(space.TryApply(api.KindWorkflow, "w", `stages: [{name: a, uses: {workflow: library, template: greet}, with: {whom: you}}]`)).
			To(beRefused("spec.stages[0].with.who: Required", `did you mean "who"?`))
		Expect(space.TryApply(api.KindWorkflow, "w", `stages: [{name: a, uses: {workflow: w}}]`)).To(beRefused("spec.stages[0].uses", "no end"))
	})

	It("a template runs alone", func() {
		space.Apply(api.KindWorkflow, "library", library)
		Expect(alone(`{uses: {workflow: library, template: greet}, with: {who: you}}`)).
			To(HaveField("Outputs", HaveKeyWithValue("line", HaveField("Raw", ContainSubstring("hello you")))))
	})

	It("a graph times out as a whole, after the graph's own finally", func() {
		run := start(`
			templates: [{name: slow, stages: [{name: nap, sleep: 1h}], finally: [{name: tidy, container: {image: x, script: mark tidy}}]}]
			stages: [{name: a, timeout: 2s, uses: {template: slow}}]`)
		Expect(run.End()).To(BeIn(api.PhaseFailed, api.ReasonStageFailed, "timed out"))
		Expect(disk.trace()).To(Equal([]string{"tidy"}))
	})

	It("a graph takes its user's parallelism when the user's condition reads a large value", func() {
		Expect(start(`
			templates: [{name: graph, stages: [{name: inner, container: {image: x, script: mark ran}}]}]
			stages:
			  - {name: big, container: {image: x, script: "printf %0100000d 0"}, outputs: [{name: text, stdout: true}]}
			  - {name: a, when: size(stages.big.outputs.text) > 0, parallelism: 1, uses: {template: graph}}`).End()).To(HaveSucceeded())
		Expect(disk.trace()).To(Equal([]string{"ran"}))
	})
})
