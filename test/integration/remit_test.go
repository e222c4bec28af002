package integration

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A manager's remit", func() {
	serve := func(ours scope.Scope) {
		cluster.StopManager()
		startManager(func(options *manager.Options) { options.Scope = ours })
	}
	labelled := func(kind, name, instance, spec string) {
		GinkgoHelper()
		space.ApplyManifest(fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s, labels: {%s: %s}}, spec: %s}`, api.GroupVersion, kind, name, api.LabelInstance, instance, spec))
	}
	untouched := BeZero()
	awaitTidy := func() {
		GinkgoHelper()
		Eventually(space.Pods).Should(released)
		Eventually(func() ([]corev1.PersistentVolumeClaim, error) {
			var claims corev1.PersistentVolumeClaimList
			err := space.List(context.Background(), &claims)
			return claims.Items, err
		}).Should(BeEmpty())
	}

	It("is the objects with its instance, and all that they make", func() {
		web := newServer()
		space.Apply(api.KindWorkflow, "shared", web.in(`
			templates: [{name: graph, stages: [{name: pod, container: {image: x, script: "true"}}, {name: call, http: {url: $WEB/count}}]}]
			volumeClaims: [{name: data, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]
			stages: [{name: nest, uses: {template: graph}}, {name: long, forEach: range(201), when: item == 0, sleep: 0s}]`))
		labelled(api.KindWorkflowRun, "theirs", "batch", `{workflowRef: {name: shared}}`)
		theirs := space.Run("theirs")
		Expect(space.StartRun("first", `workflowRef: {name: shared}`).End()).To(HaveSucceeded())
		Expect(theirs.Status()).To(untouched)
		awaitTidy() // the next manager will not tidy up after this one

		DeferCleanup(withoutManager, func() {})
		serve(scope.Scope{Instance: "batch"})
		plain := space.StartRun("second", `workflowRef: {name: shared}`)
		Expect(theirs.End()).To(HaveSucceeded())
		awaitTidy()
		Expect(plain.Status()).To(untouched)
		Expect(web.seen()).To(HaveLen(2))
		Expect(Getter[corev1.Pod](space, "batch-windlass-agent")()).To(HaveField("Labels", HaveKeyWithValue(api.LabelInstance, "batch")))
	})

	It("cannot be changed for an object, or be one that no manager can have", func() {
		run := start(`stages: [{name: a, sleep: 0s}]`)
		Expect(space.TryPatch(run.Get(), `metadata: {labels: {windlass.dev/instance: batch}}`)).To(MatchError(ContainSubstring("an object stays with its instance")))
		fresh := &api.WorkflowRun{Spec: run.Get().Spec}
		fresh.Name, fresh.Labels = "fresh", map[string]string{api.LabelInstance: "Batch_1"}
		Expect(space.Create(context.Background(), fresh)).To(MatchError(ContainSubstring("lower-case letters")))
	})

	It("may be one namespace, and work in another is then refused", func() {
		DeferCleanup(withoutManager, func() {})
		serve(scope.Scope{Namespace: space.Name})
		Expect(start(`stages: [{name: a, container: {image: x, script: "true"}}]`).End()).To(HaveSucceeded())
		Expect(NewSpace(admin).TryApply(api.KindWorkflow, "w", `stages: [{name: a, sleep: 0s}]`)).To(MatchError(ContainSubstring("serves one namespace: use " + space.Name)))
	})
})

var _ = DescribeTable("A TaskSet's status cannot hold a time that would stop the manager's watch", func(status string) {
	space.Apply(api.KindTaskSet, "set", `tasks: [{name: a, cancel: true, http: {url: "http://127.0.0.1:1/"}}]`)
	Expect(space.Status().Patch(context.Background(), &space.TaskSets()[0], client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`)))).
		To(MatchError(ContainSubstring("should match")))
},
	Entry("in a result", `{"results": [{"name": "a", "startedAt": "2030-01-02T03:04:05Z"}]}`),
	Entry("in a condition", `{"conditions": [{"type": "A", "status": "True", "reason": "A", "message": "", "lastTransitionTime": "2030-01-02t03:04:05z"}]}`),
)
