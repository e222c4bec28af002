package integration

import (
	"context"
	"io"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/workload"
	. "windlass.dev/windlass/test/scenario"
)

// archive is the way to the gateway's history and logs, as a user takes it.
func archive() *proxyclient.Client {
	return proxyclient.New(cluster.Config, corev1client.NewForConfigOrDie(cluster.Config), proxyclient.DefaultNamespace)
}

// archivedLog returns the archived log of one of a Stage's pods, which is empty if there is none.
func archivedLog(stage *api.Stage, pod, container string) (string, error) {
	log, err := archive().OpenLog(context.Background(), space.Name, workload.StageStorageScope(stage), pod, container)
	if log == nil {
		return "", err
	}
	defer log.Close()
	text, err := io.ReadAll(log)
	return string(text), err
}

// recordedRound returns the nodes of a round of a run by their paths, as history has them.
func recordedRound(name string, round int32) (map[string]*runtree.Node, error) {
	seen, err := runtree.FindRoundSnapshot(context.Background(), admin, archive(), space.Name, name, round)
	if err != nil {
		return nil, err
	}
	Expect(seen.FromHistory).To(BeTrue())
	nodes := map[string]*runtree.Node{}
	for node := range seen.Root().All() {
		nodes[node.Path] = node
	}
	return nodes, nil
}

func mainLogOf(node *runtree.Node) (string, error) {
	return archivedLog(node.Stage, node.Execution.Launch.Name, api.MainContainer)
}

// stopGateway stops the gateway until the spec starts it again, or ends.
func stopGateway() {
	cluster.StopGateway()
	DeferCleanup(func() {
		cluster.StopGateway()
		Expect(cluster.StartGateway()).To(Succeed())
	})
}

// talksWhenStopped is a container that says something when it has started, and again when it is told to stop.
const talksWhenStopped = `{image: x, script: 'trap "echo stopped; exit 1" TERM; echo started; mark up; sleep 600 & wait'}`

var _ = Describe("A log", func() {
	It("outlasts podGC by default, for each attempt and step, though the gateway was down", func() {
		stopGateway()
		run := start(`
			podGC: OnPodCompletion
			stages:
			- name: a
			  retry: {limit: 1, backoff: {initial: 1ms}}
			  steps:
			  - {name: build, image: x, script: "echo built ${{ attempt }}"}
			  - {name: test, image: x, script: "echo tested ${{ attempt }}; test ${{ attempt }} = 2"}
			- {name: b, needs: [a], container: {image: x, script: "true"}}`)
		Expect(run.End()).To(HaveSucceeded())
		Consistently(space.Pods).Should(And(HaveLen(3), HaveEach(HaveField("DeletionTimestamp", BeNil()))))

		Expect(cluster.StartGateway()).To(Succeed())
		Eventually(space.Pods).Should(BeEmpty())
		stage := run.Stage("a")
		first := names.Launch(stage.Name, stage.UID, 0)
		Expect(archivedLog(stage, first, "test")).To(Equal("tested 1\n"))
		Expect(archivedLog(stage, stage.Status.Launch.Name, "build")).To(Equal("built 2\n"))
	})

	It("is archived by the time that its run is seen to have ended", func() {
		run := start(`stages: [{name: a, container: {image: x, script: echo done}}]`)
		Expect(run.End()).To(HaveSucceeded())
		stage := run.Stage("a")
		Expect(archivedLog(stage, stage.Status.Launch.Name, api.MainContainer)).To(Equal("done\n"))
	})

	It("is archived for a Stage that stands alone, and not where a workflow says so", func() {
		run := start(`{archiveLogs: false, podGC: OnPodCompletion, stages: [{name: a, container: {image: x, script: echo done}}]}`)
		Expect(run.End()).To(HaveSucceeded())
		Eventually(space.Pods).Should(BeEmpty())
		Expect(archivedLog(run.Stage("a"), run.Stage("a").Status.Launch.Name, api.MainContainer)).To(BeEmpty())

		space.Apply(api.KindStage, "alone", `container: {image: x, script: echo done}`)
		Eventually(Getter[api.Stage](space, "alone")).Should(HaveField("Status", HaveSucceeded()))
		stage, err := Getter[api.Stage](space, "alone")()
		Expect(err).NotTo(HaveOccurred())
		Eventually(archivedLog).WithArguments(stage, stage.Status.Launch.Name, api.MainContainer).Should(Equal("done\n"))
	})

	It("is archived to its end when someone deletes its pod", func() {
		run := start(`stages: [{name: a, container: ` + talksWhenStopped + `}]`)
		Eventually(disk.trace).Should(ConsistOf("up"))
		pod := run.RunningPod("a")
		space.Remove(pod)
		Eventually(space.Pods).Should(BeEmpty())
		Eventually(archivedLog).WithArguments(run.Stage("a"), pod.Name, api.MainContainer).Should(Equal("started\nstopped\n"))
	})
})

