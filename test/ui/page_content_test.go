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

var _ = Describe("A page", func() {
	It("includes the runs that exist only in history", func() {
		ns.Apply(api.KindWorkflow, "nightly", `
			params: [{name: good, type: boolean}]
			ttl: {succeeded: 0s}
			stages: [{name: a, when: "!params.good", fail: broken}]`)
		ns.StartRun("older", `{workflowRef: {name: nightly}, params: {good: false}}`).WaitForEnd()
		ns.StartRun("newer", `{workflowRef: {name: nightly}, params: {good: true}}`)
		Eventually(ns.Runs).Should(HaveExactElements(HaveField("Name", "older")))
		Eventually(ui.get).WithArguments("workflows").Should(showText("nightly 1 Succeeded"))
		Expect(ui.get("workflows/nightly")).
			To(showText("Latest runs Succeeded newer [^F]* Failed older [^F]* Its runs"))
	})

	It("tells skipped stages from omitted ones in a graph of over 200, also in history", func() {
		stages := []string{`{name: broken, fail: why}`, `{name: after, needs: [broken], sleep: 0s}`}
		for i := range 200 {
			stages = append(stages, fmt.Sprintf(`{name: s%d, when: "false", sleep: 0s}`, i))
		}
		run := ns.Start(`stages: [` + strings.Join(stages, ", ") + `]`)
		run.WaitForEnd()
		counted := And(showText("Stages Failed 1 Omitted 1 Skipped 200"), Not(showText("Not run")))
		Eventually(ui.get).WithArguments("runs/run-1").Should(counted)
		Eventually(ui.get).WithArguments("history").Should(showText("run-1"))
		ns.MustDelete(run.Get())
		Eventually(ui.get).WithArguments("runs/run-1").Should(And(counted, showText("as history has it")))
	})

	It("counts the waits of a run and of a loop's items as waiting, and names them afterwards", func() {
		holder := ns.Start(`
			locks: [{name: whole}]
			stages:
			- {name: hold, approval: {}, locks: [{name: each}]}
			- {name: linger, needs: [hold], approval: {}}`)
		holder.WaitForStage("hold", api.PhaseWaiting)
		answer := func(stage string) {
			GinkgoHelper()
			Eventually(ui.get).WithArguments("runs/run-1?stage=" + stage).Should(showText("Approve Reject"))
			Expect(ui.submitAction(holder, "approve", "stage", stage, "question", string(holder.Stage(stage).UID))).
				To(showText())
		}
		looping := ns.Start(`
			stages:
			- name: loop
			  forEach: [0, 1]
			  locks: [{name: each}]
			  retry: {limit: 1, backoff: {initial: 1s}}
			  container: {image: x, script: 'test ${{ item }} = 0 -o ${{ attempt }} = 2'}`)
		blocked := ns.Start(`{locks: [{name: whole}], stages: [{name: a, sleep: 0s}]}`)
		Eventually(ui.get).WithArguments("runs/run-2?view=timeline").
			Should(showText("path: 0ms working", `loop ◆ .*lock \d`))
		Eventually(ui.get).WithArguments("runs/run-3?view=timeline").Should(showText(`The run itself lock \d`))
		answer("hold")
		answer("linger")
		looping.WaitForEnd()
		blocked.WaitForEnd()
		Eventually(ui.get).WithArguments("runs/run-2?view=timeline").Should(
			showText(`Succeeded`, `loop ◆ [^#]*lock \d[^#]*#1 slowest`, `#1 slowest [^#]*backoff \d`))
		Expect(ui.get("runs/run-3?view=timeline")).To(showText(`The run itself lock \d`))
		Expect(ui.get("runs/run-1?view=timeline")).To(showText(`hold ◆ .*approval \d.* linger`))
	})

	It("counts an approval in a loop of nested runs as waiting", func() {
		ns.Start(`
			templates: [{name: graph, stages: [{name: ask, approval: {}}]}]
			stages: [{name: sites, forEach: [a, b], uses: {template: graph}}]`)
		Eventually(ui.get).WithArguments("runs/run-1?view=timeline").
			Should(showText("path: 0ms working", `sites ◆ .*approval \d`))
	})

	It("shows each earlier round and who answered in it, also after the run is deleted", func() {
		run := ns.Start(approvalWorkflow)
		for _, answer := range []string{"reject", "approve"} {
			Eventually(ui.get).WithArguments("runs/run-1?stage=ask").Should(showText("Approve Reject"))
			question := string(run.Stage("ask").UID)
			Expect(ui.submitAction(run, answer, "stage", "ask", "question", question, "message", "I "+answer)).
				To(showText())
			run.WaitForEnd()
			if answer == "reject" {
				Expect(ui.submitAction(run, "rerun")).To(showText())
			}
		}
		expectRounds := func() {
			GinkgoHelper()
			Eventually(ui.get).WithArguments("runs/run-1?stage=ask").
				Should(showText("First run Failed Rerun 1 Succeeded", "Approved by"))
			Expect(ui.get("runs/run-1?stage=ask&round=0")).To(And(
				showText("run-1 Failed", "an earlier round", `Rejected by \S+ : I reject`), Not(showText("Resubmit"))))
			Expect(ui.get("runs/run-1?round=7")).To(haveResponse(http.StatusBadRequest, "nothing is left of a round 7"))
		}
		expectRounds()
		ns.MustDelete(run.Get())
		Eventually(ui.get).WithArguments("runs/run-1").Should(showText("as history has it"))
		expectRounds()
	})

	It("says that a log is truncated only when it is", func() {
		ns.Start(`
			stages: [{name: say, forEach: [2000, 2001], container: {image: x, script: 'seq ${{ item }}'}}]`).WaitForEnd()
		Eventually(ui.get).WithArguments("runs/run-1?stage=say").Should(showText("2 of 2 ended"))
		for item, want := range []struct{ cut, first string }{{"", "1\n"}, {"true", "2\n"}} {
			got := ui.get(fmt.Sprint("runs/run-1/log?stage=say%23", item))
			Expect(got.Header.Get("Windlass-Cut")).To(Equal(want.cut))
			Expect(got.Body).To(HavePrefix(want.first))
			Expect(strings.Count(got.Body, "\n")).To(Equal(2000))
		}
	})

	It("shows the params and the definition that a run really had", func() {
		const edited = `{params: [{name: who, default: "${{ run.name }}"}], stages: [{name: a, sleep: 0s}]}`
		ns.Apply(api.KindWorkflow, "w", `stages: [{name: a, sleep: 0s}]`)
		ns.StartRun("tried", `{workflowRef: {name: w}, definitions: {w: `+edited+`}}`).WaitForEnd()
		Expect(ui.get("runs/tried")).To(showText("Params who tried", "Tries an edit of w"))
	})

	It("starts no run if the Workflow's params have changed since the form was shown", func() {
		ns.Apply(api.KindWorkflow, "w", `
			params: [{name: env, default: production}]
			stages: [{name: a, sleep: 0s}]`)
		shownEarlier := url.Values{"version": {"earlier"}, "value.env": {"staging"}}
		Expect(ui.request(http.MethodPost, "workflows/w", shownEarlier)).
			To(haveResponse(http.StatusBadRequest, "params have changed"))
		Expect(ns.Runs()).To(BeEmpty())
	})
})
