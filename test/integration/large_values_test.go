package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// expectSmallObjects checks that every run, Stage and TaskSet in the namespace is smaller than 256 KiB.
func expectSmallObjects() {
	GinkgoHelper()
	size := func(object json.Marshaler) int {
		data, _ := object.MarshalJSON()
		return len(data)
	}
	for _, kind := range []string{api.KindWorkflowRun, api.KindStage, api.KindTaskSet} {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(api.GroupVersion.WithKind(kind))
		Expect(ns.List(context.Background(), &list)).To(Succeed())
		for i := range list.Items {
			Expect(size(&list.Items[i])).To(BeNumerically("<", 256<<10), "%s %s", kind, list.Items[i].GetName())
		}
	}
}

var _ = Describe("Large values", func() {
	It("work in expressions, conditions, loops, params and inputs", func() {
		run := startRun(`
			templates:
			  - name: graph
			    params: [{name: list, type: array}, {name: text}, {name: last, type: integer, default: "${{ params.list[size(params.list) - 1] }}"}]
			    stages: [{name: s, sleep: 0s, when: "size(params.text) > 1"}]
			    outputs: [{name: last, value: "${{ params.last }}"}, {name: text, value: "${{ params.text }}"}]
			stages:
			  - name: make
			    container: {image: i, script: 'echo "[$(seq -s, 100000)]" > "$OUTPUTS/list"; seq 200000'}
			    outputs: [{name: list, type: array}, {name: text, stdout: true}]
			  - {name: skipped, when: "size(stages.make.outputs.list) == 0", sleep: 0s}
			  - name: each
			    forEach: stages.make.outputs.list.filter(n, n % 50000 == 0)
			    sleep: 0s
			    outputs: [{name: id, value: "${{ item }}"}]
			  - {name: nest, uses: {template: graph}, with: {list: "${{ stages.make.outputs.list }}", text: "${{ stages.make.outputs.text + '!' }}"}}
			  - name: count
			    inputs: [{name: text, value: "${{ stages.nest.outputs.text }}"}, {name: list, value: "${{ stages.make.outputs.list }}"}]
			    container: {image: i, script: 'cd "$INPUTS"; echo $(grep -c . text) $(tail -c 8 list)'}
			    outputs: [{name: said, stdout: true}]
			outputs:
			  - {name: each, value: "${{ stages.each.outputs.id }}"}
			  - {name: last, value: "${{ stages.nest.outputs.last }}"}
			  - {name: said, value: "${{ stages.count.outputs.said }}"}
			  - {name: text, value: "${{ stages.nest.outputs.text }}"}`)

		status := run.WaitForEnd()
		Expect(status).To(And(HaveSucceeded(), HaveStages(Phases{"skipped": api.PhaseSkipped})))
		Expect(status).To(HaveOutputs(`{each: [50000, 100000], last: 100000, said: "200000 ,100000]"}`))
		Expect(readBlob(status.OutputRefs["text"].Blob)()).To(HaveSuffix("\n200000!"))
		expectSmallObjects()
	})

	It("stay in the status up to 64 KiB, although that exceeds a termination message", func() {
		run := startRun(`stages: [{name: a, container: {image: i, script: "printf %060000d 7"}, outputs: [{name: o, stdout: true}]}]`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs(fmt.Sprintf(`o: "%060000d"`, 7)))
	})

	It("are collected from a long loop and passed as an input, but are too large for env", func() {
		run := startRun(`
			stages:
			  - name: each
			    forEach: range(250)
			    sleep: 0s
			    outputs: [{name: o, value: {i: "${{ index }}", pad: "${{ range(index % 50 == 0 ? 20000 : 200) }}"}}]
			  - name: whole
			    inputs: [{name: all, value: "${{ stages.each.outputs.o }}"}]
			    container: {image: i, script: 'grep -o ''"i":[0-9]*'' "$INPUTS/all" | sort -u | wc -l'}
			    outputs: [{name: count, type: integer, stdout: true}]
			  - name: env
			    allowFailure: true
			    container: {image: i, script: "true", env: [{name: ALL, value: "${{ stages.each.outputs.o }}"}]}
			outputs: [{name: count, value: "${{ stages.whole.outputs.count }}"}, {name: pad, value: "${{ size(stages.each.items[200].outputs.o.pad) }}"}]`)

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs("{count: 250, pad: 20000}")))
		Expect(run.Stage("env").Status).To(HaveState(api.PhaseError, api.ReasonExpression, "limit of 128 KiB", "input"))
		expectSmallObjects()
	})

	It("can come from a response of 5 MiB and be sent as a request body", func() {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			received, _ := io.Copy(io.Discard, r.Body)
			if received > 0 {
				fmt.Fprint(w, received)
			} else {
				fmt.Fprint(w, strings.Repeat("x", 5<<20))
			}
		}))
		DeferCleanup(server.Close)
		run := startRun(`
			stages:
			  - {name: get, http: {url: "` + server.URL + `"}}
			  - name: post
			    http:
			      method: POST
			      url: "` + server.URL + `"
			      body: "${{ stages.get.outputs.body }}"
			      successCondition: response.json == size(stages.get.outputs.body)
			outputs: [{name: sent, value: "${{ stages.post.outputs.body }}"}]`)

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`sent: "5242880"`)))
		expectSmallObjects()
	})

	It("of another namespace cannot be read through the manager", func() {
		secret := startRun(`
			stages: [{name: a, sleep: 0s}]
			outputs: [{name: o, value: "${{ range(20000) }}"}]`).WaitForEnd().OutputRefs["o"]

		other := NewNamespace(admin).StartRun("thief", `
			params: {p: `+string(secret.Value().Raw)+`}
			workflow: {params: [{name: p, type: array}], stages: [{name: a, sleep: 0s, when: "params.p[0] == 0"}]}`)
		Expect(other.WaitForEnd()).To(HaveState(api.PhaseError, api.ReasonStageError, "another namespace"))
	})

	It("do not keep a run from being cancelled while the gateway is down", func() {
		withoutGateway(func() {
			run := startRun(`stages: [{name: big, sleep: 0s, outputs: [{name: o, value: "${{ range(20000) }}"}]}]`)
			Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonGateway))

			run.Patch("{cancel: Stop}")
			Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
		})
	})
})