var _ = Describe("A run that is deleted before it ends", func() {
	startAndAwait := func() Run {
		run := start(`
			templates: [{name: graph, stages: [{name: inner, container: {image: x, script: echo inside}}]}]
			stages:
			- {name: nest, uses: {template: graph}}
			- {name: long, forEach: range(201), sleep: 0s}
			- {name: work, needs: [nest, long], container: ` + talksWhenStopped + `}
			- {name: never, needs: [work], sleep: 0s}`)
		Eventually(disk.trace).Should(ConsistOf("up"))
		Eventually(func() api.Phase { return run.Stage("work").Status.Phase }).Should(Equal(api.PhaseRunning))
		return run
	}
	expectRecord := func(run Run) {
		GinkgoHelper()
		Eventually(space.Runs).Should(BeEmpty())
		nodes, err := recordedRound(run.Name, 0)
		Expect(err).NotTo(HaveOccurred())
		Expect([]api.State{nodes[""].State, nodes["work"].State}).To(HaveEach(BeIn(api.PhaseCancelled, api.ReasonDeleted)))
		Expect([]api.State{nodes["nest/inner"].State, nodes["long#200"].State}).To(HaveEach(HaveSucceeded()))
		Expect(nodes["never"].Phase).To(Equal(api.PhaseOmitted))
		Expect(mainLogOf(nodes["nest/inner"])).To(Equal("inside\n"))
		Eventually(mainLogOf).WithArguments(nodes["work"]).Should(HavePrefix("started\n"))
	}

	It("is recorded though it had not begun", func() {
		run := space.StartRun("early", `workflowRef: {name: absent}`)
		Eventually(run.Status).Should(BeIn(api.PhasePending, api.ReasonWorkflowNotFound))
		space.Remove(run.Get())
		Eventually(space.Runs).Should(BeEmpty())
		Expect(recordedRound(run.Name, 0)).To(HaveKeyWithValue("", HaveField("Phase", api.PhaseCancelled)))
	})

	It("is recorded with what it had done, though it is deleted in the foreground", func() {
		run := startAndAwait()
		space.Remove(run.Get(), client.PropagationPolicy(metav1.DeletePropagationForeground))
		expectRecord(run)
	})

	It("is stopped at once, and stays for its record while the gateway is down", func() {
		stopGateway()
		run := startAndAwait()
		space.Remove(run.Get())
		Eventually(space.Pods).Should(HaveEach(HaveField("Status.Phase", Not(Equal(corev1.PodRunning)))))
		Expect(run.Get().Finalizers).To(ConsistOf(api.FinalizerRecord))
		Expect(cluster.StartGateway()).To(Succeed())
		expectRecord(run)
	})

	It("does not wait for the gateway if its namespace is being deleted", func(ctx SpecContext) {
		stopGateway()
		run := start(`stages: [{name: a, container: ` + talksWhenStopped + `}]`)
		run.RunningPod("a")
		Expect(admin.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: space.Name}})).To(Succeed())
		space.Remove(run.Get()) // as a namespace controller would
		Eventually(space.Runs).Should(BeEmpty())
		Eventually(space.Pods).Should(BeEmpty())
	})
})

var _ = Describe("A rerun", func() {
	It("keeps the record of each earlier round, with its logs and its approver, though the gateway was down", func() {
		stopGateway()
		run := start(`
			stages:
			- {name: ask, approval: {}}
			- {name: work, needs: [ask], container: {image: x, script: "mark run; wc -l <` + disk.path("trace") + `; false"}}`)
		run.Await("ask", api.PhaseWaiting)
		Expect(space.TryPatch(run.Stage("ask"), `spec: {result: {phase: Succeeded}}`)).To(Succeed())
		Expect(run.End().Phase).To(Equal(api.PhaseFailed))
		run.Patch(`{rerun: {count: 2}}`)
		Expect(run.End().Round.Number).To(BeEquivalentTo(2))
		run.Patch(`{rerun: {count: 3, stages: [ask]}}`)
		run.Await("ask", api.PhaseWaiting)

		Expect(cluster.StartGateway()).To(Succeed())
		Eventually(archive().ListRounds).WithArguments(context.Background(), space.Name, run.Name).Should(HaveLen(2))
		for round, log := range map[int32]string{0: `^\s*1\n$`, 2: `^\s*2\n$`} {
			nodes, err := recordedRound(run.Name, round)
			Expect(err).NotTo(HaveOccurred())
			Expect(nodes[""].Phase).To(Equal(api.PhaseFailed))
			Expect(nodes["ask"].Stage.Spec.Result.CompletedBy).NotTo(BeEmpty())
			Eventually(mainLogOf).WithArguments(nodes["work"]).Should(MatchRegexp(log))
		}
		Expect(recordedRound(run.Name, 1)).Error().To(MatchError(ContainSubstring("history has no round 1")))
	})
})
