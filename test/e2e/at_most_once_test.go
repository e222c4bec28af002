//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("An attempt", func() {
	It("runs once even if the manager is killed in the middle of the run", Serial, func() {
		marks := startWitness()
		var (
			stages strings.Builder
			want   []string
			needs  string
		)
		for i := range 5 {
			fmt.Fprintf(&stages, `{name: pod-%d, needs: [%s], container: {image: $IMAGE, script: "wget -qO- http://witness/cgi-bin/mark?pod-%[1]d; sleep 1"}},
				{name: call-%[1]d, needs: [%[2]s], http: {method: POST, url: "http://witness/cgi-bin/mark?call-%[1]d"}},`, i, needs)
			want = append(want, fmt.Sprint("pod-", i), fmt.Sprint("call-", i))
			needs = strings.Join(want[len(want)-2:], ",")
		}
		run := ns.Start("{stages: [" + stages.String() + "]}")
		Eventually(marks).Should(ContainElement("pod-1"))
		Expect(run.Status().Phase).To(Equal(api.PhaseRunning))
		killManager()

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(marks()).To(ConsistOf(want))
	})

	It("is not sent again when the agent is killed during a POST", func() {
		marks := startWitness()
		run := ns.Start(`
			stages: [{name: post, retry: {limit: 2}, timeout: 2m, http: {method: POST, url: "http://witness/cgi-bin/hang?post"}}]`)
		Eventually(marks).Should(HaveLen(1))
		kubectl("delete", "pod", "windlass-agent", "--force", "--grace-period", "0")

		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseError))
		Expect(stageStatus(run, "post")).To(HaveState(api.PhaseError, api.ReasonOutcomeUnknown))
		Expect(marks()).To(HaveLen(1))
	})

	It("does not hold up the deletion of its namespace", func() {
		ns.Start(
			`stages: [{name: a, container: {image: $IMAGE, script: 'trap "exit 1" TERM; sleep 600 & wait'}}]`,
		).RunningPod("a")
		Expect(kubectl("delete", "namespace", ns.Name, "--timeout", "2m")).To(ContainSubstring("deleted"))
	})
})
