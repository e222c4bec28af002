package integration

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/literal"
	. "windlass.dev/windlass/test/scenario"
)

// forbidCreation makes the API server reject the creation of a resource in the spec's namespace, as a company's
// admission policy might. The probe is an object of that resource. The function returns once a dry run of creating the
// probe is rejected.
func forbidCreation(ctx context.Context, group, resource string, probe client.Object) {
	GinkgoHelper()
	policy := literal.Decode[admissionv1.ValidatingAdmissionPolicy](GinkgoTB(), fmt.Sprintf(`
metadata: {name: %s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [%s], apiVersions: ["*"], resources: [%s], operations: [CREATE]}]
  validations: [{expression: "false", message: not in this company}]`, ns.Name, group, resource))
	binding := literal.Decode[admissionv1.ValidatingAdmissionPolicyBinding](GinkgoTB(),
		fmt.Sprintf(`{metadata: {name: %s}, spec: {policyName: %[1]s, validationActions: [Deny]}}`, ns.Name))
	for _, object := range []client.Object{policy, binding} {
		Expect(admin.Create(ctx, object)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return admin.Delete(ctx, object) })
	}
	Eventually(func() error {
		return ns.Create(ctx, probe.DeepCopyObject().(client.Object), client.DryRunAll)
	}).Should(MatchError(ContainSubstring("not in this company")))
}

// manyStages returns the entries of a `stages` list, each with the same fields.
func manyStages(count int, fields string) string {
	var stages strings.Builder
	for i := range count {
		fmt.Fprintf(&stages, "{name: s%d, %s},", i, fields)
	}
	return stages.String()
}

var _ = Describe("A run that cannot make progress", func() {
	probe := metav1.ObjectMeta{Name: "probe"}

	It("ends when the API server rejects more Stages than the run's summary can list", func(ctx context.Context) {
		forbidCreation(
			ctx, "windlass.dev", "stages",
			&api.Stage{ObjectMeta: probe, Spec: api.StageSpec{Work: api.Work{Sleep: "0s"}}},
		)
		status := startRun(`stages: [` + manyStages(270, "sleep: 0s") + `]`).WaitForEnd()
		Expect(status).To(HaveState(api.PhaseError, api.ReasonStageError, "and 269 more", "not in this company"))
		Expect(status.StagePhases).To(Equal(strings.Repeat("R", 270)))
	})

	It("ends with an error when the API server rejects its ControllerRevision", func(ctx context.Context) {
		revision := &appsv1.ControllerRevision{ObjectMeta: probe, Data: runtime.RawExtension{Raw: []byte(`{}`)}}
		forbidCreation(ctx, "apps", "controllerrevisions", revision)
		ns.Apply(api.KindWorkflow, "large", `stages: [`+manyStages(400, "sleep: 0s")+`]`)
		status := ns.StartRun("r", `workflowRef: {name: large}`).WaitForEnd()
		Expect(status).To(HaveState(api.PhaseError, api.ReasonRefused, "ControllerRevision", "not in this company"))
	})

	It("ends when a shard of its loop has been aborted", func(ctx context.Context) {
		run := startRun(`stages: [{name: a, forEach: range(201), sleep: "${{ item == 200 ? '1h' : '0s' }}"}]`)
		lastShard := func() *api.Stage {
			for _, stage := range ns.Stages() {
				if shard := stage.Spec.Origin.Shard; shard != nil && shard.Offset == 200 {
					return &stage
				}
			}
			return &api.Stage{}
		}
		Eventually(lastShard).Should(HaveField("Status.Items", ConsistOf(HaveField("Phase", api.PhaseWaiting))))
		withoutManager(func() {
			shard := lastShard()
			shard.Status.State = api.State{
				Phase:   api.PhaseError,
				Reason:  api.ReasonExpression,
				Message: "the list is gone",
			}
			Expect(ns.Status().Update(ctx, shard)).To(Succeed())
		})
		Expect(run.WaitForEnd()).
			To(HaveState(api.PhaseError, api.ReasonStageError, "items from 200", "the list is gone"))
	})

	It("ends when a Stage has no workload that the manager knows", func() {
		// A newer manager could have created such a Stage. The webhooks do not check what a manager writes.
		managerUser, err := cluster.AddUser("system:serviceaccount:windlass-system:windlass-manager", "system:masters")
		Expect(err).NotTo(HaveOccurred())
		ns.As(managerUser).Apply(api.KindStage, "new", `{teleport: {to: mars}, origin: {root: r, rootUID: u}}`)
		Eventually(Getter[api.Stage](ns, "new")).Should(
			HaveField("Status", HaveState(api.PhaseError, api.ReasonInvalidSpec, "no workload")))
	})

	DescribeTable("is deleted after ttl.failed even if it never started", func(workflow, runControls string) {
		run := ns.StartRun("r", `{workflow: {ttl: {failed: "${{ params.keep }}"}, `+workflow+`}, params: {keep: 1s}}`)
		if runControls != "" {
			Eventually(run.Status).Should(HaveField("Phase", api.PhasePending))
			run.Patch(runControls)
		}
		Eventually(ns.Runs).Should(BeEmpty())
	},
		Entry("because a default cannot be computed",
			`params: [{name: keep}, {name: count, default: "${{ string(int(run.name)) }}"}], stages: [{name: a, sleep: 0s}]`,
			""),
		Entry("because it was cancelled while a library was missing",
			`params: [{name: keep}], stages: [{name: a, uses: {workflow: missing}}]`, `{cancel: Stop}`),
	)
})

