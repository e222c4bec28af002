package integration

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	. "windlass.dev/windlass/test/scenario"
)

func haveCondition(kind string, status metav1.ConditionStatus, generation int64) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", kind), HaveField("Status", status), HaveField("ObservedGeneration", generation))))
}

// pastTheWebhooks is the namespace as seen by the one user whom the webhooks do not check.
func pastTheWebhooks() *Space {
	GinkgoHelper()
	user, err := cluster.AddUser(local.ManagerUser, "system:masters")
	Expect(err).NotTo(HaveOccurred())
	return space.As(user)
}

var _ = Describe("The Workflow reconciler", func() {
	It("reports a sound workflow as ready, and follows its edits", func() {
		workflow := Getter[api.Workflow](space, "w")
		space.Apply(api.KindWorkflow, "w", `stages: [{name: a, container: {image: x}}]`)
		Eventually(workflow).Should(And(haveCondition(api.ConditionReady, metav1.ConditionTrue, 1), HaveField("Status.StageCount", int32(1))))

		space.Apply(api.KindWorkflow, "w", `stages: [{name: a, container: {image: x}}, {name: b, container: {image: x}}]`)
		Eventually(workflow).Should(And(haveCondition(api.ConditionReady, metav1.ConditionTrue, 2), HaveField("Status.StageCount", int32(2))))
		Eventually(space.Events).Should(ContainElement("Workflow Normal Compiled"))
	})

	It("says what is wrong with one that got past the webhooks", func() {
		pastTheWebhooks().Apply(api.KindWorkflow, "w", `stages: [{name: a, needs: [b], container: {image: x}}]`)

		Eventually(Getter[api.Workflow](space, "w")).Should(And(
			haveCondition(api.ConditionReady, metav1.ConditionFalse, 1),
			HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("spec.stages[0].needs[0]"))))))
		Expect(space.StartRun("r", `workflowRef: {name: w}`).End()).To(BeIn(api.PhaseError, api.ReasonInvalidSpec, `unknown stage "b"`))
	})
})
