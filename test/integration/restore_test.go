package integration

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A restore from a backup", func() {
	const charge = `stages: [{name: a, container: {image: x, script: mark charged}}]`
	beRestored := BeIn(api.PhaseError, api.ReasonRestored, "To run it again on purpose")
	haveEnded := HaveField("Status.Phase", WithTransform(api.Phase.Ended, BeTrue()))
	awaitRecord := func(run Run) {
		GinkgoHelper()
		past := proxyclient.New(cluster.Config, corev1client.NewForConfigOrDie(cluster.Config), proxyclient.DefaultNamespace)
		Eventually(past.GetRecord).WithArguments(context.Background(), space.Name, run.Name).ShouldNot(BeNil())
	}
	only := func(saved Backup, kind string) Backup {
		return slices.DeleteFunc(saved, func(object unstructured.Unstructured) bool { return object.GetKind() != kind })
	}

	It("runs nothing again that had started, whatever the tool, and does run what had not", func() {
		web := newServer()
		space.Apply(api.KindWorkflow, "library",
			disk.script(`stages: [{name: a, container: {image: x, script: mark used}}]`))
		run := start(web.in(`
			templates: [{name: graph, stages: [{name: inner, container: {image: x, script: mark nested}}]}]
			stages:
			- {name: nest, uses: {template: graph}}
			- {name: long, forEach: range(201), when: item == 200, container: {image: x, script: mark item}}
			- {name: call, http: {url: $WEB/count, method: POST}}
			- {name: ask, approval: {}}
			- name: busy
			  needs: [nest, long, call, ask]
			  retry: {limit: 2}
			  container: {image: x, script: mark busy; await never}`))
		run.Await("ask", api.PhaseWaiting)
		Expect(space.TryPatch(run.Stage("ask"), `spec: {result: {phase: Succeeded}}`)).To(Succeed())
		space.Apply(api.KindStage, "alone", disk.script(`container: {image: x, script: mark alone; await never}`))
		space.Apply(api.KindStage, "user", `uses: {workflow: library}`)
		space.Apply(api.KindTaskSet, "batch", web.in(`tasks: [{name: a, http: {url: $WEB/hang, method: POST}}]`))
		space.StartRun("unstarted",
			disk.script(`{suspend: true, workflow: {stages: [{name: a, container: {image: x, script: mark new}}]}}`))
		done := []string{"nested", "item", "busy", "alone", "used"}
		Eventually(disk.trace).Should(ConsistOf(done))
		Eventually(web.seen).Should(HaveLen(2))
		saved := space.Backup()

		for _, tool := range []Tool{{}, {KeepsStatus: true}, {KeepsOwners: true, OwnersFirst: true}} {
			By(fmt.Sprintf("%+v", tool))
			other := NewSpace(admin) // History has nothing of this namespace.
			other.Restore(saved, tool)
			Eventually(other.Run(run.Name).Status).Should(beRestored)
			Eventually(Getter[api.Stage](other, "alone")).Should(HaveField("Status", beRestored))
			Eventually(Getter[api.TaskSet](other, "batch")).Should(HaveField("Status.Results", ConsistOf(beRestored)))
			other.Run("unstarted").Patch(`{suspend: false}`)
			Expect(other.Run("unstarted").End()).To(HaveSucceeded())
			Eventually(other.Stages).Should(HaveEach(haveEnded))
			Eventually(other.Runs).Should(HaveEach(haveEnded))
			done = append(done, "new")
			Expect(disk.trace()).To(ConsistOf(done))
			Expect(web.seen()).To(HaveLen(2))

			other.Remove(other.Run(run.Name).Get())
			other.Remove(other.Run("unstarted").Get())
			other.Remove(&api.Stage{ObjectMeta: metav1.ObjectMeta{Name: "user"}})
			Eventually(other.Backup).Should(HaveLen(3), "only the library, the lone Stage and the lone TaskSet stay")
		}
	})

	It("shows the recorded outcome once the gateway is up, and refuses a rerun", func() {
		run := start(`{` + charge + `, outputs: [{name: answer, value: 42}]}`)
		before := run.End()
		awaitRecord(run)
		saved := space.Backup()
		space.Wipe()

		cluster.StopGateway()
		DeferCleanup(func() {
			cluster.StopGateway()
			Expect(cluster.StartGateway()).To(Succeed())
		})
		space.Restore(saved, Tool{})
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonGateway))
		Expect(cluster.StartGateway()).To(Succeed())
		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`answer: 42`), HaveField("Stages", before.Stages),
			HaveField("StartedAt", before.StartedAt), HaveField("FinishedAt", before.FinishedAt)))
		Eventually(space.Stages).Should(ConsistOf(HaveField("Status", HaveSucceeded())))
		Expect(space.TryPatch(run.Get(), `spec: {rerun: {count: 1}}`)).
			To(MatchError(ContainSubstring("windlass resubmit")))
		Expect(disk.trace()).To(ConsistOf("charged"))
	})

	It("keeps the mark through a replace, and runs a copy and the original manifest", func(ctx SpecContext) {
		run := start(charge)
		Expect(run.End()).To(HaveSucceeded())
		replaced := run.Get()
		replaced.Annotations = nil
		Eventually(func() error {
			replaced.ResourceVersion = run.Get().ResourceVersion
			return space.Update(ctx, replaced)
		}).Should(Succeed())
		Expect(replaced.Annotations).To(HaveKeyWithValue(api.AnnotationStartedAs, run.Name+"/"+string(replaced.UID)))

		copied := only(space.Backup(), api.KindWorkflowRun)
		copied[0].SetName("copy")
		space.Wipe()
		space.Restore(copied, Tool{})
		Expect(space.Run("copy").End()).To(HaveSucceeded())
		Expect(space.StartRun(run.Name, disk.script(`workflow: {`+charge+`}`)).End()).To(HaveSucceeded())
		Expect(disk.trace()).To(HaveLen(3))
	})

	It("is recognised for objects that were stored without the mark, and without the webhooks", func() {
		run := start(charge)
		Expect(run.End()).To(HaveSucceeded())
		for _, object := range []client.Object{run.Get(), run.Stage("a")} {
			unmark := `metadata: {annotations: {` + api.AnnotationStartedAs + `: null}}`
			Expect(pastTheWebhooks().TryPatch(object, unmark)).To(Succeed())
		}
		marked := HaveField("Annotations", HaveKey(api.AnnotationStartedAs))
		Eventually(run.Get).Should(marked)
		Eventually(space.Stages).Should(ConsistOf(marked))
		Expect(start(charge).End()).To(HaveSucceeded())
		saved := slices.DeleteFunc(space.Backup(),
			func(object unstructured.Unstructured) bool { return object.GetKind() == "Pod" })

		space = NewSpace(admin)
		pastTheWebhooks().Restore(saved, Tool{})
		Eventually(space.Runs).Should(HaveEach(HaveField("Status", beRestored)))
		Eventually(space.Stages).Should(HaveEach(HaveField("Status", beRestored)))
		Expect(disk.trace()).To(HaveLen(2))
	})

	It("fires no old slot again, even with the Workflow's status, and goes on with the trigger's history", func() {
		epoch := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
		clock := clocktesting.NewFakePassiveClock(epoch)
		cluster.StopManager()
		startManager(func(options *manager.Options) { options.TriggerClock = clock })
		DeferCleanup(withoutManager, func() {})
		workflow := Getter[api.Workflow](space, "w")
		awaitNext := func(minute int) {
			GinkgoHelper()
			next := HaveField("NextTime.Time", BeTemporally("==", epoch.Add(time.Duration(minute)*time.Minute)))
			Eventually(workflow).Should(HaveField("Status.Triggers", ConsistOf(next)))
		}
		fire := func(minute int) {
			GinkgoHelper()
			clock.SetTime(epoch.Add(time.Duration(minute) * time.Minute))
			edit := fmt.Sprintf(`metadata: {annotations: {now: "%d"}}`, minute) // It stands in for the timer.
			Expect(space.TryPatch(&api.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "w"}}, edit)).To(Succeed())
			awaitNext(minute + 1)
			Eventually(space.Runs).Should(ConsistOf(And(
				HaveField("Spec.ScheduledAt.Time", BeTemporally("==", clock.Now())),
				HaveField("Status", HaveSucceeded()))))
		}
		space.Apply(api.KindWorkflow, "w", disk.script(`
			triggers: [{name: t, cron: {schedules: ["* * * * *"]}, history: {succeeded: 1}}]
			stages: [{name: a, container: {image: x, script: "mark ${{ run.scheduledAt.getMinutes() }}"}}]`))
		awaitNext(1)
		fire(1)
		saved := space.Backup()
		fire(2)
		space.Wipe()

		space.Restore(saved, Tool{KeepsStatus: true, KeepsOwners: true})
		awaitNext(3)
		fire(3)
		Expect(disk.trace()).To(HaveExactElements("1", "2", "3"))
	})

	It("starts each queued delivery once and in its turn, and remembers the deliveries", func() {
		const secret = `{apiVersion: v1, kind: Secret, metadata: {name: webhook}, stringData: {secret: sesame}}`
		authority, err := cluster.GatewayEndpoint().CABundle()
		Expect(err).NotTo(HaveOccurred())
		send := func(n int) Reply {
			return NewSender(cluster.GatewayEndpoint().Address, "", authority).
				Send(space.Name+"/w/t", fmt.Sprintf(`{"num": %d}`, n),
					"Authorization: Bearer sesame", fmt.Sprint("Idempotency-Key: ", n))
		}
		space.ApplyManifest(secret)
		space.Apply(api.KindWorkflow, "w", disk.script(`
			params: [{name: num, type: integer}]
			triggers:
			- name: t
			  webhook: {secretKeyRef: {name: webhook, key: secret}}
			  params: {num: "${{ event.body.num }}"}
			  concurrency: Queue
			stages:
			- name: a
			  container: {image: x, script: "mark ${{ params.num }}; await go${{ params.num }}; mark end"}`))
		for n := 1; n <= 3; n++ {
			Eventually(send).WithArguments(n).Should(HaveField("Status", http.StatusAccepted))
		}
		Eventually(disk.trace).Should(HaveExactElements("1"))
		saved := space.Backup()

		space = NewSpace(admin)
		space.ApplyManifest(secret)
		disk.open("go2")
		disk.open("go3")
		space.Restore(saved, Tool{})
		Eventually(space.Runs).Should(And(HaveLen(3), HaveEach(haveEnded)))
		Expect(disk.trace()).To(HaveExactElements("1", "2", "end", "3", "end"))
		Expect([]Reply{send(1), send(2), send(3)}).To(HaveEach(HaveField("Outcome", trigger.Duplicate)))
	})
})