var _ = Describe("A finished Stage of a graph with over 200 stages", func() {
	DescribeTable("is not run again when it is deleted by force", func(wrapRemoval func(func())) {
		run := startRun(`stages: [` + manyStages(200, "when: false, sleep: 0s") + `
			{name: once, container: {image: x, script: mark once}},
			{name: last, needs: [once], container: {image: x, script: await go}}]`)
		run.WaitForStage("last", api.PhaseRunning)
		wrapRemoval(func() {
			Expect(ns.TryPatch(run.Stage("once"), `metadata: {finalizers: null}`)).To(Succeed())
			ns.MustDelete(run.Stage("once"))
		})
		Eventually(run.Status).Should(HaveStages(Phases{"once": api.PhaseError}))
		steps.openGate("go")

		status := run.WaitForEnd()
		Expect(status).To(HaveState(api.PhaseError, api.ReasonStageError, "its Stage was removed"))
		Expect(status.StagePhases).To(Equal(strings.Repeat("K", 200) + "DS"))
		Expect(steps.marks()).To(Equal([]string{"once"}))
	},
		Entry("while the manager is running", func(do func()) { do() }),
		Entry("while the manager is down", withoutManager),
	)
})

var _ = Describe("A pod whose annotation of held locks is removed", func() {
	It("holds its locks until it has stopped, and then releases them", func() {
		const script = `stop() { mark stopping; await stopped; exit; }; trap stop TERM; mark first; sleep 600 & wait`
		first := startRun(`stages: [{name: a, locks: [{name: db}], container: {image: x, script: "` + script + `"}}]`)
		Eventually(steps.marks).Should(HaveLen(1))
		next := startRun(`stages: [{name: a, locks: [{name: db}], container: {image: x, script: mark next}}]`)
		Eventually(next.Status).Should(HaveState(api.PhaseRunning, api.ReasonLock))

		patch := fmt.Sprintf(`metadata: {annotations: {%s: null}}`, api.AnnotationHeld)
		Expect(ns.TryPatch(first.RunningPod("a"), patch)).To(Succeed())
		ns.MustDelete(first.Get())
		Eventually(steps.marks).Should(HaveLen(2))
		Consistently(steps.marks).Should(HaveLen(2))

		steps.openGate("stopped")
		Expect(next.WaitForEnd()).To(HaveSucceeded())
	})
})
