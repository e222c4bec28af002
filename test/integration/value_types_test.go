package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A value keeps its type", func() {
	It("if it is a number that happens to be whole", func() {
		run := startRun(`
			templates:
			  - name: halve
			    params: [{name: rows, type: array}]
			    stages: [{name: wait, sleep: 0s}]
			    outputs: [{name: half, value: "${{ params.rows[0].outputs.score / 2 }}"}]
			stages:
			  - name: sweep
			    forEach: ["1.0", "0.93"]
			    container: {image: x, command: [echo, "${{ item }}"]}
			    outputs: [{name: score, type: number, stdout: true}]
			  - name: whole
			    forEach: ["1"]
			    container: {image: x, command: [echo, "${{ item }}"]}
			    outputs: [{name: score, type: number, stdout: true}]
			  - {name: nested, uses: {template: halve}, with: {rows: "${{ stages.whole.items }}"}}
			  - {name: literal, forEach: [0.5, 1.0], sleep: 0s, outputs: [{name: half, value: "${{ item / 2 }}"}]}
			  - {name: metrics, container: {image: x, command: [echo, '{"acc": 1.0}']}, outputs: [{name: all, type: object, stdout: true}]}
			outputs:
			  - {name: best, value: "${{ stages.sweep.items.sortBy(i, i.outputs.score).reverse()[0].item }}"}
			  - {name: halves, value: "${{ stages.literal.outputs.half + [stages.nested.outputs.half, stages.metrics.outputs.all.acc / 2] }}"}
			  - {name: metrics, value: "${{ stages.metrics.outputs.all }}"}`)
		Expect(run.WaitForEnd()).To(HaveOutputs(`{best: "1.0", halves: [0.25, 0.5, 0.5, 0.5], metrics: {acc: 1}}`))
		Expect(string(run.Status().Outputs["metrics"].Raw)).To(Equal(`{"acc":1}`))
	})

	It("if it is a whole number in an output that declares no type", func() {
		const call = `http: {method: POST, url: $WEB/echo/, body: '{"score": 1.0}'}, ` +
			`outputs: [{name: score, value: "${{ response.json.score }}"}]`
		web := newWebServer()
		run := startRun(web.expand(`
			templates:
			  - name: sweep
			    stages:
			      - name: train
			        forEach: ["1.0", "0.93"]
			        container: {image: x, command: [echo, "${{ item }}"]}
			        outputs: [{name: score, type: number, stdout: true}]
			    outputs:
			      - name: best
			        value: "${{ stages.train.items.sortBy(i, i.outputs.score)[1].outputs.score }}"
			stages:
			  - {name: sweep, uses: {template: sweep}}
			  - {name: call, ` + call + `}
			outputs:
			  - {name: best, value: "${{ stages.sweep.outputs.best }}"}
			  - {name: halves, value: "${{ [stages.sweep.outputs.best / 2, stages.call.outputs.score / 2] }}"}`))
		Expect(run.WaitForEnd()).To(HaveOutputs(`{best: 1, halves: [0.5, 0.5]}`))
		Expect(string(run.Status().Outputs["best"].Raw)).To(Equal("1"))

		ns.Apply(api.KindTaskSet, "alone", web.expand(`tasks: [{name: call, `+call+`}]`))
		Eventually(Getter[api.TaskSet](ns, "alone")).Should(HaveField("Status.Results", ConsistOf(
			HaveField("Outputs", HaveKeyWithValue("score", api.Value{Raw: []byte("1")})))))
	})

	It("if it is a large integer, and keeps all its digits", func() {
		const id = "123456789012345678901234567890"
		const workflow = `
			workflow:
			  params: [{name: id, type: integer}]
			  templates:
			    - name: relay
			      params: [{name: ids, type: array}]
			      stages:
			        - name: echo
			          forEach: params.ids
			          container: {image: x, script: "mark ${{ raw(item) }}; echo ${{ raw(item) }}"}
			          outputs: [{name: id, type: integer, stdout: true}]
			      outputs: [{name: ids, value: "${{ stages.echo.outputs.id }}"}]
			  stages:
			    - {name: relay, uses: {template: relay}, with: {ids: ["${{ params.id }}"]}}
			    - {name: next, allowFailure: true, sleep: "${{ params.id + 1 }}s"}
			  outputs: [{name: ids, value: "${{ stages.relay.outputs.ids }}"}]
			`
		Expect(ns.TryApply(api.KindWorkflowRun, "bare", workflow+"params: {id: "+id+"}")).
			To(MatchError(ContainSubstring("spec.params.id: Invalid value: Kubernetes rounds")))

		run := ns.StartRun("quoted", steps.expand(workflow+`params: {id: "`+id+`"}`))
		Expect(string(run.WaitForEnd().Outputs["ids"].Raw)).To(Equal("[" + id + "]"))
		Expect(steps.marks()).To(ConsistOf(id))
		Expect(run.Stage("next").Status).
			To(HaveState(api.PhaseError, api.ReasonExpression, id+" is too large to compute with"))
	})

	It("if it is an empty list of artifacts, which arrives as an empty folder", func() {
		run := startRun(`
			templates:
			  - name: read
			    params: [{name: files, type: array}]
			    inputs: [{name: files, value: "${{ params.files }}"}]
			    container: {image: x, script: 'rmdir "$INPUTS/files"'}
			  - name: typed
			    params: [{name: files, type: artifact, default: []}]
			    uses: {template: read}
			    with: {files: "${{ dyn(params.files) }}"}
			  - name: graph
			    params: [{name: files, type: array}]
			    stages: [{name: inner, uses: {template: read}, with: {files: "${{ params.files.filter(f, f != null) }}"}}]
			    outputs: [{name: files, value: "${{ params.files }}"}]
			stages:
			  - {name: none, forEach: range(0), container: {image: x, script: "true"}, outputs: [{name: part, type: artifact}]}
			  - {name: param, uses: {template: read}, with: {files: "${{ stages.none.outputs.part }}"}}
			  - {name: items, uses: {template: read}, with: {files: "${{ stages.none.items.map(i, i.outputs.part) }}"}}
			  - {name: nested, uses: {template: graph}, with: {files: "${{ stages.none.outputs.part }}"}}
			  - {name: back, uses: {template: read}, with: {files: "${{ stages.nested.outputs.files }}"}}
			  - {name: literal, uses: {template: typed}}
			  - {name: json, inputs: [{name: list, value: []}], container: {image: x, script: 'grep -qxF "[]" "$INPUTS/list"'}}
			outputs: [{name: files, value: "${{ stages.nested.outputs.files }}"}]`)
		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`files: []`)))
	})

	It("if it is a map of artifacts that are all missing, which arrives as an empty folder", func() {
		run := startRun(`
			stages:
			  - name: train
			    forEach: [a]
			    maxFailures: 1
			    container: {image: x, script: "false"}
			    outputs: [{name: model, type: artifact}, {name: note}]
			  - name: read
			    inputs:
			      - {name: yaml, value: {first: "${{ stages.train.outputs.model[0] }}"}}
			      - {name: cel, value: "${{ {'first': stages.train.outputs.model[0]} }}"}
			      - {name: json, value: {first: "${{ stages.train.outputs.note[0] }}"}}
			    container: {image: x, script: 'cd "$INPUTS"; rmdir yaml cel; grep -q null json'}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
	})
})

var _ = Describe("A run's time zone", func() {
	It("applies to strftime in params, stages, nested runs and outputs", func() {
		const day = `"${{ strftime(run.scheduledAt, '%d') }}"`
		run := ns.StartRun("r", `
			scheduledAt: "2026-03-29T23:30:00Z"
			timeZone: Europe/Berlin
			workflow:
			  params: [{name: day, default: `+day+`}]
			  templates:
			    - name: graph
			      stages: [{name: s, sleep: 0s, outputs: [{name: day, value: `+day+`}]}]
			      outputs: [{name: day, value: "${{ stages.s.outputs.day }}"}]
			  stages: [{name: nested, uses: {template: graph}}]
			  outputs: [{name: days, value: ["${{ params.day }}", "${{ stages.nested.outputs.day }}", `+day+`]}]`)
		Expect(run.WaitForEnd()).To(HaveOutputs(`days: ["30", "30", "30"]`))
	})
})
