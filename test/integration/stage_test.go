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

// alone applies a Stage by itself, and waits for its end.
func alone(spec string) api.StageStatus {
	GinkgoHelper()
	space.Apply(api.KindStage, "alone", disk.script(spec))
	var stage *api.Stage
	Eventually(Getter[api.Stage](space, "alone")).Should(Satisfy(func(seen *api.Stage) bool {
		stage = seen
		return seen.Status.Phase.Ended()
	}))
	return stage.Status
}

var released = HaveEach(HaveField("Finalizers", BeEmpty()))

var _ = Describe("The Stage reconciler", func() {
	It("runs a Stage applied alone, in one plain pod that it owns and releases", func() {
		Expect(alone(`container: {image: x, script: mark ran}`)).To(And(HaveSucceeded(), HaveField("ExitCode", HaveValue(BeZero()))))

		stage := &space.Stages()[0]
		Expect(stage).To(haveCondition(api.ConditionSucceeded, metav1.ConditionTrue, 1))
		Expect(space.Pods()).To(ConsistOf(And(HaveField("Spec.InitContainers", BeEmpty()), HaveField("Spec.Containers", HaveLen(1)))))
		Expect(metav1.IsControlledBy(&space.Pods()[0], stage)).To(BeTrue())
		Eventually(space.Pods).Should(released)
	})

	It("passes a value byte for byte", func() {
		text, _ := json.Marshal("a \"b\" 'c' `id` $(HOME) $$ ${{ 1 }} {{x}} \\n\nさよなら")
		Expect(alone(`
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

	DescribeTable("explains how it ended", func(spec string, outcome OmegaMatcher) { Expect(alone(spec)).To(outcome) },
		Entry("skipped", `{when: 1 > 2, container: {image: x}}`, BeIn(api.PhaseSkipped, api.ReasonConditionFalse)),
		Entry("an exit code", `container: {image: x, script: exit 7}`, BeIn(api.PhaseFailed, api.ReasonExitCode, "exit code 7")),
		Entry("no such command", `container: {image: x, command: [no-such-command]}`, BeIn(api.PhaseFailed, api.ReasonStartError, "no-such-command")),
		Entry("a missing output", `{container: {image: x, script: "true"}, outputs: [{name: v}]}`, BeIn(api.PhaseFailed, api.ReasonOutputMissing, "$OUTPUTS/v")),
		Entry("an ill-typed output", `{container: {image: x, script: echo many}, outputs: [{name: v, type: integer, stdout: true}]}`,
			BeIn(api.PhaseFailed, api.ReasonOutputInvalid, "many")),
		Entry("what it wrote before it failed", `{container: {image: x, script: "echo half; exit 1"}, outputs: [{name: v, stdout: true}, {name: w}]}`,
			And(BeIn(api.PhaseFailed, api.ReasonExitCode), HaveOutputs(`v: half`))),
		Entry("a timeout", `{timeout: 300ms, container: {image: x, command: [sleep, "600"]}}`, BeIn(api.PhaseFailed, api.ReasonTimedOut, "300ms")),
		Entry("an expression", `container: {image: x, script: "echo ${{ 1 / (attempt - 1) }}"}`, BeIn(api.PhaseError, api.ReasonExpression, "container.script")),
		Entry("a pod that is refused", `container: {image: x, command: ["true"], ports: [{containerPort: 70000}]}`,
			BeIn(api.PhaseError, api.ReasonRefused, "containerPort")),
	)

	It("tries again up to its limit, with a pod for each attempt", func() {
		status := alone(`{retry: {limit: 2, backoff: {initial: 10ms}}, container: {image: x, script: "mark ${{ attempt }}; exit ${{ attempt }}"}}`)

		Expect(status).To(BeIn(api.PhaseFailed, api.ReasonExitCode, "exit code 3"))
		Expect(status.Attempts).To(HaveLen(2))
		Expect(disk.trace()).To(Equal([]string{"1", "2", "3"}))
		Eventually(space.Pods).Should(And(HaveLen(3), released))
	})

	It("tries again only when its condition holds", func() {
		Expect(alone(`
			retry: {limit: 5, when: last.exitCode == 1, backoff: {initial: 10ms}}
			container: {image: x, script: "exit ${{ attempt }}"}`)).To(HaveField("Attempt", int32(2)))
	})

	It("reports a running pod that is force-deleted as lost, and retries", func() {
		run := start(`
			stages:
			  - name: work
			    retry: {limit: 1, when: last.reason == 'PodLost', backoff: {initial: 10ms}}
			    container: {image: x, script: "test ${{ attempt }} = 2 || exec sleep 600"}`)
		run.Await("work", api.PhaseRunning)
		space.Remove(run.RunningPod("work"), client.GracePeriodSeconds(0))

		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("work").Status.Attempts).To(ConsistOf(BeIn(api.PhaseError, api.ReasonPodLost)))
	})

	It("records a pod that succeeded and was deleted before it was seen", func() {
		run := start(`
			stages: [{name: a, container: {image: x, script: "await go; echo kept"}, outputs: [{name: v, stdout: true}]}]
			outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]`)
		pod := run.RunningPod("a")
		withoutManager(func() {
			disk.open("go")
			Eventually(Getter[corev1.Pod](space, pod.Name)).Should(HaveField("Status.Phase", corev1.PodSucceeded))
			space.Remove(pod)
		})

		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`v: kept`)))
		Eventually(space.Pods).Should(BeEmpty())
	})

	It("keeps to one pod when someone takes its labels off", func() {
		run := start(`stages: [{name: a, container: {image: x, script: "mark a; await go"}}]`)
		run.Await("a", api.PhaseRunning)
		Expect(space.TryPatch(run.RunningPod("a"), `metadata: {labels: null}`)).To(Succeed())
		disk.open("go")

		Expect(run.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(Equal([]string{"a"}))
	})

	It("says what a pod waits for, on the Stage and on the run", func() {
		run := start(`
			stages:
			  - {name: a, container: {image: x, command: ["true"], envFrom: [{configMapRef: {name: settings}}]}}`)
		Eventually(run.Status).Should(BeIn(api.PhaseRunning, api.ReasonContainerConfig, "stage a", "settings"))
		Expect(run.Stage("a").Status).To(BeIn(api.PhasePending, api.ReasonContainerConfig, "settings"))

		space.ApplyManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)
		Expect(run.End()).To(HaveSucceeded())
	})
})
