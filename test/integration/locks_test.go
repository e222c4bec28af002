package integration

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A lock", func() {
	// contend starts a run whose one stage marks its name under the lock, and leaves when that gate opens.
	contend := func(name string, priority int, locks string) Run {
		GinkgoHelper()
		return space.StartRun(name, disk.script(fmt.Sprintf(`
			priority: %d
			workflow: {stages: [{name: a, locks: %s, container: {image: x, script: "mark %s; await %[3]s"}}]}`, priority, locks, name)))
	}
	holder := func(name, locks string) Run {
		GinkgoHelper()
		run := contend(name, 0, locks)
		Eventually(disk.trace).Should(ContainElement(name))
		return run
	}
	waiter := func(name string, priority int, locks string) Run {
		GinkgoHelper()
		run := contend(name, priority, locks)
		Eventually(run.Status).Should(BeIn(api.PhaseRunning, api.ReasonLock, "waiting for lock"))
		return run
	}
	const db = `[{name: db}]`

	It("goes to the highest priority, and then to the oldest", func() {
		holder("first", db)
		waiter("old", 0, db)
		young := waiter("young", 0, db)
		waiter("urgent", 5, db)
		for _, gate := range []string{"young", "old", "urgent", "first"} {
			disk.open(gate)
		}
		Expect(young.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(Equal([]string{"first", "urgent", "old", "young"}))
	})

	It("is neither leaked nor overfilled by a restart, or by deleting holders and waiters", func() {
		first := holder("first", db)
		gone := waiter("gone", 0, db)
		last := waiter("last", 0, db)
		withoutManager(func() {})
		Consistently(disk.trace).Should(HaveLen(1))

		space.Remove(gone.Get())
		Eventually(space.Stages).Should(HaveLen(2))
		space.Remove(first.Get())
		disk.open("last")
		Expect(last.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(Equal([]string{"first", "last"}))
	})

	It("stays taken while the pod of a deleted run is still stopping", func() {
		first := start(`
			locks: [{name: db}]
			stages: [{name: a, container: {image: x, script: "stop() { mark stopping; await stopped; exit; }; trap stop TERM; mark first; sleep 600 & wait"}}]`)
		Eventually(disk.trace).Should(HaveLen(1))
		next := waiter("next", 0, db)
		space.Remove(first.Get())
		Eventually(disk.trace).Should(HaveLen(2))
		Consistently(disk.trace).Should(HaveLen(2))

		disk.open("stopped")
		disk.open("next")
		Expect(next.End()).To(HaveSucceeded())
	})

	It("is taken together with the others or not at all, and the lowest limit holds", func() {
		holder("first", db)
		waiter("both", 0, `[{name: cache}, {name: db, limit: 5}]`)
		holder("other", `[{name: cache}]`)
		Expect(disk.trace()).To(Equal([]string{"first", "other"}))
	})

	It("takes its limit from a ConfigMap, and is taken for each item", func() {
		space.ApplyManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {db: "2"}}`)
		run := start(`
			stages:
			  - name: a
			    forEach: range(5)
			    locks: [{name: db, limitFrom: {configMapKeyRef: {name: limits, key: db}}}, {name: "own-${{ item }}"}]
			    container: {image: x, script: "mark in; await go; mark out"}`)
		Eventually(disk.trace).Should(HaveLen(2))
		Consistently(disk.trace).Should(HaveLen(2))
		disk.open("go")
		Expect(run.End()).To(HaveSucceeded())
		Expect(peak()).To(Equal(2))
	})

	It("on a run is waited for before the timeout starts, and lent to its stages in turn", func() {
		holder("first", db)
		run := start(`
			locks: [{name: db}]
			timeout: 1m
			stages: [{name: a, forEach: range(3), locks: [{name: db}], container: {image: x, script: "mark in; sleep 0.05; mark out"}}]`)
		Eventually(run.Status).Should(And(BeIn(api.PhasePending, api.ReasonLock, "db"), HaveField("Round.Deadline", BeNil())))
		cancelled := start(`{locks: [{name: db}], stages: [{name: a, sleep: 0s}]}`)
		cancelled.Patch(`{cancel: Stop}`)
		Expect(cancelled.End().Phase).To(Equal(api.PhaseCancelled))

		disk.open("first")
		Expect(run.End()).To(HaveSucceeded())
		Expect(peak()).To(Equal(1))
	})

	It("reports a deadlock on one side, and lets the other go on", func() {
		cross := func(outer, inner string) Run {
			return start(`
				locks: [{name: ` + outer + `}]
				stages: [{name: a, container: {image: x, script: "mark a; await go"}}, {name: b, needs: [a], locks: [{name: ` + inner + `}], sleep: 0s}]`)
		}
		one, two := cross("left", "right"), cross("right", "left")
		Eventually(disk.trace).Should(HaveLen(2))
		disk.open("go")
		Expect([]api.WorkflowRunStatus{one.End(), two.End()}).To(ConsistOf(
			HaveSucceeded(), BeIn(api.PhaseError, api.ReasonStageError, "deadlock", "left, right")))
		Expect(space.Stages()).To(ContainElement(HaveField("Status", BeIn(api.PhaseError, api.ReasonDeadlock))))
	})
})
