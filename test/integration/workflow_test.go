package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	. "windlass.dev/windlass/test/scenario"
)

// haveCondition matches an object that has a condition with this type, status and observed generation.
func haveCondition(kind string, status metav1.ConditionStatus, generation int64) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", kind), HaveField("Status", status), HaveField("ObservedGeneration", generation))))
}

// bypassWebhooks returns the spec's namespace with a client that acts as the manager, the only user whose writes the
// webhooks do not check.
func bypassWebhooks() *Namespace {
	GinkgoHelper()
	user, err := cluster.AddUser(local.ManagerUser, "system:masters")
	Expect(err).NotTo(HaveOccurred())
	return ns.As(user)
}

var _ = Describe("The Workflow reconciler", func() {
	It("reports a valid Workflow as ready, and updates its status after an edit", func() {
		workflow := Getter[api.Workflow](ns, "w")
		ns.Apply(api.KindWorkflow, "w", `stages: [{name: a, container: {image: x}}]`)
		Eventually(workflow).Should(And(
			haveCondition(api.ConditionReady, metav1.ConditionTrue, 1),
			HaveField("Status.StageCount", int32(1)),
		))

		ns.Apply(api.KindWorkflow, "w", `stages: [{name: a, container: {image: x}}, {name: b, container: {image: x}}]`)
		Eventually(workflow).Should(And(
			haveCondition(api.ConditionReady, metav1.ConditionTrue, 2),
			HaveField("Status.StageCount", int32(2)),
		))
		Eventually(ns.Events).Should(ContainElement("Workflow Normal Compiled"))
	})

	It("says what is wrong with a Workflow that bypassed the webhooks", func() {
		bypassWebhooks().Apply(api.KindWorkflow, "w", `stages: [{name: a, needs: [b], container: {image: x}}]`)

		Eventually(Getter[api.Workflow](ns, "w")).Should(And(
			haveCondition(api.ConditionReady, metav1.ConditionFalse, 1),
			HaveField(
				"Status.Conditions",
				ContainElement(HaveField("Message", ContainSubstring("spec.stages[0].needs[0]"))),
			)))
		Expect(ns.StartRun("r", `workflowRef: {name: w}`).WaitForEnd()).
			To(HaveState(api.PhaseError, api.ReasonInvalidSpec, `unknown stage "b"`))
	})
})
