package integration

import (
	"context"
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/workload"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("History", func() {
	past := func() *proxyclient.Client {
		return proxyclient.New(cluster.Config, corev1client.NewForConfigOrDie(cluster.Config), proxyclient.DefaultNamespace)
	}
	look := func(name string) *runtree.Snapshot {
		GinkgoHelper()
		seen, err := runtree.FindSnapshot(context.Background(), admin, past(), space.Name, name)
		Expect(err).NotTo(HaveOccurred())
		return seen
	}

	It("has a run whose ttl is nothing, with its shards, nested runs, large definitions and last log", func(ctx SpecContext) {
		run := start(`
			ttl: {succeeded: 0s}
			archiveLogs: true
			params: [{name: padding, default: ` + strings.Repeat("x", 9000) + `}]
			templates: [{name: graph, stages: [{name: inner, sleep: 0s}]}]
			stages:
			- {name: long, forEach: range(201), sleep: 0s}
			- {name: nest, uses: {template: graph}}
			- {name: last, needs: [long, nest], container: {image: x, script: echo last words}}`)
		Eventually(space.Runs).Should(BeEmpty())

		seen, paths := look(run.Name), map[string]*runtree.Node{}
		for node := range seen.Root().All() {
			paths[node.Path] = node
			Expect(node.Phase).To(Equal(api.PhaseSucceeded), node.Path)
		}
		Expect(seen).To(And(HaveField("FromHistory", true), HaveField("Program", Not(BeNil()))))
		Expect(paths).To(And(HaveLen(206), HaveKey("long#200"), HaveKey("nest/inner")))
		log, err := past().OpenLog(ctx, space.Name, workload.StageStorageScope(paths["last"].Stage), paths["last"].Execution.Launch.Name, "main")
		Expect(err).NotTo(HaveOccurred())
		Expect(log).NotTo(BeNil())
		Expect(io.ReadAll(log)).To(BeEquivalentTo("last words\n"))
	})

	It("keeps a run from its ttl and from its trigger's limit until it is recorded, and says so", func() {
		cluster.StopGateway()
		DeferCleanup(func() {
			cluster.StopGateway()
			Expect(cluster.StartGateway()).To(Succeed())
		})
		expired := start(`{ttl: {succeeded: 0s}, stages: [{name: a, sleep: 0s}]}`)
		space.Apply(api.KindWorkflow, "w", `{triggers: [{name: t, suspend: true, cron: {schedules: ["@yearly"]}, history: {succeeded: 0}}], stages: [{name: a, sleep: 0s}]}`)
		workflow, err := Getter[api.Workflow](space, "w")()
		Expect(err).NotTo(HaveOccurred())
		surplus := &api.WorkflowRun{Spec: api.WorkflowRunSpec{WorkflowRef: &api.WorkflowRef{Name: "w"}}}
		surplus.Name, surplus.Labels = "surplus", map[string]string{api.LabelWorkflow: "w", api.LabelTrigger: "t"}
		surplus.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(workflow, api.GroupVersion.WithKind(api.KindWorkflow))}
		Expect(space.Create(context.Background(), surplus)).To(Succeed())

		Eventually(space.Events).Should(ContainElement(ContainSubstring("NotRecorded")))
		Expect(space.Runs()).To(ConsistOf(HaveField("Status", HaveSucceeded()), HaveField("Status", HaveSucceeded())))
		Expect(cluster.StartGateway()).To(Succeed())
		Eventually(space.Runs).Should(BeEmpty())
		Expect([]*runtree.Snapshot{look(expired.Name), look("surplus")}).To(HaveEach(HaveField("FromHistory", true)))
	})
})

var _ = Describe("A Stage's record of its work", func() {
	It("has a span for each attempt, and none for the time that it waits", func() {
		run := start(`
			stages:
			- {name: pause, sleep: 10ms}
			- {name: flaky, retry: {limit: 1, backoff: {initial: 300ms}}, container: {image: x, script: "test ${{ attempt }} = 2"}}
			- {name: loop, forEach: [1], container: {image: x, script: "true"}}`)
		Expect(run.End()).To(HaveSucceeded())
		flaky := run.Stage("flaky").Status
		Expect(flaky.Worked).To(HaveExactElements(HaveField("Attempt", BeEquivalentTo(1)), HaveField("Attempt", BeEquivalentTo(2))))
		Expect(flaky.Worked[1].From.Sub(flaky.Worked[0].To.Time)).To(BeNumerically(">=", 300*time.Millisecond))
		Expect(flaky.Worked[1].To).To(Equal(flaky.FinishedAt))
		Expect([][]api.WorkSpan{run.Stage("pause").Status.Worked, run.Stage("loop").Status.Items[0].Worked}).To(HaveEach(BeEmpty()))
	})
})
