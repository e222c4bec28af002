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
		secret = "open sesame"
		token  = "Authorization: Bearer " + secret
		byKey  = `concurrencyKey: "${{ event.body.n % 2 }}", concurrency: `
	)
	var sender Sender
	workflow := func() *api.Workflow {
		GinkgoHelper()
		workflow, err := Getter[api.Workflow](space, "w")()
		Expect(err).NotTo(HaveOccurred())
		return workflow
	}
	// apply makes a Workflow whose runs mark the event's n, and then go on with the script.
	apply := func(fields, script string) {
		GinkgoHelper()
		space.Apply(api.KindWorkflow, "w", disk.script(`
			params: [{name: num, type: integer}]
			triggers: [{name: t, webhook: {secretKeyRef: {name: webhook, key: secret}}, params: {num: "${{ event.body['n'] }}"}, `+fields+`}]
			stages: [{name: a, container: {image: x, script: "mark ${{ params.num }}; `+script+`"}}]`))
		Eventually(workflow).Should(HaveField("Status.Conditions", ConsistOf(HaveField("ObservedGeneration", workflow().Generation))))
	}
	send := func(body string, headers ...string) Reply {
		GinkgoHelper()
		return sender.Send(space.Name+"/w/t", body, headers...)
	}
	signed := func(n int, id string) Reply {
		GinkgoHelper()
		body := fmt.Sprintf(`{"n": %d}`, n)
		return send(body, Signature(secret, body), "X-GitHub-Delivery: "+id)
	}
	together := func(count int, deliver func(i int) Reply) map[trigger.Outcome]int {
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
	distinct := func(i int) Reply { return signed(i, strconv.Itoa(i)) }
	dropped := func(outcome trigger.Outcome) OmegaMatcher {
		return And(HaveField("Status", http.StatusOK), HaveField("Outcome", outcome))
	}
	refused := func(status int, text string) OmegaMatcher {
		return And(HaveField("Status", status), HaveField("Text", ContainSubstring(text)))
	}
	accepted := And(HaveField("Status", http.StatusAccepted), HaveField("Outcome", trigger.Accepted))

	BeforeEach(func() {
		authority, err := cluster.GatewayEndpoint().CABundle()
		Expect(err).NotTo(HaveOccurred())
		sender = NewSender(cluster.GatewayEndpoint().Address, "", authority)
		space.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: webhook}, stringData: {secret: ` + secret + `}}`)
	})

	It("starts one run for a signed delivery, and none for a replay, even once the run is gone", func() {
		apply(`history: {succeeded: 0}`, "")
		Expect(together(8, func(i int) Reply { return signed(9007199254740993, strconv.Itoa(i%2)) })).
			To(Equal(map[trigger.Outcome]int{trigger.Accepted: 1, trigger.Duplicate: 7}))
		Expect(send(`{"n": 2}`, token, "Idempotency-Key: k", "Expect: 100-continue")).To(accepted)
		Eventually(disk.trace).Should(ConsistOf("9007199254740993", "2"))
		Eventually(space.Runs).Should(BeEmpty())
		Eventually(space.Events).Should(ContainElement("Workflow Normal RunStarted"))

		withoutManager(func() {
			Expect(signed(3, "down")).To(refused(http.StatusServiceUnavailable, "send the delivery again"))
		})
		Expect([]Reply{signed(9007199254740993, "new"), signed(4, "k")}).To(HaveEach(dropped(trigger.Duplicate)))
		Expect(space.Runs()).To(BeEmpty())
	})

	It("tells a stranger nothing, and the owner what is wrong with the Secret", func() {
		apply("", "")
		stranger := send(`{"n": 1}`)
		Expect(stranger.Status).To(Equal(http.StatusUnauthorized))
		Expect([]Reply{
			send(`not JSON`), send(`{"n": 1}`, Signature(secret, `{"n": 2}`)),
			sender.Send(space.Name+"/w/other", `{}`, token), sender.Send(space.Name+"/other/t", `{}`, token),
		}).To(HaveEach(stranger))

		apply(`}, {name: u, params: {num: 1}, webhook: {secretKeyRef: {name: webhook, key: absent}}`, "")
		Expect(sender.Send(space.Name+"/w/u", `{}`, Signature("", `{}`))).To(Equal(stranger))
		Eventually(space.Events).Should(ContainElement("Workflow Warning SecretUnusable"))
		Expect(space.Runs()).To(BeEmpty())
	})

	It("says why a delivery has no run", func() {
		apply(`when: "event.headers[?'x-kind'].orValue('') != 'star'"`, "")
		Expect(send(`{}`, token, "X-Kind: star")).To(dropped(trigger.Skipped))
		Expect(send(`{"n": 1}`, token, "X-GitHub-Event: ping")).To(dropped(trigger.Skipped))
		Expect(send(`{"n": `, token)).To(refused(http.StatusBadRequest, "not valid JSON"))
		Expect(send(`{"n": "1; id"}`, token)).To(refused(http.StatusUnprocessableEntity, "params.num: must be an integer"))
		Expect(send(string(make([]byte, deliverybody.MaxSize+1)), token, "Expect: 100-continue")).To(refused(http.StatusRequestEntityTooLarge, "25 MiB"))
		Eventually(space.Events).Should(ContainElement("Workflow Warning DeliveryRefused"))
		apply(`suspend: true`, "")
		Expect(signed(1, "a")).To(dropped(trigger.Suspended))
		Expect(space.Runs()).To(BeEmpty())
	})

	It("takes deliveries as large as GitHub's, several at once", func() {
		apply(``, "")
		commits := strings.Repeat(`{"id": "4b825dc6", "message": "`+strings.Repeat("x", 966)+`"},`, 25_000)
		Expect(together(4, func(i int) Reply { return send(fmt.Sprintf(`{"commits": [%s {}], "n": %d}`, commits, i), token) })).
			To(Equal(map[trigger.Outcome]int{trigger.Accepted: 4}))
		Eventually(disk.trace).Should(ConsistOf("0", "1", "2", "3"))
	})

	It("under Forbid, accepts one delivery for each key, though the cache shows no run", func() {
		apply(byKey+"Forbid", "await end")
		network.freeze("workflowruns")
		Expect(together(8, distinct)).To(Equal(map[trigger.Outcome]int{trigger.Accepted: 2, trigger.Forbidden: 6}))
		network.heal()
		Eventually(disk.trace).Should(HaveLen(2))
		Expect(signed(8, "late")).To(dropped(trigger.Forbidden))
		Eventually(space.Events).Should(ContainElement("Workflow Warning DeliveryRefused"))
		Expect(space.Runs()).To(HaveLen(2))
	})

	It("under Replace, leaves one run going for each key", func() {
		apply(byKey+"Replace, history: {failed: 10}", "await end")
		Expect(together(6, distinct)).To(Equal(map[trigger.Outcome]int{trigger.Accepted: 6}))
		cancelled, running := HaveField("Status.Phase", api.PhaseCancelled), And(HaveField("Status.Phase", api.PhaseRunning), HaveField("Spec.Cancel", BeEmpty()))
		Eventually(space.Runs).Should(ConsistOf(cancelled, cancelled, cancelled, cancelled, running, running))
		Eventually(workflow).Should(HaveField("Status.Triggers", ConsistOf(HaveField("Queue", BeEmpty()))))
	})

	It("under Queue, gives each delivery its turn, across a restart and the trigger's removal", func() {
		apply("concurrency: Queue", "await go; mark end")
		Expect([]Reply{distinct(3), distinct(1), distinct(2)}).To(HaveEach(accepted))
		Eventually(space.Runs).Should(ContainElement(HaveField("Status.Reason", api.ReasonQueued)))
		Expect(space.TryPatch(workflow(), `spec: {triggers: null}`)).To(Succeed())
		withoutManager(func() { disk.open("go") })
		Eventually(disk.trace).Should(HaveExactElements("3", "end", "1", "end", "2", "end"))
		Eventually(workflow).Should(HaveField("Status.Triggers", BeEmpty()))
	})

	It("starts a delivery once though replies are lost, and deletes the run that was never accepted", func() {
		clock := clocktesting.NewFakePassiveClock(time.Now())
		cluster.StopManager()
		startManager(func(options *manager.Options) { options.TriggerClock = clock })
		DeferCleanup(withoutManager, func() {})
		apply("concurrency: Forbid", "")
		network.loseReplies(http.MethodPost, "workflowruns", 1)
		Expect(distinct(1)).To(refused(http.StatusServiceUnavailable, "could not be made"))
		Eventually(space.Runs).Should(ConsistOf(HaveField("Status.Reason", api.ReasonQueued)))
		network.loseReplies(http.MethodPut, "status", 100)
		Expect(distinct(1)).To(refused(http.StatusServiceUnavailable, "send it again"))
		network.heal()
		again := distinct(1)
		Expect(again).To(dropped(trigger.Duplicate))

		clock.SetTime(clock.Now().Add(time.Hour))
		Expect(space.TryPatch(workflow(), `metadata: {annotations: {now: later}}`)).To(Succeed())
		Eventually(space.Runs).Should(ConsistOf(And(HaveField("Name", again.Run), HaveField("Status.Phase", api.PhaseSucceeded))))
		Expect(disk.trace()).To(HaveExactElements("1"))
	})

	It("runs the example for a push", func() {
		example, err := os.ReadFile("../../examples/webhook.yaml")
		Expect(err).NotTo(HaveOccurred())
		space.ApplyManifest(string(example))
		const push = `{"ref": "refs/heads/$(id)${{ 1 }}", "after": "4b825dc6"}`
		Eventually(func() Reply {
			return sender.Send(space.Name+"/webhook/push", push, Signature(secret, push), "X-GitHub-Event: push")
		}).Should(accepted)
		Eventually(space.Runs).Should(ConsistOf(HaveField("Status", HaveOutputs(`built: "$(id)${{ 1 }} at 4b825dc6"`))))
	})
})
