//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A run with execution in another namespace", func() {
	It("runs its pods on the target, with inputs and outputs, and deletes them when it is deleted", func() {
		there := NewNamespace(admin)
		Eventually(Getter[corev1.ServiceAccount](there, "default")).ShouldNot(BeNil())
		run := ns.StartRun("away", fmt.Sprintf(`
			execution: {namespace: %s}
			workflow:
			  stages:
			    - name: look
			      inputs: [{name: word, value: "in "}]
			      container: {image: $IMAGE, script: "cat $INPUTS/word /var/run/secrets/kubernetes.io/serviceaccount/namespace"}
			      outputs: [{name: text, stdout: true}]
			  outputs: [{name: text, value: "${{ stages.look.outputs.text }}"}]`, there.Name))

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs("text: in "+there.Name)))
		Expect(ns.Pods()).To(BeEmpty())
		Expect(there.Pods()).To(HaveLen(1))
		ns.MustDelete(run.Get())
		Eventually(there.Pods).Should(BeEmpty())
		Eventually(ns.Stages).Should(BeEmpty())
	})
})
