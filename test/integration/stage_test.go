package integration

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// runStandaloneStage applies a standalone Stage, waits for it to end, and returns its status.
func runStandaloneStage(spec string) api.StageStatus {
	GinkgoHelper()
	ns.Apply(api.KindStage, "alone", steps.expand(spec))
	var stage *api.Stage
	Eventually(Getter[api.Stage](ns, "alone")).Should(Satisfy(func(current *api.Stage) bool {
		stage = current
		return current.Status.Phase.Ended()
	}))
	return stage.Status
}

// haveNoFinalizers matches a list of objects whose finalizers have all been removed.
var haveNoFinalizers = HaveEach(HaveField("Finalizers", BeEmpty()))

var _ = Describe("The Stage reconciler", func() {
	It("runs a standalone Stage in one plain pod, owns that pod and removes its finalizer", func() {
		Expect(runStandaloneStage(`container: {image: x, script: mark ran}`)).
			To(And(HaveSucceeded(), HaveField("ExitCode", HaveValue(BeZero()))))

		stage := &ns.Stages()[0]
		Expect(stage).To(haveCondition(api.ConditionSucceeded, metav1.ConditionTrue, 1))
		Expect(ns.Pods()).To(ConsistOf(And(
			HaveField("Spec.InitContainers", BeEmpty()),
			HaveField("Spec.Containers", HaveLen(1)),
		)))
		Expect(metav1.IsControlledBy(&ns.Pods()[0], stage)).To(BeTrue())
		Eventually(ns.Pods).Should(haveNoFinalizers)
	})

	It("passes a value byte for byte", func() {
		text, _ := json.Marshal("a \"b\" 'c' `id` $(HOME) $$ ${{ 1 }} {{x}} \\n\nさよなら")
		Expect(runStandaloneStage(`
			scope: {params: {text: {value: ` + string(text) + `}}}
			container:
			  image: x
			  env: [{name: TEXT, value: "${{ params.text }}"}]
			  args: ["${{ params.text }}"]
			  script: |
			    printf %s "$1" > "$OUTPUTS/arg"
			    printf %s "$TEXT" > "$OUTPUTS/env"
			    printf %s ${{ quote(params.text) }}
			outputs: [{name: arg}, {name: env}, {name: quoted, stdout: true}]`),
		).To(HaveOutputs(`{arg: ` + string(text) + `, env: ` + string(text) + `, quoted: ` + string(text) + `}`))
	})

	DescribeTable("explains how a stage ended", func(spec string, outcome OmegaMatcher) {
		Expect(runStandaloneStage(spec)).To(outcome)
	},
		Entry("skipped", `{when: 1 > 2, container: {image: x}}`, HaveState(api.PhaseSkipped, api.ReasonConditionFalse)),
		Entry("an exit code", `container: {image: x, script: exit 7}`,
			HaveState(api.PhaseFailed, api.ReasonExitCode, "exit code 7")),
		Entry("no such command", `container: {image: x, command: [no-such-command]}`,
			HaveState(api.PhaseFailed, api.ReasonStartError, "no-such-command")),
		Entry("a missing output", `{container: {image: x, script: "true"}, outputs: [{name: v}]}`,
			HaveState(api.PhaseFailed, api.ReasonOutputMissing, "$OUTPUTS/v")),
		Entry("an ill-typed output",
			`{container: {image: x, script: echo many}, outputs: [{name: v, type: integer, stdout: true}]}`,
			HaveState(api.PhaseFailed, api.ReasonOutputInvalid, "many")),
		Entry("what it wrote before it failed",
			`{container: {image: x, script: "echo half; exit 1"}, outputs: [{name: v, stdout: true}, {name: w}]}`,
			And(HaveState(api.PhaseFailed, api.ReasonExitCode), HaveOutputs(`v: half`))),
		Entry("a timeout", `{timeout: 300ms, container: {image: x, command: [sleep, "600"]}}`,
			HaveState(api.PhaseFailed, api.ReasonTimedOut, "300ms")),
		Entry("an expression", `container: {image: x, script: "echo ${{ 1 / (attempt - 1) }}"}`,
			HaveState(api.PhaseError, api.ReasonExpression, "container.script")),
		Entry("a pod that is refused", `container: {image: x, command: ["true"], ports: [{containerPort: 70000}]}`,
			HaveState(api.PhaseError, api.ReasonRefused, "containerPort")),
	)

	It("retries up to the limit, with a pod for each attempt", func() {
		status := runStandaloneStage(`{retry: {limit: 2, backoff: {initial: 10ms}}, container: {image: x, script: "mark ${{ attempt }}; exit ${{ attempt }}"}}`)

		Expect(status).To(HaveState(api.PhaseFailed, api.ReasonExitCode, "exit code 3"))
		Expect(status.Attempts).To(HaveLen(2))
		Expect(steps.marks()).To(Equal([]string{"1", "2", "3"}))
		Eventually(ns.Pods).Should(And(HaveLen(3), haveNoFinalizers))
	})

	It("retries only when the retry's condition is true", func() {
		Expect(runStandaloneStage(`
			retry: {limit: 5, when: last.exitCode == 1, backoff: {initial: 10ms}}
			container: {image: x, script: "exit ${{ attempt }}"}`)).To(HaveField("Attempt", int32(2)))
	})

	It("reports a running pod that is force-deleted as lost, and retries", func() {
		run := startRun(`
			stages:
			  - name: work
			    retry: {limit: 1, when: last.reason == 'PodLost', backoff: {initial: 10ms}}
			    container: {image: x, script: "test ${{ attempt }} = 2 || exec sleep 600"}`)
		run.WaitForStage("work", api.PhaseRunning)
		ns.MustDelete(run.RunningPod("work"), client.GracePeriodSeconds(0))

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("work").Status.Attempts).To(ConsistOf(HaveState(api.PhaseError, api.ReasonPodLost)))
	})

	It("records the success of a pod that was deleted before the manager saw it finish", func() {
		run := startRun(`
			stages: [{name: a, container: {image: x, script: "await go; echo kept"}, outputs: [{name: v, stdout: true}]}]
			outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]`)
		pod := run.RunningPod("a")
		withoutManager(func() {
			steps.openGate("go")
			Eventually(Getter[corev1.Pod](ns, pod.Name)).Should(HaveField("Status.Phase", corev1.PodSucceeded))
			ns.MustDelete(pod)
		})

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`v: kept`)))
		Eventually(ns.Pods).Should(BeEmpty())
	})

	It("creates no second pod when someone removes the pod's labels", func() {
		run := startRun(`stages: [{name: a, container: {image: x, script: "mark a; await go"}}]`)
		run.WaitForStage("a", api.PhaseRunning)
		Expect(ns.TryPatch(run.RunningPod("a"), `metadata: {labels: null}`)).To(Succeed())
		steps.openGate("go")

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(Equal([]string{"a"}))
	})

	It("says what a pod waits for, on the Stage and on the run", func() {
		run := startRun(`
			stages:
			  - {name: a, container: {image: x, command: ["true"], envFrom: [{configMapRef: {name: settings}}]}}`)
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonContainerConfig, "stage a", "settings"))
		Expect(run.Stage("a").Status).To(HaveState(api.PhasePending, api.ReasonContainerConfig, "settings"))

		ns.ApplyManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
	})
})
