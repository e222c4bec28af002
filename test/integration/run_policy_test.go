package integration

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A run's policy", func() {
	It("tells finally how the stages ended, and keeps their outcome", func() {
		status := startRun(`
			stages: [{name: a, container: {image: x, script: exit 3}}, {name: b, needs: [a], sleep: 0s}]
			finally:
			  - {name: cheer, when: run.phase == 'Succeeded', sleep: 0s}
			  - name: report
			    sleep: 0s
			    outputs: [{name: v, value: "${{ [run.phase, run.failures[0].stage, stages.b.phase, run.duration > duration('0s')] }}"}]
			outputs: [{name: v, value: "${{ stages.report.outputs.v }}"}]`).WaitForEnd()
		Expect(status).To(And(
			HaveState(api.PhaseFailed, api.ReasonStageFailed, "stage a"),
			HaveOutputs(`v: [Failed, a, Omitted, true]`),
			HaveStages(Phases{"cheer": api.PhaseSkipped, "report": api.PhaseSucceeded})))
	})

	It("gives expressions the pod's name and other stages' times, and ends a `fail` stage as failed", func() {
		run := ns.Start(`
			stages:
			  - {name: never, when: false, sleep: 0s}
			  - name: first
			    pod: {annotations: {own: "${{ pod.name }}"}}
			    container: {image: $IMAGE, command: [echo, "${{ pod.name }}"]}
			    outputs: [{name: pod, stdout: true}]
			  - name: verdict
			    when: "stages.first.finishedAt >= stages.first.startedAt && !has(stages.never.startedAt)"
			    fail: "${{ stages.first.outputs.pod }} began at ${{ stages.first.startedAt }}"`)

		status, pod := run.WaitForEnd(), ns.Pods()[0]
		Expect(status).To(HaveState(
			api.PhaseFailed,
			api.ReasonStageFailed,
			pod.Name+" began at "+run.Stage("first").Status.StartedAt.UTC().Format(time.RFC3339),
		))
		Expect(run.Stage("verdict").Status.Reason).To(Equal(api.ReasonFail))
		Expect(pod.Annotations).To(HaveKeyWithValue("own", pod.Name))
		Expect(ns.TryApply("Workflow", "w", `stages: [{name: s, sleep: "${{ pod.name }}"}]`)).
			To(beRefused("spec.stages[0].sleep", "pod"))
	})

	It("fails a run that had succeeded when finally fails", func() {
		Expect(startRun(
			`{stages: [{name: a, sleep: 0s}], finally: [{name: tidy, container: {image: x, script: exit 1}}]}`,
		).WaitForEnd()).
			To(HaveState(api.PhaseFailed, api.ReasonStageFailed, "stage tidy"))
	})

	It("stops retries at the timeout, and then runs all of finally", func() {
		Expect(startRun(`
			timeout: 500ms
			stages: [{name: a, retry: {limit: -1, backoff: {initial: 50ms, factor: 1}}, container: {image: x, script: exit 1}}]
			finally: [{name: first, sleep: 200ms}, {name: second, needs: [first], when: run.phase == 'Failed', sleep: 0s}]`).WaitForEnd(),
		).To(And(
			HaveState(api.PhaseFailed, api.ReasonTimedOut, "500ms"),
			HaveStages(Phases{"second": api.PhaseSucceeded}),
			// An attempt that has ended by the time it is stopped keeps its own result.
			Or(HaveStages(Phases{"a": api.PhaseCancelled}), HaveStages(Phases{"a": api.PhaseFailed}))))
	})

	It("does not time out in finally", func() {
		Expect(startRun(
			`{timeout: 1s, stages: [{name: a, when: false, sleep: 0s}], finally: [{name: tidy, sleep: 1200ms}]}`,
		).WaitForEnd()).To(HaveSucceeded())
	})

	It("cancels the other branches with failFast", func() {
		Expect(startRun(`
			failFast: true
			stages:
			  - {name: slow, sleep: 1h}
			  - {name: next, needs: [slow], always: true, sleep: 0s}
			  - {name: broken, container: {image: x, script: exit 1}}`).WaitForEnd(),
		).To(And(
			HaveState(api.PhaseFailed, api.ReasonStageFailed, "stage broken"),
			HaveStages(Phases{"slow": api.PhaseCancelled, "next": api.PhaseOmitted}),
		))
	})

	It("applies parallelism across loops and nested runs, without counting stages that wait", func() {
		const step = `container: {image: x, script: "mark in; sleep 0.1; mark out"}`
		run := startRun(`
			parallelism: 2
			templates: [{name: pair, stages: [{name: a, ` + step + `}, {name: b, ` + step + `}]}]
			stages:
			  - {name: gate, approval: {}}
			  - {name: nap, sleep: 1h}
			  - {name: each, forEach: range(3), ` + step + `}
			  - {name: nested, forEach: range(2), uses: {template: pair}}`)
		Eventually(run.Status).Should(HaveStages(Phases{"each": api.PhaseSucceeded, "nested": api.PhaseSucceeded}))
		Expect(steps.marks()).To(HaveLen(14))
		Expect(peakConcurrency()).To(BeNumerically("<=", 2))
	})

	It("runs only its targets, what they need, and finally", func() {
		Expect(ns.StartRun("r", `
			targets: [b]
			priority: 7
			scheduledAt: "2030-01-02T03:04:05Z"
			workflow:
			  stages: [{name: a, sleep: 0s}, {name: b, needs: [a], sleep: 0s}, {name: c, needs: [b], sleep: 0s, outputs: [{name: v, value: 1}]}]
			  finally: [{name: tidy, sleep: 0s}]
			  outputs:
			    - {name: absent, value: "${{ stages.c.outputs.v }}"}
			    - {name: run, value: "${{ run.priority }} ${{ strftime(run.scheduledAt, '%F') }}"}`).WaitForEnd(),
		).To(And(HaveSucceeded(), HaveOutputs(`run: 7 2030-01-02`),
			HaveStages(Phases{"a": api.PhaseSucceeded, "c": api.PhaseOmitted, "tidy": api.PhaseSucceeded})))
	})

	It("reads params from a ConfigMap once, waiting for it if need be", func() {
		applySettings := func(size string) {
			ns.ApplyManifest(
				`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: "` + size + `\n", text: "${{ 1 }}"}}`,
			)
		}
		run := ns.StartRun("r", steps.expand(`
			params: {given: mine}
			workflow:
			  params:
			    - {name: size, type: integer, valueFrom: {configMapKeyRef: {name: settings, key: size}}}
			    - {name: given, valueFrom: {configMapKeyRef: {name: absent, key: k}}}
			  templates:
			    - {name: t, params: [{name: text, valueFrom: {configMapKeyRef: {name: settings, key: text}}}], sleep: 0s, outputs: [{name: v, value: "${{ params.text }}"}]}
			  stages: [{name: a, container: {image: x, script: await go}}, {name: b, needs: [a], uses: {template: t}}]
			  outputs: [{name: v, value: "${{ [params.size, params.given, stages.b.outputs.v] }}"}]`))
		Eventually(run.Status).Should(HaveState(api.PhasePending, api.ReasonConfigMapNotFound, "settings"))
		applySettings("3")
		run.WaitForStage("a", api.PhaseRunning)
		applySettings("4")
		steps.openGate("go")
		Expect(run.WaitForEnd()).To(HaveOutputs(`v: [3, mine, "${{ 1 }}"]`))
	})
})

