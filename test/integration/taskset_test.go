package integration

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/agent"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("The TaskSet reconciler and the agent", func() {
	var web *webServer
	BeforeEach(func() { web = newWebServer() })

	agentPod := func() (*corev1.Pod, error) { return Getter[corev1.Pod](ns, agent.Program)() }

	It("makes a call in a namespace without any set-up, with values kept as data", func() {
		run := ns.StartRun("r", web.expand(`
			params: {text: "a/b?c=d e"}
			workflow:
			  params: [{name: text}]
			  stages:
			    - name: call
			      http:
			        method: POST
			        url: "$WEB/echo/${{ params.text }}?q=${{ params.text }}"
			        headers: [{name: X-Text, value: "${{ params.text }}"}]
			        body: '{"id": 9007199254740993}'
			      outputs: [{name: id, value: "${{ response.json.id }}"}]
			  outputs:
			    - {name: body, value: "${{ stages.call.outputs.body }}"}
			    - {name: code, value: "${{ stages.call.outputs.statusCode }}"}
			    - {name: id, value: "${{ stages.call.outputs.id }}"}`))

		Expect(run.WaitForEnd()).To(HaveOutputs(`{body: '{"id": 9007199254740993}', code: 200, id: 9007199254740993}`))
		Expect(web.receivedRequests()).To(ConsistOf(And(
			HaveField("URI", "/echo/a%2Fb%3Fc%3Dd%20e?q=a%2Fb%3Fc%3Dd%20e"),
			HaveField("Header", And(HaveKeyWithValue("X-Text", []string{"a/b?c=d e"}), HaveKey("Idempotency-Key"))))))
		Expect(metav1.IsControlledBy(&ns.TaskSets()[0], run.Stage("call"))).To(BeTrue())
		Eventually(ns.TaskSets).Should(And(
			haveNoFinalizers,
			ConsistOf(haveCondition(api.ConditionCompleted, metav1.ConditionTrue, 1)),
		))
		Expect(ns.Events()).NotTo(ContainElement(HavePrefix("TaskSet")))
	})

	DescribeTable("explains how a call ended", func(spec string, outcome OmegaMatcher, requests int) {
		Expect(runStandaloneStage(web.expand(spec))).To(outcome)
		Expect(web.receivedRequests()).To(HaveLen(requests))
	},
		Entry("a bad status", `http: {url: $WEB/broken}`,
			And(
				HaveState(api.PhaseFailed, api.ReasonBadResponse, "502", "out of order"),
				HaveOutputs(`statusCode: 502`),
			),
			1),
		Entry("a status that its condition accepts",
			`http: {url: $WEB/broken, successCondition: response.statusCode == 502}`, HaveSucceeded(), 1),
		Entry("a condition that comes true",
			`{http: {url: $WEB/count, successCondition: response.json == 3}, retry: {limit: 5, backoff: {initial: 1ms}}}`,
			HaveSucceeded(), 3),
		Entry("a response of 5 MiB",
			`{http: {url: $WEB/mebibytes/5}, outputs: [{name: size, value: "${{ size(response.body) }}"}]}`,
			HaveOutputs(`{size: 5242880, statusCode: 200}`), 1),
		Entry("a response over the limit", `http: {url: $WEB/mebibytes/65}`,
			HaveState(api.PhaseFailed, api.ReasonBadResponse, "64 MiB"), 1),
		Entry("too much to parse", `http: {url: $WEB/mebibytes/17, successCondition: has(response.json)}`,
			HaveState(api.PhaseFailed, api.ReasonBadResponse, "16 MiB"), 1),
		Entry("a timeout", `{timeout: 3s, http: {url: $WEB/hang}}`, HaveState(api.PhaseFailed, api.ReasonTimedOut), 1),
		Entry("a dropped GET", `http: {url: $WEB/drop}`, HaveState(api.PhaseError, api.ReasonRequestFailed), 1),
		Entry("a dropped POST, which is not retried", `{http: {method: POST, url: $WEB/drop}, retry: {limit: 3}}`,
			HaveState(api.PhaseError, api.ReasonOutcomeUnknown), 1),
	)

	It("does not repeat a POST on a connection that an earlier call left open", func() {
		Expect(startRun(web.expand(`
			stages:
			  - {name: a, http: {url: $WEB/count}}
			  - {name: b, needs: [a], http: {method: POST, url: $WEB/drop}}`)).WaitForEnd()).
			To(HaveStages(Phases{"b": api.PhaseError}))
		Expect(web.receivedRequests()).To(HaveLen(2))
	})

	It("takes over a dead agent's tasks, repeating a GET with the same key but never a POST", func() {
		var set api.TaskSet
		withoutManager(func() {
			bypassWebhooks().Apply(api.KindTaskSet, "batch", web.expand(`
				tasks: [{name: get, http: {url: $WEB/count}}, {name: post, http: {method: POST, url: $WEB/count}}]`))
			set = ns.TaskSets()[0]
			for _, task := range set.Spec.Tasks {
				set.Status.Results = append(
					set.Status.Results,
					api.TaskResult{Name: task.Name, State: api.State{Phase: api.PhaseRunning}, Agent: "dead"},
				)
			}
			Expect(ns.Status().Update(context.Background(), &set)).To(Succeed())
		})

		Eventually(Getter[api.TaskSet](ns, "batch")).Should(HaveField("Status.Results",
			HaveExactElements(HaveSucceeded(), HaveState(api.PhaseError, api.ReasonOutcomeUnknown))))
		Expect(web.receivedRequests()).To(ConsistOf(And(
			HaveField("Method", "GET"),
			HaveField("Header", HaveKeyWithValue("Idempotency-Key", []string{string(set.UID) + "-get"})))))
	})

	It("finishes its calls when it is told to stop, and is then replaced", func() {
		run := startRun(web.expand(`
			stages:
			  - {name: slow, http: {method: POST, url: $WEB/hang}}
			  - {name: next, needs: [slow], http: {url: $WEB/count}}`))
		Eventually(web.receivedRequests).Should(HaveLen(1))
		first, err := agentPod()
		Expect(err).NotTo(HaveOccurred())
		ns.MustDelete(first)
		Consistently(web.aborted.Load).Should(BeZero())
		web.release()

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(web.receivedRequests()).To(HaveLen(2))
		Expect(agentPod()).NotTo(HaveField("UID", first.UID))
	})

	It("aborts the call of a Stage that is deleted", func() {
		run := startRun(web.expand(`stages: [{name: slow, http: {url: $WEB/hang}}]`))
		Eventually(web.receivedRequests).Should(HaveLen(1))
		ns.MustDelete(run.Stage("slow"))

		Expect(run.WaitForEnd()).
			To(HaveState(api.PhaseCancelled, api.ReasonCancelled, "stage slow", "its Stage was deleted"))
		Eventually(web.aborted.Load).Should(BeEquivalentTo(1))
	})

	It("makes each call once when there are more calls than request slots", func() {
		var tasks strings.Builder
		for i := range 100 {
			fmt.Fprintf(&tasks, "{name: t%d, timeout: 2m, http: {method: POST, url: $WEB/hang}},", i)
		}
		for _, name := range []string{"a", "b", "c"} {
			ns.Apply(api.KindTaskSet, name, web.expand("tasks: ["+tasks.String()+"]"))
		}
		Eventually(web.receivedRequests).Should(HaveLen(256))
		Consistently(web.receivedRequests).Should(HaveLen(256))
		web.release()

		Eventually(ns.TaskSets).
			Should(HaveEach(HaveField("Status.Results", And(HaveLen(100), HaveEach(HaveSucceeded())))))
		Expect(web.receivedRequests()).To(HaveLen(300))
	})

	It("fails the calls whose outputs do not fit in their TaskSet, and completes the TaskSet", func() {
		var tasks strings.Builder
		for i := range 40 {
			fmt.Fprintf(
				&tasks,
				`{name: t%d, http: {url: $WEB/mebibytes/1}, outputs: [{name: v, value: "${{ response.body.substring(0, 60000) }}"}]},`,
				i,
			)
		}
		ns.Apply(api.KindTaskSet, "full", web.expand("tasks: ["+tasks.String()+"]"))

		Eventually(ns.TaskSets).WithPolling(200 * time.Millisecond).
			Should(ConsistOf(haveCondition(api.ConditionCompleted, metav1.ConditionTrue, 1)))
		Expect(ns.TaskSets()[0].Status.Results).To(And(
			ContainElement(HaveSucceeded()),
			ContainElement(HaveState(api.PhaseFailed, api.ReasonOutputTooLarge, "1.25 MiB"))))
	})

	It("says why the agent cannot start, and continues once it can", func() {
		ns.ApplyManifest(`
			{apiVersion: v1, kind: Pod, metadata: {name: windlass-agent}, spec: {containers: [{name: main, image: x, command: ["true"]}]}}`)
		run := startRun(web.expand(`stages: [{name: call, http: {url: $WEB/count}}]`))
		Eventually(run.Status).
			Should(HaveState(api.PhaseRunning, api.ReasonAgentUnavailable, "another pod has the name"))

		ns.MustDelete(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: agent.Program}}, client.GracePeriodSeconds(0))
		Expect(run.WaitForEnd()).To(HaveSucceeded())
	})

	It("stops an idle agent, and starts another for the next call", func() {
		restartManager(func(options *manager.Options) { options.Agent.IdleTimeout = 200 * time.Millisecond })
		restoreDefaultManagerAfterSpec()

		for range 2 {
			Expect(startRun(web.expand(`stages: [{name: call, http: {url: $WEB/count}}]`)).WaitForEnd()).
				To(HaveSucceeded())
			Eventually(func() error {
				_, err := agentPod()
				return err
			}).Should(MatchError(ContainSubstring("not found")))
		}
	})
})
