package integration

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent"
	. "windlass.dev/windlass/test/scenario"
)

// waitForAgentPod waits until the namespace has an agent pod, and returns it.
func waitForAgentPod(ns *Namespace) (pod *corev1.Pod) {
	GinkgoHelper()
	Eventually(func() (err error) {
		pod, err = Getter[corev1.Pod](ns, agent.Program)()
		return err
	}).Should(Succeed())
	return pod
}

var _ = Describe("A loop of calls", func() {
	var web *webServer
	BeforeEach(func() { web = newWebServer() })

	It("shares a few small TaskSets among its items, and retries only the item that failed", func() {
		run := startRun(web.expand(`
			stages:
			  - name: a
			    forEach: range(150)
			    retry: {limit: 1, backoff: {initial: 1ms}}
			    http:
			      method: POST
			      url: "$WEB/${{ raw(item == 7 && attempt == 1 ? 'broken' : 'echo/') }}"
			      json: "${{ range(item, item + 500) }}"
			    outputs: [{name: list, value: "${{ response.json }}"}]
			outputs: [{name: same, value: "${{ stages.a.outputs.list.map(list, list[0]) == range(150) }}"}]`))

		Expect(run.WaitForEnd()).To(HaveOutputs("same: true"))
		Expect(web.receivedRequests()).To(HaveLen(151))
		Expect(len(ns.TaskSets())).To(BeNumerically("<", 10))
		Eventually(ns.TaskSets).Should(haveNoFinalizers)
		expectSmallObjects()
	})

	It("respects the run's parallelism, and aborts its calls when the run is cancelled", func() {
		run := startRun(web.expand(`{parallelism: 3, stages: [{name: a, forEach: range(20), http: {url: $WEB/hang}}]}`))
		Eventually(web.receivedRequests).Should(HaveLen(3))
		Consistently(web.receivedRequests).Should(HaveLen(3))

		run.Patch("{cancel: Stop}")
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
		Eventually(web.aborted.Load).Should(BeEquivalentTo(3))
	})

	It("does not delay other runs while its calls hang or poll", func() {
		startRun(web.expand(`
			stages:
			  - {name: polls, forEach: range(200), http: {url: $WEB/broken, pollInterval: 1h}}
			  - {name: hangs, forEach: range(600), timeout: 5m, http: {url: $WEB/hang}}`))
		countHangingCalls := func() (count int) {
			for _, request := range web.receivedRequests() {
				count += strings.Count(request.URI, "hang")
			}
			return count
		}
		Eventually(countHangingCalls).Should(Equal(256))

		Expect(startRun(web.expand(`stages: [{name: a, http: {url: $WEB/count}}]`)).WaitForEnd()).To(HaveSucceeded())
		Expect(countHangingCalls()).To(Equal(256))
	})

	It("sends no POST twice and finishes every GET while the agent is killed repeatedly", func() {
		const calls = 1000 // of each method
		run := startRun(web.expand(fmt.Sprintf(`
			stages:
			  - {name: get, forEach: range(%d), parallelism: 20, timeout: 5m, http: {url: "$WEB/slow?get=${{ item }}"}}
			  - name: post
			    forEach: range(%[1]d)
			    parallelism: 20
			    maxFailures: %[1]d
			    retry: {limit: 3}
			    http: {method: POST, url: "$WEB/slow?post=${{ item }}"}`, calls)))
		for kill := 1; kill <= 8; kill++ {
			Eventually(func() int { return len(web.receivedRequests()) }).Should(BeNumerically(">", kill*200))
			err := ns.Delete(context.Background(), waitForAgentPod(ns), client.GracePeriodSeconds(0))
			Expect(client.IgnoreNotFound(err)).To(Succeed())
		}
		Expect(run.WaitForEnd()).To(HaveSucceeded())

		requestCounts, unknownOutcomes := map[string]int{}, 0
		for _, request := range web.receivedRequests() {
			requestCounts[request.URI]++
		}
		for _, stage := range ns.Stages() {
			name := stage.Labels[api.LabelStage]
			for _, item := range stage.Status.Items {
				times := requestCounts[fmt.Sprintf("/slow?%s=%d", name, item.Index)]
				switch {
				case name == "get":
					Expect(item).To(HaveSucceeded())
					Expect(times).To(BeNumerically(">=", 1))
				case item.Phase == api.PhaseSucceeded:
					Expect(times).To(Equal(1))
				default:
					Expect(item).To(HaveState(api.PhaseError, api.ReasonOutcomeUnknown))
					Expect(times).To(BeNumerically("<=", 1))
					unknownOutcomes++
				}
			}
		}
		Expect(unknownOutcomes).To(BeNumerically(">", 0), "no kill met a call in flight")
		AddReportEntry(fmt.Sprintf("%d requests, %d unknown outcomes", len(web.receivedRequests()), unknownOutcomes))
	})
})
