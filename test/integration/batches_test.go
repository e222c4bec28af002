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

func agentOf(space *Space) (pod *corev1.Pod) {
	GinkgoHelper()
	Eventually(func() (err error) {
		pod, err = Getter[corev1.Pod](space, agent.Program)()
		return err
	}).Should(Succeed())
	return pod
}

var _ = Describe("A loop of calls", func() {
	var web *server
	BeforeEach(func() { web = newServer() })

	It("shares TaskSets that stay small, and retries an item by itself", func() {
		run := start(web.in(`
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

		Expect(run.End()).To(HaveOutputs("same: true"))
		Expect(web.seen()).To(HaveLen(151))
		Expect(len(space.TaskSets())).To(BeNumerically("<", 10))
		Eventually(space.TaskSets).Should(released)
		expectSmallObjects()
	})

	It("keeps to a run's parallelism, and aborts its calls when cancelled", func() {
		run := start(web.in(`{parallelism: 3, stages: [{name: a, forEach: range(20), http: {url: $WEB/hang}}]}`))
		Eventually(web.seen).Should(HaveLen(3))
		Consistently(web.seen).Should(HaveLen(3))

		run.Patch("{cancel: Stop}")
		Expect(run.End().Phase).To(Equal(api.PhaseCancelled))
		Eventually(web.aborted.Load).Should(BeEquivalentTo(3))
	})

	It("holds up no other run, though its calls hang or poll", func() {
		start(web.in(`
			stages:
			  - {name: polls, forEach: range(200), http: {url: $WEB/broken, pollInterval: 1h}}
			  - {name: hangs, forEach: range(600), timeout: 5m, http: {url: $WEB/hang}}`))
		hanging := func() (count int) {
			for _, request := range web.seen() {
				count += strings.Count(request.URI, "hang")
			}
			return count
		}
		Eventually(hanging).Should(Equal(256))

		Expect(start(web.in(`stages: [{name: a, http: {url: $WEB/count}}]`)).End()).To(HaveSucceeded())
		Expect(hanging()).To(Equal(256))
	})

	It("sends no POST twice and finishes every GET, though the agent is killed again and again", func() {
		const calls = 1000 // of each method
		run := start(web.in(fmt.Sprintf(`
			stages:
			  - {name: get, forEach: range(%d), parallelism: 20, timeout: 5m, http: {url: "$WEB/slow?get=${{ item }}"}}
			  - name: post
			    forEach: range(%[1]d)
			    parallelism: 20
			    maxFailures: %[1]d
			    retry: {limit: 3}
			    http: {method: POST, url: "$WEB/slow?post=${{ item }}"}`, calls)))
		for kill := 1; kill <= 8; kill++ {
			Eventually(func() int { return len(web.seen()) }).Should(BeNumerically(">", kill*200))
			Expect(client.IgnoreNotFound(space.Delete(context.Background(), agentOf(space), client.GracePeriodSeconds(0)))).To(Succeed())
		}
		Expect(run.End()).To(HaveSucceeded())

		seen, unknown := map[string]int{}, 0
		for _, request := range web.seen() {
			seen[request.URI]++
		}
		for _, stage := range space.Stages() {
			name := stage.Labels[api.LabelStage]
			for _, item := range stage.Status.Items {
				switch times := seen[fmt.Sprintf("/slow?%s=%d", name, item.Index)]; {
				case name == "get":
					Expect(item).To(HaveSucceeded())
					Expect(times).To(BeNumerically(">=", 1))
				case item.Phase == api.PhaseSucceeded:
					Expect(times).To(Equal(1))
				default:
					Expect(item).To(BeIn(api.PhaseError, api.ReasonOutcomeUnknown))
					Expect(times).To(BeNumerically("<=", 1))
					unknown++
				}
			}
		}
		Expect(unknown).To(BeNumerically(">", 0), "no kill met a call in flight")
		AddReportEntry(fmt.Sprintf("%d requests, %d unknown outcomes", len(web.seen()), unknown))
	})
})
