package integration

import (
	"context"
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/workload"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("History", func() {
	findSnapshot := func(name string) *runtree.Snapshot {
		GinkgoHelper()
		snapshot, err := runtree.FindSnapshot(context.Background(), admin, newHistoryClient(), ns.Name, name)
		Expect(err).NotTo(HaveOccurred())
		return snapshot
	}

	It("records a zero-ttl run with its shards, nested runs, large definitions and last log", func(ctx SpecContext) {
		run := startRun(`
			ttl: {succeeded: 0s}
			archiveLogs: true
			params: [{name: padding, default: ` + strings.Repeat("x", 9000) + `}]
			templates: [{name: graph, stages: [{name: inner, sleep: 0s}]}]
			stages:
			- {name: long, forEach: range(201), sleep: 0s}
			- {name: nest, uses: {template: graph}}
			- {name: last, needs: [long, nest], container: {image: x, script: echo last words}}`)
		Eventually(ns.Runs).Should(BeEmpty())

		snapshot, paths := findSnapshot(run.Name), map[string]*runtree.Node{}
		for node := range snapshot.Root().All() {
			paths[node.Path] = node
			Expect(node.Phase).To(Equal(api.PhaseSucceeded), node.Path)
		}
		Expect(snapshot).To(And(HaveField("FromHistory", true), HaveField("Program", Not(BeNil()))))
		Expect(paths).To(And(HaveLen(206), HaveKey("long#200"), HaveKey("nest/inner")))
		last := paths["last"]
		storage := workload.StageStorageScope(last.Stage)
		log, err := newHistoryClient().OpenLog(ctx, ns.Name, storage, last.Execution.Launch.Name, "main")
		Expect(err).NotTo(HaveOccurred())
		Expect(log).NotTo(BeNil())
		Expect(io.ReadAll(log)).To(BeEquivalentTo("last words\n"))
	})

	It("delays deletion by a ttl or a trigger's history limit until the run is recorded", func() {
		stopGateway()
		expired := startRun(`{ttl: {succeeded: 0s}, stages: [{name: a, sleep: 0s}]}`)
		ns.Apply(
			api.KindWorkflow, "w",
			`{triggers: [{name: t, suspend: true, cron: {schedules: ["@yearly"]}, history: {succeeded: 0}}], stages: [{name: a, sleep: 0s}]}`,
		)
		workflow, err := Getter[api.Workflow](ns, "w")()
		Expect(err).NotTo(HaveOccurred())
		surplus := &api.WorkflowRun{Spec: api.WorkflowRunSpec{WorkflowRef: &api.WorkflowRef{Name: "w"}}}
		surplus.Name, surplus.Labels = "surplus", map[string]string{api.LabelWorkflow: "w", api.LabelTrigger: "t"}
		owner := metav1.NewControllerRef(workflow, api.GroupVersion.WithKind(api.KindWorkflow))
		surplus.OwnerReferences = []metav1.OwnerReference{*owner}
		Expect(ns.Create(context.Background(), surplus)).To(Succeed())

		Eventually(ns.Events).Should(ContainElement(ContainSubstring("NotRecorded")))
		Expect(ns.Runs()).To(ConsistOf(HaveField("Status", HaveSucceeded()), HaveField("Status", HaveSucceeded())))
		Expect(cluster.StartGateway()).To(Succeed())
		Eventually(ns.Runs).Should(BeEmpty())
		Expect([]*runtree.Snapshot{findSnapshot(expired.Name), findSnapshot("surplus")}).
			To(HaveEach(HaveField("FromHistory", true)))
	})
})

var _ = Describe("A Stage's status.worked", func() {
	It("has a span for each attempt, and none for time spent waiting", func() {
		run := startRun(`
			stages:
			- {name: pause, sleep: 10ms}
			- {name: flaky, retry: {limit: 1, backoff: {initial: 300ms}}, container: {image: x, script: "test ${{ attempt }} = 2"}}
			- {name: loop, forEach: [1], container: {image: x, script: "true"}}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		flaky := run.Stage("flaky").Status
		Expect(flaky.Worked).
			To(HaveExactElements(HaveField("Attempt", BeEquivalentTo(1)), HaveField("Attempt", BeEquivalentTo(2))))
		Expect(flaky.Worked[1].From.Sub(flaky.Worked[0].To.Time)).To(BeNumerically(">=", 300*time.Millisecond))
		Expect(flaky.Worked[1].To).To(Equal(flaky.FinishedAt))
		Expect([][]api.WorkSpan{run.Stage("pause").Status.Worked, run.Stage("loop").Status.Items[0].Worked}).
			To(HaveEach(BeEmpty()))
	})
})
