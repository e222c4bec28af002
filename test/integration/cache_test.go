package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("The cache", func() {
	startPipeline := func(name, source, cache string) Run {
		GinkgoHelper()
		return ns.StartRun(name, steps.expand(fmt.Sprintf(`
			workflow:
			  stages:
			    - name: fetch
			      container: {image: i, script: 'echo %s > "$OUTPUTS/src"'}
			      outputs: [{name: src, type: artifact}]
			    - name: build
			      cache: %s
			      inputs: [{name: src, value: "${{ stages.fetch.outputs.src }}"}]
			      container: {image: i, script: 'mark built; cp "$INPUTS/src" "$OUTPUTS/app"'}
			      outputs: [{name: app, type: artifact}]
			    - name: use
			      inputs: [{name: app, value: "${{ stages.build.outputs.app }}"}]
			      container: {image: i, script: 'cat "$INPUTS/app"'}
			      outputs: [{name: text, stdout: true}]
			  outputs: [{name: text, value: "${{ stages.use.outputs.text }}"}]`, source, cache)))
	}

	It("is keyed by the content of the inputs, and keeps an entry after its run is deleted", func() {
		first := startPipeline("first", "one", "{}")
		Expect(first.WaitForEnd()).To(HaveSucceeded())
		source := *first.Stage("fetch").Status.Outputs["src"].Artifact().Blob
		ns.MustDelete(first.Get())
		Eventually(isBlobDeleted(source)).Should(BeTrue())

		same := startPipeline("same", "one", "{}")
		Expect(same.WaitForEnd()).To(HaveOutputs("text: one"))
		Expect(same.Stage("build").Status).To(HaveState(api.PhaseSucceeded, api.ReasonCached))
		Expect(steps.marks()).To(HaveLen(1))

		Expect(startPipeline("changed", "two", "{}").WaitForEnd()).To(HaveOutputs("text: two"))
		Expect(startPipeline("too-old", "one", "{maxAge: 1ms}").WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(HaveLen(3))
	})

	It("uses only the explicit key if there is one, and is not shared between namespaces", func() {
		Expect(startPipeline("first", "one", "{key: k}").WaitForEnd()).To(HaveSucceeded())
		Expect(startPipeline("second", "two", "{key: k}").WaitForEnd()).To(HaveOutputs("text: one"))

		ns = NewNamespace(admin)
		Expect(startPipeline("elsewhere", "two", "{key: k}").WaitForEnd()).To(HaveOutputs("text: two"))
	})

	It("runs a graph again if the entry for its key lacks an output that the workflow reads", func() {
		run := startRun(`
			templates: [{name: graph, stages: [{name: s, container: {image: i, script: mark graph}}], outputs: [{name: o, value: made}]}]
			stages:
			  - {name: other, cache: {key: k}, container: {image: i, script: mark other}}
			  - {name: once, needs: [other], cache: {key: k}, uses: {template: graph}}
			  - {name: twice, needs: [once], cache: {key: k}, uses: {template: graph}}
			outputs: [{name: o, value: "${{ stages.once.outputs.o + stages.twice.outputs.o }}"}]`)
		Expect(run.WaitForEnd()).To(HaveOutputs("o: mademade"))
		Expect(steps.marks()).To(Equal([]string{"other", "graph"}))
	})

	It("stores each item, a success after a retry and a graph, but never a failure", func() {
		const workflow = `
			templates: [{name: graph, stages: [{name: s, container: {image: i, script: mark graph}}]}]
			stages:
			  - {name: items, forEach: %s, cache: {}, container: {image: i, script: "mark item${{ item }}"}}
			  - {name: late, cache: {}, retry: {limit: 1, backoff: {initial: 1ms}}, container: {image: i, script: "mark late; test ${{ attempt }} = 2"}}
			  - {name: fails, cache: {}, allowFailure: true, container: {image: i, script: "mark fails; false"}}`
		Expect(startRun(fmt.Sprintf(workflow, "[1, 2]")).WaitForEnd()).To(HaveSucceeded())
		Expect(startRun(fmt.Sprintf(workflow, "[3, 2]")).WaitForEnd()).To(HaveSucceeded())
		Expect(startRun(fmt.Sprintf(workflow, "[]") + `
			  - {name: once, cache: {}, uses: {template: graph}}
			  - {name: twice, needs: [once], cache: {}, uses: {template: graph}}`).WaitForEnd()).To(HaveSucceeded())

		Expect(steps.marks()).
			To(ConsistOf("item1", "item2", "item3", "late", "late", "fails", "fails", "fails", "graph"))
	})
})
