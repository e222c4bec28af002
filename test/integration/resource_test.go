package integration

import (
	"context"
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A resource stage", func() {
	const (
		configMapKind = "apiVersion: v1, kind: ConfigMap"
		object        = "{" + configMapKind + ", metadata: {name: a}}"
		target        = "target: {" + configMapKind + ", name: a}"
	)
	configMap := func(name string) *corev1.ConfigMap {
		GinkgoHelper()
		found, err := Getter[corev1.ConfigMap](ns, name)()
		Expect(err).NotTo(HaveOccurred())
		return found
	}
	// startWaitingStage starts a run with one stage, and returns once the stage's pod logs that it is waiting.
	startWaitingStage := func(stage string) Run {
		GinkgoHelper()
		run := ns.Start("stages: [{name: it, " + stage + "}]")
		pods := kubernetes.NewForConfigOrDie(cluster.Config).CoreV1().Pods(ns.Name)
		logs := pods.GetLogs(run.RunningPod("it").Name, &corev1.PodLogOptions{})
		Eventually(func() ([]byte, error) { return logs.DoRaw(context.Background()) }).
			Should(ContainSubstring("waiting for"))
		return run
	}
	finalStatus := func(run Run) api.StageStatus {
		GinkgoHelper()
		run.WaitForEnd()
		return run.Stage("it").Status
	}
	BeforeEach(func() {
		ns.ApplyManifest(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: edit},
			roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: default}]}`)
	})

	It("does each action, and keeps values as data", func() {
		const value = "a: \"b\"\n---\nkind: 'c' $(GOMEMLIMIT) $$ ${{ 1 }} さよなら"
		text, _ := json.Marshal(strings.ReplaceAll(value, "${{", "$${{")) // a default is rendered once
		run := ns.Start(`
			params: [{name: text, default: ` + string(text) + `}]
			templates:
			  - name: make
			    params: [{name: name}, {name: text}]
			    resource:
			      action: create
			      owned: true
			      manifest: |
			        apiVersion: v1
			        kind: ConfigMap
			        metadata:
			          name: ${{ params.name }}
			          labels: {set: one}
			        data:
			          text: ${{ params.text }}
			          extra: x
			stages:
			  - {name: make, forEach: [a, b], uses: {template: make}, with: {name: "${{ item }}", text: "${{ params.text }}"}}
			  - {name: patch, needs: [make], resource: {action: patch, target: {` + configMapKind + `, selector: set=one}, manifest: {data: {extra: null}}}}
			  - {name: json, needs: [patch], resource: {action: patch, patchType: json, ` + target + `, manifest: [{op: add, path: /data/k, value: v}]}}
			  - name: get
			    needs: [json]
			    resource: {action: get, target: {` + configMapKind + `, selector: set=one}}
			    outputs: [{name: keys, value: "${{ resource.items.map(each, each.data.map(key, key)) }}"}]
			  - {name: delete, needs: [get], forEach: [b, never], resource: {action: delete, target: {` + configMapKind + `, name: "${{ item }}"}}}
			outputs: [{name: keys, value: "${{ stages.get.outputs.keys }}"}]`)

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs("keys: [[k, text], [text]]")))
		Expect(configMap("a")).To(And(
			HaveField("Data", HaveKeyWithValue("text", value)),
			HaveField("OwnerReferences", ConsistOf(HaveField("UID", run.Get().UID))),
		))
		_, err := Getter[corev1.ConfigMap](ns, "b")()
		Expect(err).To(Satisfy(apierrors.IsNotFound))
	})

	It("applies and patches a custom kind from a standalone Stage, and keeps integers exact", func() {
		const sleeper = "apiVersion: windlass.dev/v1alpha1, kind: Stage, metadata: {name: sleeper}"
		Expect(runStandaloneStage(`
			resource:
			  action: apply
			  owned: true
			  manifest: {` + sleeper + `, spec: {sleep: 1ms, outputs: [{name: big, value: "${{ 9007199254740992 + attempt }}"}]}}
			  successCondition: resource.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')
			outputs: [{name: big, value: "${{ resource.status.outputs.big }}"}, {name: owner, value: "${{ resource.metadata.ownerReferences[0].name }}"}]`,
		)).To(And(HaveSucceeded(), HaveOutputs("{big: 9007199254740993, owner: alone}")))
		Expect(ns.Start(
			"stages: [{name: it, resource: {action: patch, manifest: {" + sleeper + ", spec: {suspend: true}}}}]",
		).WaitForEnd()).To(HaveSucceeded())
	})

	It("waits for an object to exist, and then for the fields that its condition reads", func() {
		run := startWaitingStage(
			"resource: {action: get, " + target + `, successCondition: "resource.data.state.split(',')[1] == 'done'", failureCondition: resource.data.bad == 'yes'}`,
		)
		ns.ApplyManifest(object)
		Expect(ns.TryPatch(configMap("a"), "data: {state: one}")).To(Succeed())
		Expect(ns.TryPatch(configMap("a"), "data: {state: 'one,done'}")).To(Succeed())
		Expect(finalStatus(run)).To(HaveSucceeded())
	})

	It("waits for a condition on all the selected objects", func() {
		run := startWaitingStage(
			"resource: {action: get, target: {" + configMapKind + ", selector: set}, successCondition: size(resource.items) == 2}",
		)
		ns.ApplyManifest("{" + configMapKind + ", metadata: {name: a, labels: {set: x}}}")
		ns.ApplyManifest("{" + configMapKind + ", metadata: {name: b, labels: {set: x}}}")
		Expect(finalStatus(run)).To(HaveSucceeded())
	})

	It("fails when its failureCondition is true, and keeps its outputs", func() {
		run := startWaitingStage("resource: {action: create, manifest: " + object + `, successCondition: has(resource.data), failureCondition: has(resource.data.why)},
			outputs: [{name: why, value: "${{ resource.data.why }}"}, {name: other, value: "${{ resource.data.other }}", default: none}]`)
		Expect(ns.TryPatch(configMap("a"), "data: {why: rust}")).To(Succeed())
		Expect(finalStatus(run)).To(And(
			HaveState(api.PhaseFailed, api.ReasonResourceFailed, "ConfigMap a"),
			HaveOutputs("{why: rust, other: none}"),
		))
	})

	It("ends its wait when the object is deleted, or the run is cancelled", func() {
		const stage = "resource: {action: apply, manifest: " + object + ", successCondition: has(resource.data)}"
		run := startWaitingStage(stage)
		ns.MustDelete(configMap("a"))
		Expect(finalStatus(run)).To(HaveState(api.PhaseFailed, api.ReasonResourceMissing, "ConfigMap a was deleted"))

		run = startWaitingStage(stage)
		run.Patch("{cancel: Terminate}")
		Expect(finalStatus(run)).To(HaveField("Phase", api.PhaseCancelled))
	})

	It("waits until the objects that it deletes are gone", func() {
		ns.ApplyManifest(
			"{" + configMapKind + ", metadata: {name: a, labels: {set: x}, finalizers: [example.com/hold]}}",
		)
		ns.ApplyManifest("{" + configMapKind + ", metadata: {name: b}}")
		run := startWaitingStage("resource: {action: delete, target: {" + configMapKind + ", selector: set=x}}")
		Expect(ns.TryPatch(configMap("a"), "metadata: {finalizers: null}")).To(Succeed())
		Expect(finalStatus(run)).To(HaveSucceeded())
		Expect(configMap("b").DeletionTimestamp).To(BeNil())
	})

	It("takes its retry and its pod block from the defaults", func() {
		run := ns.Start(`
			defaults: {retry: {limit: 1, backoff: {initial: 10ms}}, pod: {labels: {team: a}}}
			stages: [{name: it, resource: {action: apply, manifest: ` + object + `, failureCondition: attempt == 1}}]`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(ns.Pods()).To(And(HaveLen(2), HaveEach(HaveField("Labels", HaveKey("team")))))
	})

	DescribeTable("names the service account and the verb that it lacks", func(granted, block, lacking string) {
		ns.ApplyManifest("{apiVersion: v1, kind: ServiceAccount, metadata: {name: weak}}")
		ns.ApplyManifest(
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: weak}, rules: [{apiGroups: [""], resources: [configmaps], verbs: [` + granted + `]}]}`,
		)
		ns.ApplyManifest(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: weak},
			roleRef: {kind: Role, name: weak}, subjects: [{kind: ServiceAccount, name: weak}]}`)
		spec := "{serviceAccountName: weak, resource: {manifest: " + object + ", " + block + "}}"
		Expect(runStandaloneStage(spec)).To(
			HaveState(
				api.PhaseError, api.ReasonForbidden, ns.Name+"/weak may not "+lacking+" configmaps",
				"--serviceaccount="+ns.Name+":weak",
			))
	},
		Entry("for the action", "get", "action: delete", "delete"),
		Entry("for an apply that creates", "patch", "action: apply", "create"),
		Entry("for waiting, while setting an owner needs no verb", "create",
			"action: create, owned: true, successCondition: false", "watch"),
	)

	DescribeTable("says what is wrong", func(spec string, phase api.Phase, reason, words string) {
		ns.ApplyManifest(object)
		Expect(runStandaloneStage(spec)).To(HaveState(phase, reason, words))
	},
		Entry("with an absent object", "resource: {action: get, target: {"+configMapKind+", name: b}}",
			api.PhaseFailed, api.ReasonResourceMissing, `"b" not found`),
		Entry("with a taken name", "resource: {action: create, manifest: "+object+"}",
			api.PhaseFailed, api.ReasonBadResponse, "use the action apply"),
		Entry("with a kind", "resource: {action: get, target: {apiVersion: v1, kind: Configmap, name: a}}",
			api.PhaseFailed, api.ReasonBadResponse, `"ConfigMap"?`),
		Entry("with a group", "resource: {action: get, target: {apiVersion: a.io/v1, kind: A, name: a}}",
			api.PhaseFailed, api.ReasonBadResponse, "does not serve a.io/v1"),
		Entry("with a field", "resource: {action: apply, manifest: {"+configMapKind+", metadata: {name: a}, dta: {}}}",
			api.PhaseFailed, api.ReasonBadResponse, "dta"),
		Entry("with an owned object outside the namespace",
			"resource: {action: create, owned: true, manifest: {apiVersion: v1, kind: Namespace, metadata: {name: a}}}",
			api.PhaseError, api.ReasonInvalidSpec, "only what is in its namespace"),
		Entry("with a condition", "resource: {action: get, "+target+", successCondition: resource.kind > 1}",
			api.PhaseError, api.ReasonExpression, "successCondition"),
	)

	It("can have outputs that are too large for a termination message", func() {
		status := runStandaloneStage("{resource: {action: get, " + target + `}, outputs: [
			{name: medium, value: "${{ range(2000) }}"}, {name: large, value: "${{ range(20000) }}"}]}`)
		Expect(string(status.Outputs["medium"].Raw)).To(HaveSuffix(",1999]"))
		Expect(readBlob(status.Outputs["large"].Ref().Blob)()).To(HaveSuffix(",19999]"))
	})
})
