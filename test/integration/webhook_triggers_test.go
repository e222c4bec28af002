package integration

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/deliverybody"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A webhook trigger", func() {
	const (
		secret           = "open sesame"
		token            = "Authorization: Bearer " + secret
		keyedConcurrency = `concurrencyKey: "${{ event.body.n % 2 }}", concurrency: `
	)
	var sender Sender
	workflow := func() *api.Workflow {
		GinkgoHelper()
		workflow, err := Getter[api.Workflow](ns, "w")()
		Expect(err).NotTo(HaveOccurred())
		return workflow
	}
	// applyWorkflow applies a Workflow with a webhook trigger that has the extra fields. Each of its runs marks the
	// number n from the delivery's body, and then runs the script.
	applyWorkflow := func(fields, script string) {
		GinkgoHelper()
		ns.Apply(api.KindWorkflow, "w", steps.expand(`
			params: [{name: num, type: integer}]
			triggers: [{name: t, webhook: {secretKeyRef: {name: webhook, key: secret}}, params: {num: "${{ event.body['n'] }}"}, `+fields+`}]
			stages: [{name: a, container: {image: x, script: "mark ${{ params.num }}; `+script+`"}}]`))
		Eventually(workflow).
			Should(HaveField("Status.Conditions", ConsistOf(HaveField("ObservedGeneration", workflow().Generation))))
	}
	send := func(body string, headers ...string) Reply {
		GinkgoHelper()
		return sender.Send(ns.Name+"/w/t", body, headers...)
	}
	sendSigned := func(n int, id string) Reply {
		GinkgoHelper()
		body := fmt.Sprintf(`{"n": %d}`, n)
		return send(body, Signature(secret, body), "X-GitHub-Delivery: "+id)
	}
	// sendConcurrently makes count deliveries at once, and counts the replies by outcome.
	sendConcurrently := func(count int, deliver func(i int) Reply) map[trigger.Outcome]int {
		var senders sync.WaitGroup
		replies, outcomes := make([]Reply, count), map[trigger.Outcome]int{}
		for i := range replies {
			senders.Go(func() {
				defer GinkgoRecover()
				replies[i] = deliver(i)
			})
		}
		senders.Wait()
		for _, reply := range replies {
			outcomes[reply.Outcome]++
		}
		return outcomes
	}
	sendDistinct := func(i int) Reply { return sendSigned(i, strconv.Itoa(i)) }
	beDropped := func(outcome trigger.Outcome) OmegaMatcher {
		return And(HaveField("Status", http.StatusOK), HaveField("Outcome", outcome))
	}
	beRefusedWith := func(status int, text string) OmegaMatcher {
		return And(HaveField("Status", status), HaveField("Text", ContainSubstring(text)))
	}
	beAccepted := And(HaveField("Status", http.StatusAccepted), HaveField("Outcome", trigger.Accepted))

	BeforeEach(func() {
		caBundle, err := cluster.GatewayEndpoint().CABundle()
		Expect(err).NotTo(HaveOccurred())
		sender = NewSender(cluster.GatewayEndpoint().Address, "", caBundle)
		ns.ApplyManifest(
			`{apiVersion: v1, kind: Secret, metadata: {name: webhook}, stringData: {secret: ` + secret + `}}`,
		)
	})

	It("starts one run for a signed delivery and none for a replay, even after the run is deleted", func() {
		applyWorkflow(`history: {succeeded: 0}`, "")
		Expect(sendConcurrently(8, func(i int) Reply { return sendSigned(9007199254740993, strconv.Itoa(i%2)) })).
			To(Equal(map[trigger.Outcome]int{trigger.Accepted: 1, trigger.Duplicate: 7}))
		Expect(send(`{"n": 2}`, token, "Idempotency-Key: k", "Expect: 100-continue")).To(beAccepted)
		Eventually(steps.marks).Should(ConsistOf("9007199254740993", "2"))
		Eventually(ns.Runs).Should(BeEmpty())
		Eventually(ns.Events).Should(ContainElement("Workflow Normal RunStarted"))

		withoutManager(func() {
			Expect(sendSigned(3, "down")).To(beRefusedWith(http.StatusServiceUnavailable, "send the delivery again"))
		})
		Expect([]Reply{sendSigned(9007199254740993, "new"), sendSigned(4, "k")}).
			To(HaveEach(beDropped(trigger.Duplicate)))
		Expect(ns.Runs()).To(BeEmpty())
	})

	It("gives every unauthorized sender the same reply, and reports a bad Secret in an event", func() {
		applyWorkflow("", "")
		unauthorized := send(`{"n": 1}`)
		Expect(unauthorized.Status).To(Equal(http.StatusUnauthorized))
		Expect([]Reply{
			send(`not JSON`), send(`{"n": 1}`, Signature(secret, `{"n": 2}`)),
			sender.Send(ns.Name+"/w/other", `{}`, token), sender.Send(ns.Name+"/other/t", `{}`, token),
		}).To(HaveEach(unauthorized))

		applyWorkflow(`}, {name: u, params: {num: 1}, webhook: {secretKeyRef: {name: webhook, key: absent}}`, "")
		Expect(sender.Send(ns.Name+"/w/u", `{}`, Signature("", `{}`))).To(Equal(unauthorized))
		Eventually(ns.Events).Should(ContainElement("Workflow Warning SecretUnusable"))
		Expect(ns.Runs()).To(BeEmpty())
	})

	It("explains why a delivery did not start a run", func() {
		applyWorkflow(`when: "event.headers[?'x-kind'].orValue('') != 'star'"`, "")
		Expect(send(`{}`, token, "X-Kind: star")).To(beDropped(trigger.Skipped))
		Expect(send(`{"n": 1}`, token, "X-GitHub-Event: ping")).To(beDropped(trigger.Skipped))
		Expect(send(`{"n": `, token)).To(beRefusedWith(http.StatusBadRequest, "not valid JSON"))
		Expect(send(`{"n": "1; id"}`, token)).
			To(beRefusedWith(http.StatusUnprocessableEntity, "params.num: must be an integer"))
		Expect(send(string(make([]byte, deliverybody.MaxSize+1)), token, "Expect: 100-continue")).
			To(beRefusedWith(http.StatusRequestEntityTooLarge, "25 MiB"))
		Eventually(ns.Events).Should(ContainElement("Workflow Warning DeliveryRefused"))
		applyWorkflow(`suspend: true`, "")
		Expect(sendSigned(1, "a")).To(beDropped(trigger.Suspended))
		Expect(ns.Runs()).To(BeEmpty())
	})

	It("accepts several deliveries of GitHub's maximum size at once", func() {
		applyWorkflow(``, "")
		commits := strings.Repeat(`{"id": "4b825dc6", "message": "`+strings.Repeat("x", 966)+`"},`, 25_000)
		Expect(sendConcurrently(4, func(i int) Reply {
			return send(fmt.Sprintf(`{"commits": [%s {}], "n": %d}`, commits, i), token)
		})).
			To(Equal(map[trigger.Outcome]int{trigger.Accepted: 4}))
		Eventually(steps.marks).Should(ConsistOf("0", "1", "2", "3"))
	})

	It("with Forbid, accepts one delivery for each key, even if the cache shows no run", func() {
		applyWorkflow(keyedConcurrency+"Forbid", "await end")
		network.freezeWatch("workflowruns")
		Expect(sendConcurrently(8, sendDistinct)).
			To(Equal(map[trigger.Outcome]int{trigger.Accepted: 2, trigger.Forbidden: 6}))
		network.reset()
		Eventually(steps.marks).Should(HaveLen(2))
		Expect(sendSigned(8, "late")).To(beDropped(trigger.Forbidden))
		Eventually(ns.Events).Should(ContainElement("Workflow Warning DeliveryRefused"))
		Expect(ns.Runs()).To(HaveLen(2))
	})

	It("with Replace, leaves one active run for each key", func() {
		applyWorkflow(keyedConcurrency+"Replace, history: {failed: 10}", "await end")
		Expect(sendConcurrently(6, sendDistinct)).To(Equal(map[trigger.Outcome]int{trigger.Accepted: 6}))
		cancelled := HaveField("Status.Phase", api.PhaseCancelled)
		running := And(HaveField("Status.Phase", api.PhaseRunning), HaveField("Spec.Cancel", BeEmpty()))
		Eventually(ns.Runs).Should(ConsistOf(cancelled, cancelled, cancelled, cancelled, running, running))
		Eventually(workflow).Should(HaveField("Status.Triggers", ConsistOf(HaveField("Queue", BeEmpty()))))
	})

	It("with Queue, runs deliveries in order, even after a restart and the trigger's removal", func() {
		applyWorkflow("concurrency: Queue", "await go; mark end")
		Expect([]Reply{sendDistinct(3), sendDistinct(1), sendDistinct(2)}).To(HaveEach(beAccepted))
		Eventually(ns.Runs).Should(ContainElement(HaveField("Status.Reason", api.ReasonQueued)))
		Expect(ns.TryPatch(workflow(), `spec: {triggers: null}`)).To(Succeed())
		withoutManager(func() { steps.openGate("go") })
		Eventually(steps.marks).Should(HaveExactElements("3", "end", "1", "end", "2", "end"))
		Eventually(workflow).Should(HaveField("Status.Triggers", BeEmpty()))
	})

	It("runs a delivery once when replies are lost, and deletes the run that was never accepted", func() {
		clock := clocktesting.NewFakePassiveClock(time.Now())
		restartManager(func(options *manager.Options) { options.TriggerClock = clock })
		restoreDefaultManagerAfterSpec()
		applyWorkflow("concurrency: Forbid", "")
		network.loseReplies(http.MethodPost, "workflowruns", 1)
		Expect(sendDistinct(1)).To(beRefusedWith(http.StatusServiceUnavailable, "could not be made"))
		Eventually(ns.Runs).Should(ConsistOf(HaveField("Status.Reason", api.ReasonQueued)))
		network.loseReplies(http.MethodPut, "status", 100)
		Expect(sendDistinct(1)).To(beRefusedWith(http.StatusServiceUnavailable, "send it again"))
		network.reset()
		again := sendDistinct(1)
		Expect(again).To(beDropped(trigger.Duplicate))

		clock.SetTime(clock.Now().Add(time.Hour))
		Expect(ns.TryPatch(workflow(), `metadata: {annotations: {now: later}}`)).To(Succeed())
		Eventually(ns.Runs).Should(ConsistOf(And(
			HaveField("Name", again.Run),
			HaveField("Status.Phase", api.PhaseSucceeded),
		)))
		Expect(steps.marks()).To(HaveExactElements("1"))
	})

	It("runs the example for a push", func() {
		example, err := os.ReadFile("../../examples/webhook.yaml")
		Expect(err).NotTo(HaveOccurred())
		ns.ApplyManifest(string(example))
		const push = `{"ref": "refs/heads/$(id)${{ 1 }}", "after": "4b825dc6"}`
		Eventually(func() Reply {
			return sender.Send(ns.Name+"/webhook/push", push, Signature(secret, push), "X-GitHub-Event: push")
		}).Should(beAccepted)
		Eventually(ns.Runs).Should(ConsistOf(HaveField("Status", HaveOutputs(`built: "$(id)${{ 1 }} at 4b825dc6"`))))
	})
})