var _ = Describe("An approval", func() {
	asUser := func(name string, groups ...string) *Namespace {
		user, err := cluster.AddUser(name, append(groups, "system:masters")...)
		Expect(err).NotTo(HaveOccurred())
		return ns.As(user)
	}
	var run Run
	BeforeEach(func() {
		run = startRun(`
			params: [{name: owner, default: owner}]
			stages:
			  - name: gate
			    approval: {prompt: "How many, ${{ params.owner }}?", users: ["${{ params.owner }}"], groups: [release]}
			    outputs: [{name: replicas, type: integer}, {name: note, default: none}]
			outputs: [{name: v, value: "${{ [stages.gate.completedBy, stages.gate.outputs] }}"}]`)
		run.WaitForStage("gate", api.PhaseWaiting)
	})

	It("accepts one valid answer from an allowed user, and records who gave it", func() {
		Expect(run.Status()).To(HaveState(api.PhaseRunning, api.ReasonApproval, "stage gate", "How many, owner?"))
		answer := func(user *Namespace, result string) error {
			return user.TryPatch(run.Stage("gate"), `spec: {result: `+result+`}`)
		}
		member := asUser("member", "release")
		Expect(answer(asUser("stranger"), `{phase: Succeeded, outputs: {replicas: 3}}`)).
			To(beRefused("stranger may not", "owner or group release"))
		Expect(answer(member, `{phase: Done, completedBy: owner, outputs: {replicas: many, nota: x}}`)).
			To(beRefused(
				"spec.result.phase", "spec.result.completedBy", "spec.result.outputs.replicas", `did you mean "note"?`,
			))
		Expect(answer(member, `{phase: Succeeded}`)).To(beRefused("spec.result.outputs.replicas: Required"))
		Expect(answer(member, `{phase: Succeeded, outputs: {replicas: "3"}}`)).To(Succeed())
		Expect(answer(asUser("owner"), `{phase: Failed}`)).To(beRefused("member has already given a result"))

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`v: [member, {note: none, replicas: 3}]`)))
	})

	It("fails when it is rejected, and asks again on a rerun", func() {
		Expect(asUser("owner").TryPatch(run.Stage("gate"), `spec: {result: {phase: Failed, message: not today}}`)).
			To(Succeed())
		Expect(run.WaitForEnd()).To(HaveState(api.PhaseFailed, api.ReasonStageFailed, "rejected by owner: not today"))

		run.Patch(`{rerun: {count: 1}}`)
		run.WaitForStage("gate", api.PhaseWaiting)
		Expect(run.Stage("gate").Spec.Result).To(BeNil())
	})

	It("accepts no answer after it has ended", func() {
		run.Patch(`{cancel: Stop}`)
		run.WaitForEnd()
		Expect(asUser("owner").TryPatch(run.Stage("gate"), `spec: {result: {phase: Failed}}`)).
			To(beRefused("no longer waiting"))
		Expect(runStandaloneStage(`{timeout: 50ms, approval: {}}`)).To(HaveState(api.PhaseFailed, api.ReasonTimedOut))
	})
})
