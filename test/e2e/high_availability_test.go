//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// managerPods returns the names of the manager's pods.
func managerPods() []string {
	GinkgoHelper()
	return strings.Fields(SystemKubectl(
		"get", "pods", "--selector", "app.kubernetes.io/component=manager", "--output",
		"jsonpath={.items[*].metadata.name}",
	))
}

var _ = Describe("A highly available installation", Serial, func() {
	It("loses no work and keeps serving admission while every component is restarted", func() {
		SystemKubectl("apply", "--kustomize", "../../config/testdata/high-availability")
		DeferCleanup(func() {
			SystemKubectl("apply", "--kustomize", "../../config/default")
			SystemKubectl("delete", "poddisruptionbudget", "windlass-manager")
			Eventually(managerPods).Should(HaveLen(1))
		})
		marks := startWitness()
		SystemKubectl("rollout", "status", "deployment/windlass-manager")
		Eventually(managerPods).Should(HaveLen(2))
		const items = 12
		run := ns.Start(fmt.Sprintf(`
			templates:
			  - name: relay
			    params: [{name: i, type: integer}]
			    stages:
			      - name: write
			        container: {image: $IMAGE, script: 'wget -qO- http://witness/cgi-bin/mark?write-${{ params.i }}; echo ${{ params.i }} >"$OUTPUTS/file"'}
			        outputs: [{name: file, type: artifact}]
			      - {name: post, needs: [write], http: {method: POST, url: "http://witness/cgi-bin/mark?post-${{ params.i }}"}}
			      - name: read
			        needs: [post]
			        inputs: [{name: file, value: "${{ stages.write.outputs.file }}"}]
			        container: {image: $IMAGE, script: 'wget -qO- http://witness/cgi-bin/mark?read-$(cat "$INPUTS/file")'}
			stages: [{name: all, forEach: range(%d), parallelism: 3, uses: {template: relay}, with: {i: "${{ item }}"}}]`, items))
		Eventually(marks).Should(ContainElement("post-0"))

		old := managerPods()
		Expect(old).To(HaveLen(2))
		SystemKubectl("rollout", "restart", "deployment/windlass-manager", "deployment/windlass-gateway")
		kubectl("delete", "pod", "windlass-agent", "--wait=false")
		Expect(run.Status().Phase).To(Equal(api.PhaseRunning))
		Eventually(func() bool {
			kubectl("apply", "--dry-run=server", "--filename", "../../config/samples/workflow.yaml")
			return slices.ContainsFunc(managerPods(), func(name string) bool { return slices.Contains(old, name) })
		}).Should(BeFalse())

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		var want []string
		for i := range items {
			want = append(want, fmt.Sprint("write-", i), fmt.Sprint("post-", i), fmt.Sprint("read-", i))
		}
		Expect(marks()).To(ConsistOf(want))
		var scraped []string
		for _, name := range managerPods() {
			scraped = append(
				scraped,
				kubectl("get", "--raw", "/api/v1/namespaces/windlass-system/pods/"+name+":8080/proxy/metrics"),
			)
		}
		Expect(scraped).
			To(ConsistOf(ContainSubstring("windlass_runs_active"), Not(ContainSubstring("windlass_runs_active"))))
	})
})
