package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A daemon", func() {
	const server = `container: {image: x, script: "mark up; exec sleep 600"}`

	It("serves the stages that need it, takes no permit, gets the default pod, and stops before finally", func() {
		run := startRun(`
			parallelism: 1
			defaults: {pod: {labels: {plain: "true"}}}
			templates: [{name: server, daemon: true, ` + server + `}]
			stages:
			  - {name: db, uses: {template: server}}
			  - {name: client, container: {image: x, command: [echo, "${{ stages.db.ip }}"]}, outputs: [{name: ip, stdout: true}]}
			  - {name: never, when: stages.db.phase != 'Running', container: {image: x, script: mark never}}
			finally: [{name: report, sleep: 0s, outputs: [{name: phase, value: "${{ stages.db.phase }}"}]}]
			outputs: [{name: seen, value: "${{ [stages.client.outputs.ip, stages.report.outputs.phase] }}"}]`)

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`seen: [127.0.0.1, Succeeded]`),
			HaveStages(Phases{"db": api.PhaseSucceeded, "never": api.PhaseSkipped})))
		Expect(ns.Pods()).To(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey("plain")))))
	})

	It("fails its run if it dies", func() {
		run := startRun(`
			stages:
			  - {name: db, daemon: true, container: {image: x, script: "await crash; exit 4"}}
			  - {name: client, needs: [db], container: {image: x, script: await go}}
			  - {name: later, needs: [db, client], sleep: 0s}`)
		run.WaitForStage("client", api.PhaseRunning)
		steps.openGate("crash")
		run.WaitForStage("db", api.PhaseFailed)
		steps.openGate("go")
		Expect(run.WaitForEnd()).To(And(
			HaveState(api.PhaseFailed, api.ReasonStageFailed, "stage db", "exit code 4"),
			HaveStages(Phases{"later": api.PhaseOmitted}),
		))
	})

	It("starts again for a rerun, which keeps the stages that succeeded", func() {
		run := startRun(`
			stages:
			  - {name: db, daemon: true, ` + server + `}
			  - {name: good, needs: [db], container: {image: x, script: mark good}}
			  - {name: bad, needs: [db, good], container: {image: x, script: "mark bad; exit 1"}}`)
		run.WaitForEnd()
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.WaitForEnd()).
			To(HaveStages(Phases{"db": api.PhaseSucceeded, "good": api.PhaseSucceeded, "bad": api.PhaseFailed}))
		Expect(steps.marks()).To(ConsistOf("up", "good", "bad", "up", "bad"))
	})

	It("is rejected at admission where a daemon makes no sense", func() {
		Expect(ns.TryApply(api.KindWorkflow, "w", `
			stages:
			  - {name: a, daemon: true, sleep: 1s}
			  - {name: b, daemon: true, forEach: [1], container: {image: x}}
			  - {name: c, daemon: true, container: {image: x, script: a}, outputs: [{name: v}]}
			  - {name: d, container: {image: "${{ stages.e.ip }}"}}
			  - {name: e, container: {image: x}}`),
		).To(beRefused("stages[0].daemon", "stages[1].daemon", "stages[2].daemon", `unknown field "ip"`))
	})
})
