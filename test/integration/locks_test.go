package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A lock", func() {
	// startContender starts a run with one stage that takes the locks. The stage marks the run's name, and ends when
	// the spec opens the gate of that name.
	startContender := func(name string, priority int, locks string) Run {
		GinkgoHelper()
		return ns.StartRun(name, steps.expand(fmt.Sprintf(`
			priority: %d
			workflow: {stages: [{name: a, locks: %s, container: {image: x, script: "mark %s; await %[3]s"}}]}`, priority, locks, name)))
	}
	startHolder := func(name, locks string) Run {
		GinkgoHelper()
		run := startContender(name, 0, locks)
		Eventually(steps.marks).Should(ContainElement(name))
		return run
	}
	startWaiter := func(name string, priority int, locks string) Run {
		GinkgoHelper()
		run := startContender(name, priority, locks)
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonLock, "waiting for lock"))
		return run
	}
	const db = `[{name: db}]`

	It("goes to the waiter with the highest priority, and then to the oldest", func() {
		startHolder("first", db)
		startWaiter("old", 0, db)
		young := startWaiter("young", 0, db)
		startWaiter("urgent", 5, db)
		for _, gate := range []string{"young", "old", "urgent", "first"} {
			steps.openGate(gate)
		}
		Expect(young.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(Equal([]string{"first", "urgent", "old", "young"}))
	})

	It("neither leaks nor exceeds its limit after a restart, or when holders and waiters are deleted", func() {
		first := startHolder("first", db)
		deleted := startWaiter("gone", 0, db)
		last := startWaiter("last", 0, db)
		restartManager()
		Consistently(steps.marks).Should(HaveLen(1))

		ns.MustDelete(deleted.Get())
		Eventually(ns.Stages).Should(HaveLen(2))
		ns.MustDelete(first.Get())
		steps.openGate("last")
		Expect(last.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(Equal([]string{"first", "last"}))
	})

	It("stays taken while the pod of a deleted run is still stopping", func() {
		first := startRun(`
			locks: [{name: db}]
			stages: [{name: a, container: {image: x, script: "stop() { mark stopping; await stopped; exit; }; trap stop TERM; mark first; sleep 600 & wait"}}]`)
		Eventually(steps.marks).Should(HaveLen(1))
		next := startWaiter("next", 0, db)
		ns.MustDelete(first.Get())
		Eventually(steps.marks).Should(HaveLen(2))
		Consistently(steps.marks).Should(HaveLen(2))

		steps.openGate("stopped")
		steps.openGate("next")
		Expect(next.WaitForEnd()).To(HaveSucceeded())
	})

	It("is taken together with a stage's other locks or not at all, and the lowest limit applies", func() {
		startHolder("first", db)
		startWaiter("both", 0, `[{name: cache}, {name: db, limit: 5}]`)
		startHolder("other", `[{name: cache}]`)
		Expect(steps.marks()).To(Equal([]string{"first", "other"}))
	})

	It("takes its limit from a ConfigMap, and is taken for each item", func() {
		ns.ApplyManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {db: "2"}}`)
		run := startRun(`
			stages:
			  - name: a
			    forEach: range(5)
			    locks: [{name: db, limitFrom: {configMapKeyRef: {name: limits, key: db}}}, {name: "own-${{ item }}"}]
			    container: {image: x, script: "mark in; await go; mark out"}`)
		Eventually(steps.marks).Should(HaveLen(2))
		Consistently(steps.marks).Should(HaveLen(2))
		steps.openGate("go")
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(peakConcurrency()).To(Equal(2))
	})

	It("on a run is taken before the timeout starts, and the run's stages then use it one at a time", func() {
		startHolder("first", db)
		run := startRun(`
			locks: [{name: db}]
			timeout: 1m
			stages: [{name: a, forEach: range(3), locks: [{name: db}], container: {image: x, script: "mark in; sleep 0.05; mark out"}}]`)
		Eventually(run.Status).Should(And(
			HaveState(api.PhasePending, api.ReasonLock, "db"),
			HaveField("Round.Deadline", BeNil()),
		))
		cancelled := startRun(`{locks: [{name: db}], stages: [{name: a, sleep: 0s}]}`)
		cancelled.Patch(`{cancel: Stop}`)
		Expect(cancelled.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))

		steps.openGate("first")
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(peakConcurrency()).To(Equal(1))
	})

	It("fails one side of a deadlock, so that the other side can continue", func() {
		startCrossed := func(outer, inner string) Run {
			return startRun(`
				locks: [{name: ` + outer + `}]
				stages: [{name: a, container: {image: x, script: "mark a; await go"}}, {name: b, needs: [a], locks: [{name: ` + inner + `}], sleep: 0s}]`)
		}
		one, two := startCrossed("left", "right"), startCrossed("right", "left")
		Eventually(steps.marks).Should(HaveLen(2))
		steps.openGate("go")
		Expect([]api.WorkflowRunStatus{one.WaitForEnd(), two.WaitForEnd()}).To(ConsistOf(
			HaveSucceeded(), HaveState(api.PhaseError, api.ReasonStageError, "deadlock", "left, right")))
		Expect(ns.Stages()).To(ContainElement(HaveField("Status", HaveState(api.PhaseError, api.ReasonDeadlock))))
	})
})
