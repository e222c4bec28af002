package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("The cache", func() {
	pipeline := func(name, source, cache string) Run {
		GinkgoHelper()
		return space.StartRun(name, disk.script(fmt.Sprintf(`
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

	It("goes by the inputs' content, and outlives the run that filled it", func() {
		first := pipeline("first", "one", "{}")
		Expect(first.End()).To(HaveSucceeded())
		source := *first.Stage("fetch").Status.Outputs["src"].Artifact().Blob
		space.Remove(first.Get())
		Eventually(gone(source)).Should(BeTrue())

		same := pipeline("same", "one", "{}")
		Expect(same.End()).To(HaveOutputs("text: one"))
		Expect(same.Stage("build").Status).To(BeIn(api.PhaseSucceeded, api.ReasonCached))
		Expect(disk.trace()).To(HaveLen(1))

		Expect(pipeline("changed", "two", "{}").End()).To(HaveOutputs("text: two"))
		Expect(pipeline("too-old", "one", "{maxAge: 1ms}").End()).To(HaveSucceeded())
		Expect(disk.trace()).To(HaveLen(3))
	})

	It("goes by a key alone if there is one, within one namespace", func() {
		Expect(pipeline("first", "one", "{key: k}").End()).To(HaveSucceeded())
		Expect(pipeline("second", "two", "{key: k}").End()).To(HaveOutputs("text: one"))

		space = NewSpace(admin)
		Expect(pipeline("elsewhere", "two", "{key: k}").End()).To(HaveOutputs("text: two"))
	})

	It("runs a graph whose key has an entry without an output that is read", func() {
		run := start(`
			templates: [{name: graph, stages: [{name: s, container: {image: i, script: mark graph}}], outputs: [{name: o, value: made}]}]
			stages:
			  - {name: other, cache: {key: k}, container: {image: i, script: mark other}}
			  - {name: once, needs: [other], cache: {key: k}, uses: {template: graph}}
			  - {name: twice, needs: [once], cache: {key: k}, uses: {template: graph}}
			outputs: [{name: o, value: "${{ stages.once.outputs.o + stages.twice.outputs.o }}"}]`)
		Expect(run.End()).To(HaveOutputs("o: mademade"))
		Expect(disk.trace()).To(Equal([]string{"other", "graph"}))
	})

	It("keeps each item, a success on a later attempt and a graph, but no failure", func() {
		const workflow = `
			templates: [{name: graph, stages: [{name: s, container: {image: i, script: mark graph}}]}]
			stages:
			  - {name: items, forEach: %s, cache: {}, container: {image: i, script: "mark item${{ item }}"}}
			  - {name: late, cache: {}, retry: {limit: 1, backoff: {initial: 1ms}}, container: {image: i, script: "mark late; test ${{ attempt }} = 2"}}
			  - {name: fails, cache: {}, allowFailure: true, container: {image: i, script: "mark fails; false"}}`
		Expect(start(fmt.Sprintf(workflow, "[1, 2]")).End()).To(HaveSucceeded())
		Expect(start(fmt.Sprintf(workflow, "[3, 2]")).End()).To(HaveSucceeded())
		Expect(start(fmt.Sprintf(workflow, "[]") + `
			  - {name: once, cache: {}, uses: {template: graph}}
			  - {name: twice, needs: [once], cache: {}, uses: {template: graph}}`).End()).To(HaveSucceeded())

		Expect(disk.trace()).To(ConsistOf("item1", "item2", "item3", "late", "late", "fails", "fails", "fails", "graph"))
	})
})
