package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A cron trigger", Ordered, ContinueOnFailure, func() {
	// Slots fall each minute, and are known by their minute from the epoch.
	epoch := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	clock := clocktesting.NewFakePassiveClock(epoch)
	withClock := func(options *manager.Options) { options.TriggerClock = clock }
	setClock := func(minutes float64) { clock.SetTime(epoch.Add(time.Duration(minutes * float64(time.Minute)))) }
	workflow := func() *api.Workflow {
		GinkgoHelper()
		workflow, err := Getter[api.Workflow](space, "w")()
		Expect(err).NotTo(HaveOccurred())
		return workflow
	}
	status := func() api.TriggerStatus {
		if triggers := workflow().Status.Triggers; len(triggers) > 0 {
			return triggers[0]
		}
		return api.TriggerStatus{}
	}
	nextIs := func(minute int) OmegaMatcher {
		return HaveField("NextTime", HaveValue(HaveField("Time", BeTemporally("==", epoch.Add(time.Duration(minute)*time.Minute)))))
	}
	// The manager's timers run in real time, so an edit stands in for the one that would go off.
	jump := func(minutes float64) {
		GinkgoHelper()
		setClock(minutes)
		Expect(space.TryPatch(workflow(), fmt.Sprintf(`metadata: {annotations: {now: "%v"}}`, minutes))).To(Succeed())
	}
	reach := func(minutes ...int) {
		GinkgoHelper()
		for _, minute := range minutes {
			jump(float64(minute))
			Eventually(status).Should(nextIs(minute + 1))
		}
	}
	slots := func() (minutes []int) {
		for _, run := range space.Runs() {
			minutes = append(minutes, run.Spec.ScheduledAt.Minute())
		}
		return minutes
	}
	// apply makes a Workflow whose runs mark their minute, and then go on with the script.
	apply := func(fields, script string, extra ...string) {
		GinkgoHelper()
		fields = strings.Replace(fields, "CRON", `cron: {schedules: ["* * * * *"], timeZone: Asia/Kolkata`, 1)
		space.Apply(api.KindWorkflow, "w", disk.script(`
			params: [{name: minute, type: integer}]
			triggers: [{name: tick, params: {minute: "${{ run.scheduledAt.getMinutes() }}"}, `+fields+`}]
			stages: [{name: a, container: {image: x, script: "mark ${{ params.minute }}; `+script+`"}}]
			`+strings.Join(extra, "\n")))
		Eventually(status).Should(HaveField("ScheduleHash", Not(BeEmpty())))
	}

	BeforeAll(func() {
		cluster.StopManager()
		startManager(withClock)
		DeferCleanup(withoutManager, func() {})
	})
	BeforeEach(func() { setClock(0) })

	It("wakes for a slot, and starts a run that the Workflow owns", func() {
		setClock(0.999)
		apply(`CRON}`, "")
		Consistently(slots).Should(BeEmpty())
		setClock(1)

		Eventually(disk.trace).Should(HaveExactElements("1"))
		Eventually(status).Should(And(nextIs(2), HaveField("LastTime.Time", BeTemporally("==", epoch.Add(time.Minute)))))
		Expect(metav1.IsControlledBy(&space.Runs()[0], workflow())).To(BeTrue())
		Eventually(space.Events).Should(ContainElement("Workflow Normal RunStarted"))
	})

	It("is refused with a schedule that never fires", func() {
		Expect(space.TryApply(api.KindWorkflow, "w", `{triggers: [{name: t, cron: {schedules: ["0 0 30 2 *"]}}], stages: [{name: a, container: {image: x}}]}`)).
			To(MatchError(And(ContainSubstring("spec.triggers[0].cron.schedules[0]"), ContainSubstring("never fires"))))
	})

	It("lets runs overlap, and passes over what `when` and `suspend` rule out", func() {
		apply(`CRON, startingDeadline: 1h}, when: params.minute != 2`, "await end")
		reach(1, 2, 3)
		Eventually(space.Events).Should(ContainElement("Workflow Normal SlotSkipped"))
		apply(`CRON, startingDeadline: 1h}, suspend: true`, "await end")
		Eventually(status).Should(HaveField("NextTime", BeNil()))
		jump(5.5)
		apply(`CRON, startingDeadline: 1h}`, "await end")
		Eventually(status).Should(nextIs(6))
		reach(6)
		Eventually(disk.trace).Should(ConsistOf("1", "3", "6"))
	})

	It("under Forbid, starts a blocked slot late, though the cache shows no run", func() {
		apply(`CRON, startingDeadline: 90s}, concurrency: Forbid`, "await end${{ params.minute }}")
		network.freeze("workflowruns")
		reach(1, 2, 3, 4)
		Expect(slots()).To(ConsistOf(1))
		Expect(status()).To(And(HaveField("Waiting", HaveLen(2)), HaveField("Message", ContainSubstring("waits for run "+space.Runs()[0].Name))))

		network.heal()
		disk.open("end1")
		Eventually(disk.trace).Should(HaveExactElements("1", "3"))
		Eventually(space.Events).Should(ContainElements("Workflow Normal SlotWaiting", "Workflow Warning SlotMissed"))
	})

	It("under Queue, gives each slot its turn, across a restart", func() {
		apply(`CRON, startingDeadline: 10s}, concurrency: Queue`, "await go; mark end")
		reach(1, 2, 3)
		cluster.StopManager()
		startManager(withClock)
		disk.open("go")
		Eventually(disk.trace).Should(HaveExactElements("1", "end", "2", "end", "3", "end"))
	})

	It("under Replace, cancels the run with the same key", func() {
		apply(`CRON}, concurrency: Replace, concurrencyKey: "${{ params.minute % 2 }}"`, "await end")
		reach(1, 2, 3)
		Expect(space.Runs()).To(HaveExactElements(
			HaveField("Spec.Cancel", api.CancelStop), HaveField("Spec.Cancel", BeEmpty()), HaveField("Spec.Cancel", BeEmpty())))
		Eventually(space.Events).Should(ContainElement("Workflow Normal RunReplaced"))
	})

	It("makes up for the slots of an outage that are within the deadline", func() {
		apply(`CRON, startingDeadline: 2m}`, "")
		reach(1)
		cluster.StopManager()
		setClock(5.5)
		startManager(withClock)
		Eventually(status).Should(nextIs(6))
		Eventually(disk.trace).Should(ConsistOf("1", "4", "5"))
		Eventually(space.Events).Should(ContainElement("Workflow Warning SlotMissed"))
	})

	It("starts a slot once though replies are lost, and its run is deleted at once", func() {
		apply(`CRON}, history: {succeeded: 0}`, "")
		creates, writes := network.loseReplies(http.MethodPost, "workflowruns", 1), network.loseReplies(http.MethodPut, "status", 2)
		reach(1)
		Eventually(disk.trace).ShouldNot(BeEmpty())
		Eventually(slots).Should(BeEmpty())
		Consistently(disk.trace).Should(HaveExactElements("1"))
		Expect(creates() + writes()).To(BeZero())
	})

	It("keeps a run past its ttl until the slot is on record", func(ctx context.Context) {
		apply(`CRON}`, "", `ttl: {succeeded: 0s}`)
		// The manager died between making the run and storing the status, and the next has yet to look.
		current := workflow()
		decision, err := trigger.Decide(trigger.Input{Workflow: current, Trigger: &current.Spec.Triggers[0], Now: epoch.Add(time.Minute)})
		Expect(err).NotTo(HaveOccurred())
		Expect(space.Create(ctx, decision.Starts[0].Run)).To(Succeed())
		Eventually(space.Runs).Should(ConsistOf(HaveField("Status.Phase", api.PhaseSucceeded)))
		Consistently(slots).Should(ConsistOf(1))

		reach(1)
		Eventually(slots).Should(BeEmpty())
		Consistently(disk.trace).Should(HaveExactElements("1"))
		Expect(status()).To(And(HaveField("Waiting", BeEmpty()), HaveField("LastTime", Not(BeNil()))))
	})

	It("keeps a run that someone deletes until the slot is on record", func(ctx context.Context) {
		apply(`CRON}`, "")
		current := workflow()
		input := trigger.Input{Workflow: current, Trigger: &current.Spec.Triggers[0], Now: epoch.Add(time.Minute)}
		decision, err := trigger.Decide(input)
		Expect(err).NotTo(HaveOccurred())
		run := decision.Starts[0].Run
		Expect(space.Create(ctx, run)).To(Succeed())
		Eventually(space.Runs).Should(ConsistOf(HaveField("Status.Phase", api.PhaseSucceeded)))
		Expect(space.Delete(ctx, run)).To(Succeed())
		Consistently(slots, time.Second).Should(ConsistOf(1))

		reach(1)
		Eventually(slots).Should(BeEmpty())
		Consistently(disk.trace).Should(HaveExactElements("1"))
	})

	It("says why a run cannot be made, and makes it once it can", func(ctx context.Context) {
		apply(`CRON}`, "")
		none := corev1.ResourceList{"count/workflowruns.windlass.dev": resource.MustParse("0")}
		quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
		Expect(space.Create(ctx, quota)).To(Succeed())
		quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
		Expect(space.Status().Update(ctx, quota)).To(Succeed())
		Eventually(func() error {
			probe := &api.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: api.WorkflowRunSpec{WorkflowRef: &api.WorkflowRef{Name: "x"}}}
			return space.Create(ctx, probe, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("exceeded quota")))
		reach(1)
		Expect(status().Message).To(ContainSubstring("exceeded quota"))

		space.Remove(quota)
		Eventually(disk.trace).Should(HaveExactElements("1"))
		Eventually(status).Should(HaveField("Message", BeEmpty()))
	})

	It("keeps the latest runs of each outcome", func() {
		apply(`CRON}, concurrency: Queue, history: {succeeded: 2, failed: 1}`, "test ${{ params.minute }} -gt 2")
		reach(5)
		Eventually(slots).Should(ConsistOf(2, 4, 5))
	})
})
