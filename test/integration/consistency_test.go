package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/literal"
	. "windlass.dev/windlass/test/scenario"
)

// chainWorkflow returns a workflow whose stages run one after another and each mark their own number. It also returns
// the marks to expect.
func chainWorkflow(length int) (workflow string, marks []string) {
	var stages strings.Builder
	needs := ""
	for i := range length {
		fmt.Fprintf(&stages, "{name: s%d, needs: [%s], container: {image: x, script: mark %[1]d}},", i, needs)
		needs = fmt.Sprint("s", i)
		marks = append(marks, fmt.Sprint(i))
	}
	return "stages: [" + stages.String() + "]", marks
}

// fillQuota creates a quota that allows no pods, and waits until it is enforced. It writes the quota's status itself,
// because a local cluster has no quota controller.
func fillQuota(ctx context.Context) *corev1.ResourceQuota {
	GinkgoHelper()
	zeroPods := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "full"},
		Spec:       corev1.ResourceQuotaSpec{Hard: zeroPods},
	}
	Expect(ns.Create(ctx, quota)).To(Succeed())
	quota.Status = corev1.ResourceQuotaStatus{Hard: zeroPods, Used: zeroPods}
	Expect(ns.Status().Update(ctx, quota)).To(Succeed())
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "probe"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "x"}}},
	}
	Eventually(func() error { return ns.Create(ctx, probe.DeepCopy(), client.DryRunAll) }).
		Should(MatchError(ContainSubstring("exceeded quota")))
	return quota
}

var _ = Describe("The reconcilers together", func() {
	It("run each stage once while the manager restarts repeatedly", func() {
		workflow, marks := chainWorkflow(20)
		run := startRun(workflow)
		for _, reached := range []int{2, 7, 13} {
			Eventually(func() int { return len(steps.marks()) }).Should(BeNumerically(">=", reached))
			restartManager()
		}
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(Equal(marks))
	})

	It("run each stage once when writes succeed but their replies are lost", func() {
		remainingLosses := []func() int32{
			network.loseReplies(http.MethodPost, "stages", 3),
			network.loseReplies(http.MethodPost, "pods", 3),
			network.loseReplies(http.MethodPut, "status", 8),
		}
		workflow, marks := chainWorkflow(5)
		Expect(startRun(workflow).WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(Equal(marks))
		for _, count := range remainingLosses {
			Expect(count()).To(BeZero())
		}
	})

	// In the next two specs, the test writes a final status as a previous leader could have done, and keeps the
	// manager's cache from seeing it.
	It("start no Stage for a run that only a stale cache shows as unfinished", func(ctx SpecContext) {
		run := startRun(`stages: [{name: a, container: {image: x, script: await go}}, {name: b, needs: [a], container: {image: x, script: mark b}}]`)
		run.WaitForStage("a", api.PhaseRunning)
		Consistently(ns.Stages).Should(HaveLen(1))
		network.freezeWatch("workflowruns")
		ended := run.Get()
		ended.Status.Phase = api.PhaseSucceeded
		Expect(ns.Status().Update(ctx, ended)).To(Succeed())
		steps.openGate("go")

		Eventually(func() api.StageStatus { return run.Stage("a").Status }).Should(HaveSucceeded())
		Consistently(ns.Stages).Should(HaveLen(1))
	})

	It("start no pod for a Stage that only a stale cache shows as unfinished", func(ctx SpecContext) {
		quota := fillQuota(ctx)
		ns.Apply(api.KindStage, "a", `container: {image: x, script: "true"}`)
		Eventually(Getter[api.Stage](ns, "a")).Should(HaveField("Status", HaveState(api.PhasePending, api.ReasonQuota)))
		Consistently(ns.Pods).Should(BeEmpty())
		network.freezeWatch("stages")
		ended := &ns.Stages()[0]
		ended.Status.Phase = api.PhaseSucceeded
		Expect(ns.Status().Update(ctx, ended)).To(Succeed())
		ns.MustDelete(quota)

		Consistently(ns.Pods, "1500ms").Should(BeEmpty())
	})

	It("do not change the spec, the labels or their field managers when they write a status", func(ctx SpecContext) {
		apply := func(labels, owner string) error {
			run := literal.Decode[unstructured.Unstructured](GinkgoTB(), `{apiVersion: windlass.dev/v1alpha1, kind: WorkflowRun,
  metadata: {name: r, labels: {`+labels+`}}, spec: {workflow: {stages: [{name: a, sleep: 1ms}]}}}`)
			return ns.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(run), client.FieldOwner(owner))
		}
		Expect(apply("team: a, tier: b", "ours")).To(Succeed())
		Eventually(Getter[api.WorkflowRun](ns, "r")).Should(HaveField("Status", HaveSucceeded()))

		Expect(apply("team: other", "theirs")).To(MatchError(ContainSubstring(`conflict with "ours"`)))
		Expect(apply("team: a", "ours")).To(Succeed())
		Expect(ns.Runs()).To(ConsistOf(And(
			HaveField("Labels", Equal(map[string]string{"team": "a"})), HaveField("Generation", BeEquivalentTo(1)))))
	})

	It("keep a finished Stage that someone deletes until its run has ended", func() {
		run := startRun(`
			stages:
			  - {name: a, container: {image: x, script: "mark a; echo kept"}, outputs: [{name: v, stdout: true}]}
			  - {name: b, needs: [a], container: {image: x, script: await go}}
			outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]`)
		run.WaitForStage("b", api.PhaseRunning)
		ns.MustDelete(run.Stage("a"))
		steps.openGate("go")

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`v: kept`)))
		Expect(steps.marks()).To(Equal([]string{"a"}))
		Eventually(ns.Stages).Should(And(HaveLen(1), haveNoFinalizers))
	})

	It("do not run a stage again when its Stage is removed by force", func() {
		run := startRun(`stages: [{name: a, container: {image: x, script: "mark a; await never"}}]`)
		run.WaitForStage("a", api.PhaseRunning)
		withoutManager(func() {
			Expect(ns.TryPatch(run.Stage("a"), `metadata: {finalizers: null}`)).To(Succeed())
			ns.MustDelete(run.Stage("a"))
		})

		Expect(run.WaitForEnd()).To(HaveState(api.PhaseError, api.ReasonStageError, "its Stage was removed"))
		Expect(steps.marks()).To(Equal([]string{"a"}))
	})

	It("leave nothing behind when a running run is deleted", func() {
		web := newWebServer()
		run := startRun(web.expand(
			`stages: [{name: pod, container: {image: x, script: await never}}, {name: call, http: {url: $WEB/hang}}]`,
		))
		run.RunningPod("pod")
		Eventually(web.receivedRequests).Should(HaveLen(1))
		ns.MustDelete(run.Get())

		Eventually(ns.Stages).Should(BeEmpty())
		Eventually(ns.Pods).Should(BeEmpty())
		Eventually(ns.TaskSets).Should(BeEmpty())
		Eventually(web.aborted.Load).Should(BeEquivalentTo(1))
	})
})
