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
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A restore from a backup", func() {
	const chargeWorkflow = `stages: [{name: a, container: {image: x, script: mark charged}}]`
	beRestored := HaveState(api.PhaseError, api.ReasonRestored, "To run it again on purpose")
	haveEnded := HaveField("Status.Phase", WithTransform(api.Phase.Ended, BeTrue()))
	waitForRecord := func(run Run) {
		GinkgoHelper()
		historyClient := newHistoryClient()
		Eventually(historyClient.GetRecord).WithArguments(context.Background(), ns.Name, run.Name).ShouldNot(BeNil())
	}
	filterByKind := func(saved Backup, kind string) Backup {
		return slices.DeleteFunc(saved, func(object unstructured.Unstructured) bool { return object.GetKind() != kind })
	}

	It("with any tool, runs only the work that had not started", func() {
		web := newWebServer()
		ns.Apply(api.KindWorkflow, "library",
			steps.expand(`stages: [{name: a, container: {image: x, script: mark used}}]`))
		run := startRun(web.expand(`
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
		run.WaitForStage("ask", api.PhaseWaiting)
		Expect(ns.TryPatch(run.Stage("ask"), `spec: {result: {phase: Succeeded}}`)).To(Succeed())
		ns.Apply(api.KindStage, "alone", steps.expand(`container: {image: x, script: mark alone; await never}`))
		ns.Apply(api.KindStage, "user", `uses: {workflow: library}`)
		ns.Apply(api.KindTaskSet, "batch", web.expand(`tasks: [{name: a, http: {url: $WEB/hang, method: POST}}]`))
		ns.StartRun("unstarted",
			steps.expand(`{suspend: true, workflow: {stages: [{name: a, container: {image: x, script: mark new}}]}}`))
		wantMarks := []string{"nested", "item", "busy", "alone", "used"}
		Eventually(steps.marks).Should(ConsistOf(wantMarks))
		Eventually(web.receivedRequests).Should(HaveLen(2))
		saved := ns.Backup()

		for _, options := range []RestoreOptions{{}, {KeepsStatus: true}, {KeepsOwners: true, OwnersFirst: true}} {
			By(fmt.Sprintf("%+v", options))
			other := NewNamespace(admin) // History has no record from this namespace.
			other.Restore(saved, options)
			Eventually(other.Run(run.Name).Status).Should(beRestored)
			Eventually(Getter[api.Stage](other, "alone")).Should(HaveField("Status", beRestored))
			Eventually(Getter[api.TaskSet](other, "batch")).Should(HaveField("Status.Results", ConsistOf(beRestored)))
			other.Run("unstarted").Patch(`{suspend: false}`)
			Expect(other.Run("unstarted").WaitForEnd()).To(HaveSucceeded())
			Eventually(other.Stages).Should(HaveEach(haveEnded))
			Eventually(other.Runs).Should(HaveEach(haveEnded))
			wantMarks = append(wantMarks, "new")
			Expect(steps.marks()).To(ConsistOf(wantMarks))
			Expect(web.receivedRequests()).To(HaveLen(2))

			other.MustDelete(other.Run(run.Name).Get())
			other.MustDelete(other.Run("unstarted").Get())
			other.MustDelete(&api.Stage{ObjectMeta: metav1.ObjectMeta{Name: "user"}})
			Eventually(other.Backup).Should(HaveLen(3), "only the library, the lone Stage and the lone TaskSet stay")
		}
	})

	It("shows the recorded outcome once the gateway is up, and refuses a rerun", func() {
		run := startRun(`{` + chargeWorkflow + `, outputs: [{name: answer, value: 42}]}`)
		before := run.WaitForEnd()
		waitForRecord(run)
		saved := ns.Backup()
		ns.DeleteAllWork()

		stopGateway()
		ns.Restore(saved, RestoreOptions{})
		Eventually(run.Status).Should(HaveState(api.PhasePending, api.ReasonGateway))
		Expect(cluster.StartGateway()).To(Succeed())
		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`answer: 42`), HaveField("Stages", before.Stages),
			HaveField("StartedAt", before.StartedAt), HaveField("FinishedAt", before.FinishedAt)))
		Eventually(ns.Stages).Should(ConsistOf(HaveField("Status", HaveSucceeded())))
		Expect(ns.TryPatch(run.Get(), `spec: {rerun: {count: 1}}`)).
			To(MatchError(ContainSubstring("windlass resubmit")))
		Expect(steps.marks()).To(ConsistOf("charged"))
	})

	It("is not confused with a replace, a copy under another name or a reapplied manifest", func(ctx SpecContext) {
		run := startRun(chargeWorkflow)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		replaced := run.Get()
		replaced.Annotations = nil
		Eventually(func() error {
			replaced.ResourceVersion = run.Get().ResourceVersion
			return ns.Update(ctx, replaced)
		}).Should(Succeed())
		Expect(replaced.Annotations).To(HaveKeyWithValue(api.AnnotationStartedAs, run.Name+"/"+string(replaced.UID)))

		copied := filterByKind(ns.Backup(), api.KindWorkflowRun)
		copied[0].SetName("copy")
		ns.DeleteAllWork()
		ns.Restore(copied, RestoreOptions{})
		Expect(ns.Run("copy").WaitForEnd()).To(HaveSucceeded())
		Expect(ns.StartRun(run.Name, steps.expand(`workflow: {`+chargeWorkflow+`}`)).WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(HaveLen(3))
	})

	It("is detected without the webhooks, also for objects stored without the started-as annotation", func() {
		run := startRun(chargeWorkflow)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		for _, object := range []client.Object{run.Get(), run.Stage("a")} {
			unmark := `metadata: {annotations: {` + api.AnnotationStartedAs + `: null}}`
			Expect(bypassWebhooks().TryPatch(object, unmark)).To(Succeed())
		}
		haveMark := HaveField("Annotations", HaveKey(api.AnnotationStartedAs))
		Eventually(run.Get).Should(haveMark)
		Eventually(ns.Stages).Should(ConsistOf(haveMark))
		Expect(startRun(chargeWorkflow).WaitForEnd()).To(HaveSucceeded())
		saved := slices.DeleteFunc(ns.Backup(),
			func(object unstructured.Unstructured) bool { return object.GetKind() == "Pod" })

		ns = NewNamespace(admin)
		bypassWebhooks().Restore(saved, RestoreOptions{})
		Eventually(ns.Runs).Should(HaveEach(HaveField("Status", beRestored)))
		Eventually(ns.Stages).Should(HaveEach(HaveField("Status", beRestored)))
		Expect(steps.marks()).To(HaveLen(2))
	})

	It("fires no old slot again, even with a restored status, and still applies the history limit", func() {
		epoch := time.Date(2027, 1, 4, 0, 0, 0, 0, time.UTC)
		clock := clocktesting.NewFakePassiveClock(epoch)
		restartManager(func(options *manager.Options) { options.TriggerClock = clock })
		restoreDefaultManagerAfterSpec()
		workflow := Getter[api.Workflow](ns, "w")
		waitForNextSlot := func(minute int) {
			GinkgoHelper()
			next := HaveField("NextTime.Time", BeTemporally("==", epoch.Add(time.Duration(minute)*time.Minute)))
			Eventually(workflow).Should(HaveField("Status.Triggers", ConsistOf(next)))
		}
		fire := func(minute int) {
			GinkgoHelper()
			clock.SetTime(epoch.Add(time.Duration(minute) * time.Minute))
			// The manager's timers run in real time, so an edit wakes the reconciler instead.
			edit := fmt.Sprintf(`metadata: {annotations: {now: "%d"}}`, minute)
			Expect(ns.TryPatch(&api.Workflow{ObjectMeta: metav1.ObjectMeta{Name: "w"}}, edit)).To(Succeed())
			waitForNextSlot(minute + 1)
			Eventually(ns.Runs).Should(ConsistOf(And(
				HaveField("Spec.ScheduledAt.Time", BeTemporally("==", clock.Now())),
				HaveField("Status", HaveSucceeded()))))
		}
		ns.Apply(api.KindWorkflow, "w", steps.expand(`
			triggers: [{name: t, cron: {schedules: ["* * * * *"]}, history: {succeeded: 1}}]
			stages: [{name: a, container: {image: x, script: "mark ${{ run.scheduledAt.getMinutes() }}"}}]`))
		waitForNextSlot(1)
		fire(1)
		saved := ns.Backup()
		fire(2)
		ns.DeleteAllWork()

		ns.Restore(saved, RestoreOptions{KeepsStatus: true, KeepsOwners: true})
		waitForNextSlot(3)
		fire(3)
		Expect(steps.marks()).To(HaveExactElements("1", "2", "3"))
	})

	It("runs each queued delivery once and in order, and still recognises duplicates", func() {
		const secret = `{apiVersion: v1, kind: Secret, metadata: {name: webhook}, stringData: {secret: sesame}}`
		caBundle, err := cluster.GatewayEndpoint().CABundle()
		Expect(err).NotTo(HaveOccurred())
		send := func(n int) Reply {
			return NewSender(cluster.GatewayEndpoint().Address, "", caBundle).
				Send(ns.Name+"/w/t", fmt.Sprintf(`{"num": %d}`, n),
					"Authorization: Bearer sesame", fmt.Sprint("Idempotency-Key: ", n))
		}
		ns.ApplyManifest(secret)
		ns.Apply(api.KindWorkflow, "w", steps.expand(`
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
		Eventually(steps.marks).Should(HaveExactElements("1"))
		saved := ns.Backup()

		ns = NewNamespace(admin)
		ns.ApplyManifest(secret)
		steps.openGate("go2")
		steps.openGate("go3")
		ns.Restore(saved, RestoreOptions{})
		Eventually(ns.Runs).Should(And(HaveLen(3), HaveEach(haveEnded)))
		Expect(steps.marks()).To(HaveExactElements("1", "2", "end", "3", "end"))
		Expect([]Reply{send(1), send(2), send(3)}).To(HaveEach(HaveField("Outcome", trigger.Duplicate)))
	})
})
