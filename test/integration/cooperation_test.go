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

// chain returns a workflow whose stages mark their numbers one after another, and those numbers.
func chain(length int) (workflow string, marks []string) {
	var stages strings.Builder
	needs := ""
	for i := range length {
		fmt.Fprintf(&stages, "{name: s%d, needs: [%s], container: {image: x, script: mark %[1]d}},", i, needs)
		needs, marks = fmt.Sprint("s", i), append(marks, fmt.Sprint(i))
	}
	return "stages: [" + stages.String() + "]", marks
}

// fillQuota leaves no room for pods. A local cluster has no controller to write a quota's status.
func fillQuota(ctx context.Context) *corev1.ResourceQuota {
	GinkgoHelper()
	none := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("0")}
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "full"}, Spec: corev1.ResourceQuotaSpec{Hard: none}}
	Expect(space.Create(ctx, quota)).To(Succeed())
	quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
	Expect(space.Status().Update(ctx, quota)).To(Succeed())
	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Image: "x"}}}}
	Eventually(func() error { return space.Create(ctx, probe.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("exceeded quota")))
	return quota
}

var _ = Describe("The reconcilers together", func() {
	It("run each stage once while the manager restarts again and again", func() {
		workflow, marks := chain(20)
		run := start(workflow)
		for _, reached := range []int{2, 7, 13} {
			Eventually(func() int { return len(disk.trace()) }).Should(BeNumerically(">=", reached))
			withoutManager(func() {})
		}
		Expect(run.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(Equal(marks))
	})

	It("run each stage once when writes succeed but their replies are lost", func() {
		left := []func() int32{
			network.loseReplies(http.MethodPost, "stages", 3),
			network.loseReplies(http.MethodPost, "pods", 3),
			network.loseReplies(http.MethodPut, "status", 8),
		}
		workflow, marks := chain(5)
		Expect(start(workflow).End()).To(HaveSucceeded())
		Expect(disk.trace()).To(Equal(marks))
		for _, count := range left {
			Expect(count()).To(BeZero())
		}
	})

	// In these two, the spec ends the work as an earlier leader would have, behind the cache's back.
	It("start no Stage for a run that only a stale cache shows as unfinished", func(ctx SpecContext) {
		run := start(`stages: [{name: a, container: {image: x, script: await go}}, {name: b, needs: [a], container: {image: x, script: mark b}}]`)
		run.Await("a", api.PhaseRunning)
		Consistently(space.Stages).Should(HaveLen(1))
		network.freeze("workflowruns")
		ended := run.Get()
		ended.Status.Phase = api.PhaseSucceeded
		Expect(space.Status().Update(ctx, ended)).To(Succeed())
		disk.open("go")

		Eventually(func() api.StageStatus { return run.Stage("a").Status }).Should(HaveSucceeded())
		Consistently(space.Stages).Should(HaveLen(1))
	})

	It("start no pod for a Stage that only a stale cache shows as unfinished", func(ctx SpecContext) {
		quota := fillQuota(ctx)
		space.Apply(api.KindStage, "a", `container: {image: x, script: "true"}`)
		Eventually(Getter[api.Stage](space, "a")).Should(HaveField("Status", BeIn(api.PhasePending, api.ReasonQuota)))
		Consistently(space.Pods).Should(BeEmpty())
		network.freeze("stages")
		ended := &space.Stages()[0]
		ended.Status.Phase = api.PhaseSucceeded
		Expect(space.Status().Update(ctx, ended)).To(Succeed())
		space.Remove(quota)

		Consistently(space.Pods, "1500ms").Should(BeEmpty())
	})

	It("leave the spec, the labels and their owners alone when they write a status", func(ctx SpecContext) {
		apply := func(labels, owner string) error {
			run := literal.Decode[unstructured.Unstructured](GinkgoTB(), `{apiVersion: windlass.dev/v1alpha1, kind: WorkflowRun,
  metadata: {name: r, labels: {`+labels+`}}, spec: {workflow: {stages: [{name: a, sleep: 1ms}]}}}`)
			return space.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(run), client.FieldOwner(owner))
		}
		Expect(apply("team: a, tier: b", "ours")).To(Succeed())
		Eventually(Getter[api.WorkflowRun](space, "r")).Should(HaveField("Status", HaveSucceeded()))

		Expect(apply("team: other", "theirs")).To(MatchError(ContainSubstring(`conflict with "ours"`)))
		Expect(apply("team: a", "ours")).To(Succeed())
		Expect(space.Runs()).To(ConsistOf(And(
			HaveField("Labels", Equal(map[string]string{"team": "a"})), HaveField("Generation", BeEquivalentTo(1)))))
	})

	It("keep a finished Stage that is deleted until its run has ended", func() {
		run := start(`
			stages:
			  - {name: a, container: {image: x, script: "mark a; echo kept"}, outputs: [{name: v, stdout: true}]}
			  - {name: b, needs: [a], container: {image: x, script: await go}}
			outputs: [{name: v, value: "${{ stages.a.outputs.v }}"}]`)
		run.Await("b", api.PhaseRunning)
		space.Remove(run.Stage("a"))
		disk.open("go")

		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`v: kept`)))
		Expect(disk.trace()).To(Equal([]string{"a"}))
		Eventually(space.Stages).Should(And(HaveLen(1), released))
	})

	It("do not run a stage again when its Stage is removed by force", func() {
		run := start(`stages: [{name: a, container: {image: x, script: "mark a; await never"}}]`)
		run.Await("a", api.PhaseRunning)
		withoutManager(func() {
			Expect(space.TryPatch(run.Stage("a"), `metadata: {finalizers: null}`)).To(Succeed())
			space.Remove(run.Stage("a"))
		})

		Expect(run.End()).To(BeIn(api.PhaseError, api.ReasonStageError, "its Stage was removed"))
		Expect(disk.trace()).To(Equal([]string{"a"}))
	})

	It("leave nothing behind when a running run is deleted", func() {
		web := newServer()
		run := start(web.in(`stages: [{name: pod, container: {image: x, script: await never}}, {name: call, http: {url: $WEB/hang}}]`))
		run.RunningPod("pod")
		Eventually(web.seen).Should(HaveLen(1))
		space.Remove(run.Get())

		Eventually(space.Stages).Should(BeEmpty())
		Eventually(space.Pods).Should(BeEmpty())
		Eventually(space.TaskSets).Should(BeEmpty())
		Eventually(web.aborted.Load).Should(BeEquivalentTo(1))
	})
})
