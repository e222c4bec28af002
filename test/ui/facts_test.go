package ui

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
)

var _ = Describe("The facts on a page", func() {
	It("include the runs that only history has", func() {
		space.Apply(api.KindWorkflow, "nightly", `
			params: [{name: good, type: boolean}]
			ttl: {succeeded: 0s}
			stages: [{name: a, when: "!params.good", fail: broken}]`)
		space.StartRun("older", `{workflowRef: {name: nightly}, params: {good: false}}`).End()
		space.StartRun("newer", `{workflowRef: {name: nightly}, params: {good: true}}`)
		Eventually(space.Runs).Should(HaveExactElements(HaveField("Name", "older")))
		Eventually(ui.get).WithArguments("workflows").Should(shows("nightly 1 Succeeded"))
		Expect(ui.get("workflows/nightly")).To(shows("Latest runs Succeeded newer [^F]* Failed older [^F]* Its runs"))
	})

	It("tell skipped stages from omitted ones in a graph of over 200, also in history", func() {
		stages := []string{`{name: broken, fail: why}`, `{name: after, needs: [broken], sleep: 0s}`}
		for i := range 200 {
			stages = append(stages, fmt.Sprintf(`{name: s%d, when: "false", sleep: 0s}`, i))
		}
		run := space.Start(`stages: [` + strings.Join(stages, ", ") + `]`)
		run.End()
		counted := And(shows("Stages Failed 1 Omitted 1 Skipped 200"), Not(shows("Not run")))
		Eventually(ui.get).WithArguments("runs/run-1").Should(counted)
		Eventually(ui.get).WithArguments("history").Should(shows("run-1"))
		space.Remove(run.Get())
		Eventually(ui.get).WithArguments("runs/run-1").Should(And(counted, shows("as history has it")))
	})

	It("count the waits of a run and of a loop's items as waiting, and name them afterwards", func() {
		holder := space.Start(`
			locks: [{name: whole}]
			stages:
			- {name: hold, approval: {}, locks: [{name: each}]}
			- {name: linger, needs: [hold], approval: {}}`)
		holder.Await("hold", api.PhaseWaiting)
		answer := func(stage string) {
			GinkgoHelper()
			Eventually(ui.get).WithArguments("runs/run-1?stage=" + stage).Should(shows("Approve Reject"))
			Expect(ui.order(holder, "approve", "stage", stage, "question", string(holder.Stage(stage).UID))).To(shows())
		}
		looping := space.Start(`
			stages:
			- name: loop
			  forEach: [0, 1]
			  locks: [{name: each}]
			  retry: {limit: 1, backoff: {initial: 1s}}
			  container: {image: x, script: 'test ${{ item }} = 0 -o ${{ attempt }} = 2'}`)
		blocked := space.Start(`{locks: [{name: whole}], stages: [{name: a, sleep: 0s}]}`)
		Eventually(ui.get).WithArguments("runs/run-2?view=timeline").
			Should(shows("path: 0ms working", `loop ◆ .*lock \d`))
		Eventually(ui.get).WithArguments("runs/run-3?view=timeline").Should(shows(`The run itself lock \d`))
		answer("hold")
		answer("linger")
		looping.End()
		blocked.End()
		Eventually(ui.get).WithArguments("runs/run-2?view=timeline").Should(
			shows(`Succeeded`, `loop ◆ [^#]*lock \d[^#]*#1 slowest`, `#1 slowest [^#]*backoff \d`))
		Expect(ui.get("runs/run-3?view=timeline")).To(shows(`The run itself lock \d`))
		Expect(ui.get("runs/run-1?view=timeline")).To(shows(`hold ◆ .*approval \d.* linger`))
	})

	It("count an approval in a loop of nested runs as waiting", func() {
		space.Start(`
			templates: [{name: graph, stages: [{name: ask, approval: {}}]}]
			stages: [{name: sites, forEach: [a, b], uses: {template: graph}}]`)
		Eventually(ui.get).WithArguments("runs/run-1?view=timeline").
			Should(shows("path: 0ms working", `sites ◆ .*approval \d`))
	})

	It("include each earlier round with who answered in it, also once the run is deleted", func() {
		run := space.Start(asking)
		for _, answer := range []string{"reject", "approve"} {
			Eventually(ui.get).WithArguments("runs/run-1?stage=ask").Should(shows("Approve Reject"))
			question := string(run.Stage("ask").UID)
			Expect(ui.order(run, answer, "stage", "ask", "question", question, "message", "I "+answer)).To(shows())
			run.End()
			if answer == "reject" {
				Expect(ui.order(run, "rerun")).To(shows())
			}
		}
		look := func() {
			GinkgoHelper()
			Eventually(ui.get).WithArguments("runs/run-1?stage=ask").
				Should(shows("First run Failed Rerun 1 Succeeded", "Approved by"))
			Expect(ui.get("runs/run-1?stage=ask&round=0")).To(And(
				shows("run-1 Failed", "an earlier round", `Rejected by \S+ : I reject`), Not(shows("Resubmit"))))
			Expect(ui.get("runs/run-1?round=7")).To(says(http.StatusBadRequest, "nothing is left of a round 7"))
		}
		look()
		space.Remove(run.Get())
		Eventually(ui.get).WithArguments("runs/run-1").Should(shows("as history has it"))
		look()
	})

	It("say when a log is cut, and only then", func() {
		space.Start(`
			stages: [{name: say, forEach: [2000, 2001], container: {image: x, script: 'seq ${{ item }}'}}]`).End()
		Eventually(ui.get).WithArguments("runs/run-1?stage=say").Should(shows("2 of 2 ended"))
		for item, want := range []struct{ cut, first string }{{"", "1\n"}, {"true", "2\n"}} {
			got := ui.get(fmt.Sprint("runs/run-1/log?stage=say%23", item))
			Expect(got.Header.Get("Windlass-Cut")).To(Equal(want.cut))
			Expect(got.Body).To(HavePrefix(want.first))
			Expect(strings.Count(got.Body, "\n")).To(Equal(2000))
		}
	})

	It("are the params and the definition that a run really had", func() {
		const edited = `{params: [{name: who, default: "${{ run.name }}"}], stages: [{name: a, sleep: 0s}]}`
		space.Apply(api.KindWorkflow, "w", `stages: [{name: a, sleep: 0s}]`)
		space.StartRun("tried", `{workflowRef: {name: w}, definitions: {w: `+edited+`}}`).End()
		Expect(ui.get("runs/tried")).To(shows("Params who tried", "Tries an edit of w"))
	})

	It("are those that a run is started with", func() {
		space.Apply(api.KindWorkflow, "w", `
			params: [{name: env, default: production}]
			stages: [{name: a, sleep: 0s}]`)
		shownEarlier := url.Values{"version": {"earlier"}, "value.env": {"staging"}}
		Expect(ui.request(http.MethodPost, "workflows/w", shownEarlier)).
			To(says(http.StatusBadRequest, "params have changed"))
		Expect(space.Runs()).To(BeEmpty())
	})
})
