package integration

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A pod block", func() {
	It("is copied to the pod, and local mode runs the pod whatever node or user it names", func(ctx SpecContext) {
		Expect(runStandaloneStage(`
			container: {image: x, script: echo ahoy}
			pod:
			  labels: {attempt: "${{ attempt }}"}
			  serviceAccountName: deployer
			  priorityClassName: urgent
			  nodeSelector: {disk: ssd}
			  imagePullSecrets: [{name: registry}]
			  securityContext: {runAsUser: 1234}
			  patch: {nodeName: elsewhere, runtimeClassName: sandboxed}`)).To(HaveSucceeded())

		pod := ns.Pods()[0]
		Expect(pod.Labels).To(HaveKeyWithValue("attempt", "1"))
		Expect(pod.Spec).To(And(
			HaveField("ServiceAccountName", "deployer"),
			HaveField("NodeSelector", HaveKey("disk")),
			HaveField("NodeName", "elsewhere"),
		))
		pods := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().Pods(ns.Name)
		logs := pods.GetLogs(pod.Name, &corev1.PodLogOptions{})
		Expect(logs.DoRaw(ctx)).To(BeEquivalentTo("ahoy\n"))
	})

	It("is rendered again for each attempt", func() {
		Expect(runStandaloneStage(`
			retry: {limit: 1, backoff: {initial: 10ms}}
			container: {image: x, script: "test ${{ attempt }} = 2"}
			pod: {patch: {containers: [{name: main, resources: {limits: {memory: "${{ 64 * attempt }}Mi"}}}]}}`)).
			To(HaveSucceeded())

		memory := func(pod corev1.Pod) string { return pod.Spec.Containers[0].Resources.Limits.Memory().String() }
		Expect(ns.Pods()).To(ConsistOf(WithTransform(memory, Equal("64Mi")), WithTransform(memory, Equal("128Mi"))))
	})

	It("passes a value byte for byte to a patched command, and collects its outputs", func() {
		text, _ := json.Marshal("a \"b\" 'c' `id` $(OUTPUTS) $$ ${{ 1 }} \\n\nさよなら")
		Expect(runStandaloneStage(`
			scope: {params: {text: {value: ` + string(text) + `}}}
			container: {image: x, command: ["false"]}
			pod:
			  patch:
			    containers:
			      - name: main
			        env: "${{ [{'name': 'TEXT', 'value': params.text}] }}"
			        command: [sh, -c, 'printf %s "$0" > "$OUTPUTS/arg"; printf %s "$TEXT"', "${{ params.text }}"]
			outputs: [{name: arg}, {name: env, stdout: true}]`),
		).To(HaveOutputs(`{arg: ` + string(text) + `, env: ` + string(text) + `}`))
	})

	It("ends the stage when the main container ends, and then stops the other containers", func() {
		Expect(runStandaloneStage(`
			container: {image: x, script: echo done}
			pod:
			  patch:
			    containers: [{name: failing, image: x, command: ["false"]}, {name: endless, image: x, command: [sleep, "600"]}]
			outputs: [{name: v, stdout: true}]`)).To(And(HaveSucceeded(), HaveOutputs("v: done")))

		Eventually(ns.Pods).Should(And(haveNoFinalizers, HaveEach(HaveField("Status.Phase", corev1.PodFailed))))
	})

	It("fails the stage if an init container of its patch fails", func() {
		Expect(runStandaloneStage(`{container: {image: x, script: mark ran}, pod: {patch: {initContainers: [{name: prepare, image: x, command: ["false"]}]}}}`)).
			To(HaveState(api.PhaseFailed, api.ReasonExitCode, "init container prepare"))
		Expect(steps.marks()).To(BeEmpty())
	})

	It("is rejected at admission for a literal mistake, and at launch for a computed one", func() {
		const misspelled = `{container: {image: x}, pod: {nodeSelecter: {a: b}, patch: {hostNetwrok: true}}}`
		Expect(ns.TryApply(api.KindStage, "a", misspelled)).To(MatchError(And(
			ContainSubstring(`spec.pod.nodeSelecter: Forbidden: unknown field: did you mean "nodeSelector"?`),
			ContainSubstring(`spec.pod.patch.hostNetwrok: Forbidden: unknown field: did you mean "hostNetwork"?`))))

		Expect(runStandaloneStage(`{container: {image: x}, pod: {patch: "${{ {'restartPolicy': 'Always'} }}"}}`)).
			To(HaveState(api.PhaseError, api.ReasonExpression, "pod.patch.restartPolicy"))
		Expect(ns.Pods()).To(BeEmpty())
	})
})
