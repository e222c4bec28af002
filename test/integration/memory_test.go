package integration

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

// flakyReads fails the first request for each single Stage.
type flakyReads struct {
	next  http.RoundTripper
	asked *sync.Map
}

func (f flakyReads) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet && path.Base(path.Dir(request.URL.Path)) == "stages" {
		if _, again := f.asked.LoadOrStore(request.URL.Path, true); !again {
			return nil, errors.New("the request was lost")
		}
	}
	return f.next.RoundTrip(request)
}

var _ = Describe("Finished work that is not in the manager's memory", func() {
	It("is read again for a rerun and for a loop's outputs, and a failed read runs nothing twice", func() {
		run := start(`
			templates: [{name: graph, stages: [{name: inner, container: {image: x, script: mark inner}}]}]
			stages:
			  - {name: first, sleep: 0s, outputs: [{name: v, value: kept}]}
			  - {name: nested, uses: {template: graph}}
			  - name: each
			    needs: [nested]
			    forEach: range(210)
			    when: item % 100 == 0
			    container:
			      image: x
			      script: "mark ${{ item }}; echo ${{ item }}; test ${{ item }} != 100 -o -e ` + disk.path("mended") + `"
			    outputs: [{name: v, type: integer, stdout: true}]
			outputs:
			  - {name: first, value: "${{ stages.first.outputs.v }}"}
			  - {name: each, value: "${{ stages.each.outputs.v }}"}`)
		Expect(run.End()).To(BeIn(api.PhaseFailed, api.ReasonStageFailed, "item 100"))
		Eventually(space.Stages).Should(released)
		before := run.Status()

		var asked sync.Map
		cluster.StopManager()
		Expect(cluster.StartManager(func(config *rest.Config, _ *manager.Options) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return flakyReads{next, &asked} })
		})).To(Succeed())
		DeferCleanup(withoutManager, func() {})

		By("keeping the whole status when an edit of the spec has the conditions written")
		run.Patch(`{cancel: Stop}`)
		Eventually(run.Status).Should(HaveField("Conditions", HaveEach(HaveField("ObservedGeneration", int64(2)))))
		after := run.Status()
		after.Conditions = before.Conditions
		Expect(after).To(Equal(before))

		disk.open("mended")
		run.Patch(`{cancel: null, rerun: {count: 1}}`)
		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`{first: kept, each: [0, 100, 200]}`)))
		Expect(disk.trace()).To(ConsistOf("inner", "0", "100", "200", "100"))
		Expect(space.Stages()).To(ContainElement(HaveField("Labels", HaveKeyWithValue(api.LabelSuperseded, "each"))))
	})
})

var _ = Describe("A manager that is short of memory", func() {
	const limit = 40 << 20
	var percentUsed atomic.Int64
	waitsForMemory := HaveField("Reason", api.ReasonManagerMemory)

	BeforeEach(func() {
		percentUsed.Store(0)
		cluster.StopManager()
		startManager(func(options *manager.Options) {
			options.Memory = memory.Gauge{Limit: limit, Used: func() int64 { return limit / 100 * percentUsed.Load() }}
		})
		DeferCleanup(withoutManager, func() {})
	})

	It("holds back long loops first, and lets them go on when there is room", func() {
		percentUsed.Store(60)
		long := start(`stages: [{name: a, forEach: range(400), sleep: 1h}]`)
		Eventually(long.Status).Should(waitsForMemory)
		loop := func() *api.LoopStatus { return space.Stages()[0].Status.Loop }
		Eventually(loop).Should(And(HaveField("Active", int32(100)), HaveField("Shards", int32(1))))

		Expect(NewSpace(admin).Start(`stages: [{name: a, forEach: range(20), sleep: 0s}]`).End()).To(HaveSucceeded())
		Expect(loop().Shards).To(BeEquivalentTo(1))

		percentUsed.Store(0)
		Eventually(loop).Should(HaveField("Active", int32(400)))
		Eventually(long.Status).ShouldNot(waitsForMemory)
	})

	It("queues a loop whose list does not fit, until the loop before it is deleted", func() {
		const large = `stages: [{name: a, forEach: range(500000), parallelism: 1, sleep: 50ms}]`
		first := start(large)
		first.Await("a", api.PhaseRunning)
		second := start(large)
		Eventually(second.Status).Should(And(waitsForMemory, HaveStages(Phases{"a": api.PhasePending})))

		space.Remove(first.Get())
		second.Await("a", api.PhaseRunning)
	})

	It("queues runs and stages when it is nearly full, and still ends nested loops, locks and finally", func() {
		percentUsed.Store(90)
		var wide string
		for i := range 10 {
			wide += fmt.Sprintf("{name: s%d, sleep: 1h},", i)
		}
		wideRun := start("stages: [" + wide + "]")
		Eventually(wideRun.Status).Should(And(waitsForMemory, HaveField("Phase", api.PhaseRunning)))
		Eventually(space.Stages).Should(HaveLen(8))
		for range 7 {
			start(`stages: [{name: a, sleep: 1h}]`).Await("a", api.PhaseWaiting)
		}
		queued := start(`
			locks: [{name: outer}]
			templates: [{name: inner, stages: [{name: b, forEach: [1, 2], locks: [{name: db}], sleep: 0s}]}]
			stages: [{name: a, forEach: [1, 2], uses: {template: inner}}]
			finally: [{name: last, forEach: [1, 2], sleep: 0s}]`)
		Eventually(queued.Status).Should(BeIn(api.PhasePending, api.ReasonManagerMemory, "short of memory"))
		Expect(NewSpace(admin).Start(`stages: [{name: a, sleep: 0s}]`).End()).To(HaveSucceeded())

		wideRun.Patch(`{cancel: Stop}`)
		Expect(queued.End()).To(And(HaveSucceeded(), HaveStages(Phases{"last": api.PhaseSucceeded})))
	})
})
