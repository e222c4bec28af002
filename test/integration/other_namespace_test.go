package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A run with execution in another namespace", func() {
	var there *Space
	BeforeEach(func() { there = NewSpace(admin) })
	editor := func(name string) *Space {
		GinkgoHelper()
		config, err := cluster.AddUser(name)
		Expect(err).NotTo(HaveOccurred())
		space.ApplyManifest(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: User, name: %[1]s}]}`, name))
		as := space.As(config)
		Eventually(func() error { return as.TryApply(api.KindWorkflow, name, `stages: [{name: s, sleep: 1s}]`) }).Should(Succeed())
		return as
	}
	refusal := func(words string) OmegaMatcher {
		return MatchError(And(ContainSubstring("mallory may not create pods in namespace "+there.Name), ContainSubstring(words)))
	}
	const work = `stages: [{name: work, container: {image: i, script: "true"}}]`

	It("is refused to a user without rights there, who cannot change or rerun another's either", func() {
		allowPods(there, "alice")
		alice, mallory := editor("alice"), editor("mallory")
		spec := fmt.Sprintf(`{execution: {namespace: %s}, workflowRef: {name: late}}`, there.Name)
		Expect(mallory.TryApply(api.KindWorkflowRun, "away", spec)).To(refusal("spec.execution.namespace"))

		run := alice.StartRun("away", spec)
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonWorkflowNotFound))
		Expect(mallory.TryApply(api.KindWorkflow, "late", work)).To(refusal("WorkflowRun away"))
		alice.Apply(api.KindWorkflow, "late", work)
		Expect(run.End()).To(HaveSucceeded())
		Expect(space.Pods()).To(BeEmpty())
		Expect(there.Pods()).To(HaveLen(1))
		Expect(mallory.TryPatch(run.Get(), `spec: {rerun: {count: 1, stages: [work]}}`)).To(refusal("spec.rerun"))
		Expect(alice.TryPatch(run.Get(), `spec: {execution: {namespace: default}}`)).To(MatchError(ContainSubstring("immutable")))

		mallory.Remove(run.Get())
		Eventually(there.Pods).Should(BeEmpty())
	})

	It("asks the right of whoever writes a trigger's Workflow, or one that it uses", func() {
		mallory := editor("mallory")
		nightly := fmt.Sprintf(`{stages: [{name: s, uses: {workflow: library}}],
			triggers: [{name: t, suspend: true, cron: {schedules: ["@daily"]}, run: {execution: {namespace: %s}}}]}`, there.Name)
		Expect(mallory.TryApply(api.KindWorkflow, "nightly", nightly)).To(refusal("spec.triggers[0].run.execution.namespace"))
		space.Apply(api.KindWorkflow, "nightly", nightly)
		Eventually(Getter[api.Workflow](space, "nightly")).Should(HaveField("Status.Conditions", Not(BeEmpty())))
		Expect(mallory.TryApply(api.KindWorkflow, "nightly", work)).To(refusal("this trigger"))
		Expect(mallory.TryApply(api.KindWorkflow, "library", work)).To(refusal("a trigger of Workflow nightly"))
	})

	It("ends at its start if its Workflow turns out to need what cannot work there", func() {
		run := space.StartRun("away", fmt.Sprintf(`{execution: {namespace: %s}, workflowRef: {name: late}}`, there.Name))
		space.Apply(api.KindWorkflow, "late", "archiveLogs: true\n"+work)
		Expect(run.End()).To(BeIn(api.PhaseError, api.ReasonInvalidSpec, "archiveLogs cannot work there"))
	})

	It("has the pods of a long loop's shards there, and its lock outlasts it until they have stopped", func() {
		run := space.StartRun("away", disk.script(fmt.Sprintf(`
			execution: {namespace: %s}
			workflow:
			  locks: [{name: one}]
			  stages:
			    - name: loop
			      forEach: ${{ range(201) }}
			      when: item == 200
			      container: {image: i, script: "stop() { mark stopping; await go; exit; }; trap stop TERM; mark up; while true; do sleep 0.05; done"}`, there.Name)))
		Eventually(disk.trace).Should(Equal([]string{"up"}))
		Expect(there.Pods()).To(HaveLen(1))
		next := start(`{locks: [{name: one}], stages: [{name: next, container: {image: i, script: "mark next"}}]}`)
		space.Remove(run.Get())
		Eventually(disk.trace).Should(ContainElement("stopping"))
		Consistently(disk.trace).ShouldNot(ContainElement("next"))
		disk.open("go")
		Expect(next.End()).To(HaveSucceeded())
		Eventually(there.Pods).Should(BeEmpty())
		Eventually(space.Stages).Should(HaveLen(1))
	})
})
