package integration

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("The WorkflowRun reconciler", func() {
	It("runs stages in the order of their needs, implied ones too, and passes typed values", func() {
		run := ns.StartRun("r", steps.expand(`
			params: {start: "9007199254740993", ratio: 2}
			workflow:
			  params: [{name: start, type: integer}, {name: ratio, type: number}]
			  stages:
			    - {name: last, needs: [add-one], container: {image: x, script: mark last}}
			    - name: add-one
			      container: {image: x, script: "mark second; echo ${{ stages.first.outputs.n + 1 }}"}
			      outputs: [{name: "n", type: integer, stdout: true}]
			    - name: first
			      container: {image: x, script: 'mark first; echo ${{ params.start }} > "$OUTPUTS/n"'}
			      outputs: [{name: "n", type: integer}]
			  outputs:
			    - {name: "n", value: "${{ stages.add-one.outputs.n }}"}
			    - {name: quarter, value: "${{ params.ratio / 8.0 }}"}`))

		Expect(run.WaitForEnd()).To(And(
			HaveSucceeded(),
			HaveOutputs(`{"n": 9007199254740994, quarter: 0.25}`),
			HaveField("Progress", "3/3"),
		))
		Expect(steps.marks()).To(Equal([]string{"first", "second", "last"}))
		Expect(run.Get()).To(And(
			haveCondition(api.ConditionCompleted, metav1.ConditionTrue, 1),
			haveCondition(api.ConditionSucceeded, metav1.ConditionTrue, 1)))
		Expect(metav1.IsControlledBy(run.Stage("first"), run.Get())).To(BeTrue())
		Eventually(ns.Events).Should(ConsistOf("WorkflowRun Normal Started", "WorkflowRun Normal Succeeded"))
	})

	It("omits the stages that need a failed stage, runs the rest, and names the cause", func() {
		run := startRun(`
			stages:
			  - {name: broken, container: {image: x, script: exit 3}}
			  - {name: blocked, needs: [broken], container: {image: x, script: mark blocked}}
			  - {name: beyond, needs: [blocked], container: {image: x, script: mark beyond}}
			  - {name: repair, always: true, when: stages.broken.exitCode == 3, container: {image: x, script: mark repair}}
			  - {name: unwanted, when: false, container: {image: x, script: mark unwanted}}
			  - {name: flaky, allowFailure: true, container: {image: x, script: exit 1}}
			  - {name: goes-on, needs: [unwanted, flaky], container: {image: x, script: mark goes-on}}`)

		Expect(run.WaitForEnd()).To(And(
			HaveState(api.PhaseFailed, api.ReasonStageFailed, "stage broken", "exit code 3"),
			HaveStages(Phases{
				"broken":   api.PhaseFailed,
				"blocked":  api.PhaseOmitted,
				"beyond":   api.PhaseOmitted,
				"repair":   api.PhaseSucceeded,
				"unwanted": api.PhaseSkipped,
				"flaky":    api.PhaseFailed,
				"goes-on":  api.PhaseSucceeded,
			}),
		))
		Expect(steps.marks()).To(ConsistOf("repair", "goes-on"))
		Expect(run.Get()).To(haveCondition(api.ConditionSucceeded, metav1.ConditionFalse, 1))
		Eventually(ns.Events).Should(ContainElement("WorkflowRun Warning StageFailed"))
	})

	It("reads a skipped stage's output only if an expression needs it, and names an absent output", func() {
		const skipped = `{name: a, when: false, container: {image: x, script: "true"}, outputs: [{name: v}, {name: d, default: none}]}`
		Expect(startRun(`
			stages: [` + skipped + `]
			outputs:
			  - {name: branch, value: "${{ stages.a.phase == 'Skipped' ? 'other' : stages.a.outputs.v }}"}
			  - {name: fallback, value: "${{ stages.a.outputs.v }}", default: 7}
			  - {name: own, value: "${{ stages.a.outputs.d }}"}`).WaitForEnd(),
		).To(HaveOutputs(`{branch: other, fallback: 7, own: none}`))

		Expect(startRun(
			`stages: [` + skipped + `, {name: b, container: {image: x, command: [echo, "${{ stages.a.outputs.v }}"]}}]`,
		).WaitForEnd()).
			To(HaveState(api.PhaseError, api.ReasonStageError, "stage b", "stages.a.outputs.v is absent"))
	})

	It("waits for its Workflow, and says so", func() {
		run := ns.StartRun("r", `workflowRef: {name: late}`)
		Eventually(run.Status).Should(HaveState(api.PhasePending, api.ReasonWorkflowNotFound, "late"))

		ns.Apply(api.KindWorkflow, "late", `stages: [{name: a, container: {image: x, script: "true"}}]`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
	})

	It("checks a run's params against a Workflow that is created later", func() {
		run := ns.StartRun("r", `workflowRef: {name: late}`)
		ns.Apply(
			api.KindWorkflow, "late",
			`{params: [{name: version}], stages: [{name: a, container: {image: x, script: "true"}}]}`,
		)
		Expect(run.WaitForEnd()).To(HaveState(api.PhaseError, api.ReasonInvalidSpec, "spec.params.version"))
	})

	DescribeTable("keeps a run's definition across an edit and a restart", func(padding int, frozen OmegaMatcher) {
		applyWorkflow := func(word string) {
			ns.Apply(api.KindWorkflow, "w", steps.expand(fmt.Sprintf(`
				stages:
				  - {name: a, container: {image: x, script: "await go # %s"}}
				  - {name: b, needs: [a], container: {image: x, script: mark %s}}`, strings.Repeat("x", padding), word)))
		}
		applyWorkflow("before")
		run := ns.StartRun("r", `workflowRef: {name: w}`)
		run.WaitForStage("a", api.PhaseRunning)
		applyWorkflow("after")
		withoutManager(func() { steps.openGate("go") })

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), frozen))
		Expect(steps.marks()).To(Equal([]string{"before"}))
	},
		Entry("a small one, in the run's status", 0, HaveField("Frozen.Workflow", Not(BeNil()))),
		Entry("a large one, in a ControllerRevision", 20_000, HaveField("Frozen.Revision", Not(BeEmpty()))),
	)

	It("runs under a name of 250 characters", func() {
		name := strings.Repeat("long.", 49) + "names"
		run := ns.StartRun(name, `
			workflow:
			  stages: [{name: `+strings.Repeat("s", 63)+`, container: {image: x, script: "true"}}]
			  outputs: [{name: name, value: "${{ run.name }}"}]`)
		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs("name: "+name)))
	})

	It("keeps only failures in the summary of a large graph", func() {
		var stages strings.Builder
		for i := range 300 {
			fmt.Fprintf(&stages, "{name: s%d, when: false, container: {image: x}},", i)
		}
		status := startRun(
			`stages: [` + stages.String() + `{name: bad, container: {image: x, script: exit 1}}]`,
		).WaitForEnd()
		Expect(status.Progress).To(Equal("301/301"))
		Expect(status.Stages).To(ConsistOf(HaveField("Name", "bad")))
	})
})
