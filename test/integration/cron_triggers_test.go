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
	// The schedule has a slot every minute. The specs identify a slot by its number of minutes after epoch.
	epoch := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
	clock := clocktesting.NewFakePassiveClock(epoch)
	withClock := func(options *manager.Options) { options.TriggerClock = clock }
	setClock := func(minutes float64) { clock.SetTime(epoch.Add(time.Duration(minutes * float64(time.Minute)))) }
	workflow := func() *api.Workflow {
		GinkgoHelper()
		workflow, err := Getter[api.Workflow](ns, "w")()
		Expect(err).NotTo(HaveOccurred())
		return workflow
	}
	status := func() api.TriggerStatus {
		if triggers := workflow().Status.Triggers; len(triggers) > 0 {
			return triggers[0]
		}
		return api.TriggerStatus{}
	}
	haveNextSlot := func(minute int) OmegaMatcher {
		slot := epoch.Add(time.Duration(minute) * time.Minute)
		return HaveField("NextTime", HaveValue(HaveField("Time", BeTemporally("==", slot))))
	}
	// jumpTo sets the clock. The manager's timers run in real time, so it also edits the Workflow to wake the
	// reconciler.
	jumpTo := func(minutes float64) {
		GinkgoHelper()
		setClock(minutes)
		Expect(ns.TryPatch(workflow(), fmt.Sprintf(`metadata: {annotations: {now: "%v"}}`, minutes))).To(Succeed())
	}
	advanceThrough := func(minutes ...int) {
		GinkgoHelper()
		for _, minute := range minutes {
			jumpTo(float64(minute))
			Eventually(status).Should(haveNextSlot(minute + 1))
		}
	}
	runSlots := func() (minutes []int) {
		for _, run := range ns.Runs() {
			minutes = append(minutes, run.Spec.ScheduledAt.Minute())
		}
		return minutes
	}
	// applyWorkflow applies a Workflow with a cron trigger. Each of its runs marks its minute, and then runs the
	// script. CRON in the fields stands for the opening of the cron block, which the fields must close with "}".
	applyWorkflow := func(fields, script string, extra ...string) {
		GinkgoHelper()
		fields = strings.Replace(fields, "CRON", `cron: {schedules: ["* * * * *"], timeZone: Asia/Kolkata`, 1)
		ns.Apply(api.KindWorkflow, "w", steps.expand(`
			params: [{name: minute, type: integer}]
			triggers: [{name: tick, params: {minute: "${{ run.scheduledAt.getMinutes() }}"}, `+fields+`}]
			stages: [{name: a, container: {image: x, script: "mark ${{ params.minute }}; `+script+`"}}]
			`+strings.Join(extra, "\n")))
		Eventually(status).Should(HaveField("ScheduleHash", Not(BeEmpty())))
	}

	BeforeAll(func() {
		restartManager(withClock)
		restoreDefaultManagerAfterSpec()
	})
	BeforeEach(func() { setClock(0) })

	It("wakes for a slot, and starts a run that the Workflow owns", func() {
		setClock(0.999)
		applyWorkflow(`CRON}`, "")
		Consistently(runSlots).Should(BeEmpty())
		setClock(1)

		Eventually(steps.marks).Should(HaveExactElements("1"))
		Eventually(status).Should(And(
			haveNextSlot(2),
			HaveField("LastTime.Time", BeTemporally("==", epoch.Add(time.Minute))),
		))
		Expect(metav1.IsControlledBy(&ns.Runs()[0], workflow())).To(BeTrue())
		Eventually(ns.Events).Should(ContainElement("Workflow Normal RunStarted"))
	})

	It("is refused with a schedule that never fires", func() {
		Expect(ns.TryApply(
			api.KindWorkflow, "w",
			`{triggers: [{name: t, cron: {schedules: ["0 0 30 2 *"]}}], stages: [{name: a, container: {image: x}}]}`,
		)).
			To(MatchError(And(ContainSubstring("spec.triggers[0].cron.schedules[0]"), ContainSubstring("never fires"))))
	})

	It("lets runs overlap, and skips the slots that `when` or `suspend` rules out", func() {
		applyWorkflow(`CRON, startingDeadline: 1h}, when: params.minute != 2`, "await end")
		advanceThrough(1, 2, 3)
		Eventually(ns.Events).Should(ContainElement("Workflow Normal SlotSkipped"))
		applyWorkflow(`CRON, startingDeadline: 1h}, suspend: true`, "await end")
		Eventually(status).Should(HaveField("NextTime", BeNil()))
		jumpTo(5.5)
		applyWorkflow(`CRON, startingDeadline: 1h}`, "await end")
		Eventually(status).Should(haveNextSlot(6))
		advanceThrough(6)
		Eventually(steps.marks).Should(ConsistOf("1", "3", "6"))
	})

	It("with Forbid, starts a blocked slot late, even if the cache shows no run", func() {
		applyWorkflow(`CRON, startingDeadline: 90s}, concurrency: Forbid`, "await end${{ params.minute }}")
		network.freezeWatch("workflowruns")
		advanceThrough(1, 2, 3, 4)
		Expect(runSlots()).To(ConsistOf(1))
		Expect(status()).To(And(
			HaveField("Waiting", HaveLen(2)),
			HaveField("Message", ContainSubstring("waits for run "+ns.Runs()[0].Name)),
		))

		network.reset()
		steps.openGate("end1")
		Eventually(steps.marks).Should(HaveExactElements("1", "3"))
		Eventually(ns.Events).Should(ContainElements("Workflow Normal SlotWaiting", "Workflow Warning SlotMissed"))
	})

	It("with Queue, runs the slots in order, also across a restart", func() {
		applyWorkflow(`CRON, startingDeadline: 10s}, concurrency: Queue`, "await go; mark end")
		advanceThrough(1, 2, 3)
		restartManager(withClock)
		steps.openGate("go")
		Eventually(steps.marks).Should(HaveExactElements("1", "end", "2", "end", "3", "end"))
	})

	It("with Replace, cancels the run with the same key", func() {
		applyWorkflow(`CRON}, concurrency: Replace, concurrencyKey: "${{ params.minute % 2 }}"`, "await end")
		advanceThrough(1, 2, 3)
		Expect(ns.Runs()).To(HaveExactElements(
			HaveField("Spec.Cancel", api.CancelStop), HaveField("Spec.Cancel", BeEmpty()),
			HaveField("Spec.Cancel", BeEmpty())))
		Eventually(ns.Events).Should(ContainElement("Workflow Normal RunReplaced"))
	})

	It("catches up on the slots of an outage that are within the starting deadline", func() {
		applyWorkflow(`CRON, startingDeadline: 2m}`, "")
		advanceThrough(1)
		cluster.StopManager()
		setClock(5.5)
		startManager(withClock)
		Eventually(status).Should(haveNextSlot(6))
		Eventually(steps.marks).Should(ConsistOf("1", "4", "5"))
		Eventually(ns.Events).Should(ContainElement("Workflow Warning SlotMissed"))
	})

	It("starts a slot once, even if replies are lost and its run is deleted at once", func() {
		applyWorkflow(`CRON}, history: {succeeded: 0}`, "")
		creates := network.loseReplies(http.MethodPost, "workflowruns", 1)
		writes := network.loseReplies(http.MethodPut, "status", 2)
		advanceThrough(1)
		Eventually(steps.marks).ShouldNot(BeEmpty())
		Eventually(runSlots).Should(BeEmpty())
		Consistently(steps.marks).Should(HaveExactElements("1"))
		Expect(creates() + writes()).To(BeZero())
	})

	It("keeps a run past its ttl until the Workflow's status records its slot", func(ctx context.Context) {
		applyWorkflow(`CRON}`, "", `ttl: {succeeded: 0s}`)
		// This is the state after a manager has created the run and died before it stored the status.
		current := workflow()
		decision, err := trigger.Decide(trigger.Input{
			Workflow: current,
			Trigger:  &current.Spec.Triggers[0],
			Now:      epoch.Add(time.Minute),
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(ns.Create(ctx, decision.Starts[0].Run)).To(Succeed())
		Eventually(ns.Runs).Should(ConsistOf(HaveField("Status.Phase", api.PhaseSucceeded)))
		Consistently(runSlots).Should(ConsistOf(1))

		advanceThrough(1)
		Eventually(runSlots).Should(BeEmpty())
		Consistently(steps.marks).Should(HaveExactElements("1"))
		Expect(status()).To(And(HaveField("Waiting", BeEmpty()), HaveField("LastTime", Not(BeNil()))))
	})

	It("keeps a run that someone deletes until the Workflow's status records its slot", func(ctx context.Context) {
		applyWorkflow(`CRON}`, "")
		current := workflow()
		input := trigger.Input{Workflow: current, Trigger: &current.Spec.Triggers[0], Now: epoch.Add(time.Minute)}
		decision, err := trigger.Decide(input)
		Expect(err).NotTo(HaveOccurred())
		run := decision.Starts[0].Run
		Expect(ns.Create(ctx, run)).To(Succeed())
		Eventually(ns.Runs).Should(ConsistOf(HaveField("Status.Phase", api.PhaseSucceeded)))
		Expect(ns.Delete(ctx, run)).To(Succeed())
		Consistently(runSlots, time.Second).Should(ConsistOf(1))

		advanceThrough(1)
		Eventually(runSlots).Should(BeEmpty())
		Consistently(steps.marks).Should(HaveExactElements("1"))
	})

	It("says why a run cannot be created, and creates it once it can", func(ctx context.Context) {
		applyWorkflow(`CRON}`, "")
		zeroRuns := corev1.ResourceList{"count/workflowruns.windlass.dev": resource.MustParse("0")}
		quota := &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "none"},
			Spec:       corev1.ResourceQuotaSpec{Hard: zeroRuns},
		}
		Expect(ns.Create(ctx, quota)).To(Succeed())
		quota.Status = corev1.ResourceQuotaStatus{Hard: zeroRuns, Used: zeroRuns}
		Expect(ns.Status().Update(ctx, quota)).To(Succeed())
		Eventually(func() error {
			probe := &api.WorkflowRun{
				ObjectMeta: metav1.ObjectMeta{Name: "probe"},
				Spec:       api.WorkflowRunSpec{WorkflowRef: &api.WorkflowRef{Name: "x"}},
			}
			return ns.Create(ctx, probe, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("exceeded quota")))
		advanceThrough(1)
		Expect(status().Message).To(ContainSubstring("exceeded quota"))

		ns.MustDelete(quota)
		Eventually(steps.marks).Should(HaveExactElements("1"))
		Eventually(status).Should(HaveField("Message", BeEmpty()))
	})

	It("keeps the latest runs of each outcome", func() {
		applyWorkflow(
			`CRON}, concurrency: Queue, history: {succeeded: 2, failed: 1}`,
			"test ${{ params.minute }} -gt 2",
		)
		advanceThrough(5)
		Eventually(runSlots).Should(ConsistOf(2, 4, 5))
	})
})
