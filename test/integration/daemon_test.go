package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A daemon", func() {
	const server = `container: {image: x, script: "mark up; exec sleep 600"}`

	It("serves what needs it, holds no slot, takes only the default pod, and is stopped before finally", func() {
		run := start(`
			parallelism: 1
			defaults: {pod: {labels: {plain: "true"}}}
			templates: [{name: server, daemon: true, ` + server + `}]
			stages:
			  - {name: db, uses: {template: server}}
			  - {name: client, container: {image: x, command: [echo, "${{ stages.db.ip }}"]}, outputs: [{name: ip, stdout: true}]}
			  - {name: never, when: stages.db.phase != 'Running', container: {image: x, script: mark never}}
			finally: [{name: report, sleep: 0s, outputs: [{name: phase, value: "${{ stages.db.phase }}"}]}]
			outputs: [{name: seen, value: "${{ [stages.client.outputs.ip, stages.report.outputs.phase] }}"}]`)

		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`seen: [127.0.0.1, Succeeded]`),
			HaveStages(Phases{"db": api.PhaseSucceeded, "never": api.PhaseSkipped})))
		Expect(space.Pods()).To(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey("plain")))))
	})

	It("fails its run if it dies", func() {
		run := start(`
			stages:
			  - {name: db, daemon: true, container: {image: x, script: "await crash; exit 4"}}
			  - {name: client, needs: [db], container: {image: x, script: await go}}
			  - {name: later, needs: [db, client], sleep: 0s}`)
		run.Await("client", api.PhaseRunning)
		disk.open("crash")
		run.Await("db", api.PhaseFailed)
		disk.open("go")
		Expect(run.End()).To(And(BeIn(api.PhaseFailed, api.ReasonStageFailed, "stage db", "exit code 4"), HaveStages(Phases{"later": api.PhaseOmitted})))
	})

	It("comes up again for a rerun, which keeps what succeeded beside it", func() {
		run := start(`
			stages:
			  - {name: db, daemon: true, ` + server + `}
			  - {name: good, needs: [db], container: {image: x, script: mark good}}
			  - {name: bad, needs: [db, good], container: {image: x, script: "mark bad; exit 1"}}`)
		run.End()
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.End()).To(HaveStages(Phases{"db": api.PhaseSucceeded, "good": api.PhaseSucceeded, "bad": api.PhaseFailed}))
		Expect(disk.trace()).To(ConsistOf("up", "good", "bad", "up", "bad"))
	})

	It("is refused where it could not serve", func() {
		Expect(space.TryApply(api.KindWorkflow, "w", `
			stages:
			  - {name: a, daemon: true, sleep: 1s}
			  - {name: b, daemon: true, forEach: [1], container: {image: x}}
			  - {name: c, daemon: true, container: {image: x, script: a}, outputs: [{name: v}]}
			  - {name: d, container: {image: "${{ stages.e.ip }}"}}
			  - {name: e, container: {image: x}}`),
		).To(beRefused("stages[0].daemon", "stages[1].daemon", "stages[2].daemon", `unknown field "ip"`))
	})
})
