package integration

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

// warningLog collects the warnings that the API server sends to one client.
type warningLog []string

func (w *warningLog) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

var _ = Describe("A library's defaults", func() {
	BeforeEach(func() {
		ns.ApplyManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {team: platform}}`)
		ns.Apply(api.KindWorkflow, "lib", steps.expand(`
			params: [{name: team, valueFrom: {configMapKeyRef: {name: site, key: team}}}]
			defaults:
			  retry: {limit: 1, backoff: {initial: 1ms}}
			  pod: {labels: {team: "${{ params.team }}"}}
			templates:
			  - {name: plain, params: [{name: word}], container: {image: x, script: "mark ${{ quote(params.word) }}; exit 1"}}
			  - {name: once, retry: {limit: 0}, uses: {template: plain}, with: {word: template}}
			  - {name: graph, stages: [{name: inner, uses: {template: plain}, with: {word: nested}}]}
			  - {name: server, daemon: true, container: {image: x, script: "await never"}}`))
	})

	It("override the caller's defaults, but not a template's own settings", func() {
		run := startRun(`
			defaults:
			  retry: {limit: 2, backoff: {initial: 1ms}}
			  pod: {labels: {team: caller, app: shop}}
			stages:
			  - {name: a, uses: {workflow: lib, template: plain}, with: {word: library}}
			  - {name: b, uses: {workflow: lib, template: once}}
			  - {name: c, uses: {workflow: lib, template: plain}, with: {word: stage}, retry: {limit: 0}}
			  - {name: d, uses: {workflow: lib, template: graph}}
			  - {name: e, uses: {workflow: lib, template: server}}
			  - {name: f, needs: [e], sleep: 0s}`)
		run.WaitForEnd()
		Expect(steps.marks()).To(ConsistOf("library", "library", "template", "stage", "nested", "nested"))
		Expect(ns.Pods()).To(HaveEach(HaveField("Labels", And(
			HaveKeyWithValue("team", "platform"), HaveKeyWithValue("app", "shop")))))
	})

	It("apply when a standalone Stage uses a template", func() {
		ns.Apply(api.KindStage, "alone", `{uses: {workflow: lib, template: plain}, with: {word: alone}}`)
		Eventually(Getter[api.Stage](ns, "alone")).Should(HaveField("Status.Phase", api.PhaseFailed))
		Expect(steps.marks()).To(ConsistOf("alone", "alone"))
	})
})

var _ = Describe("A change that breaks a library's callers", func() {
	librarySpec := func(deployParams string) string {
		return steps.expand(`
			templates:
			  - {name: deploy, params: [` + deployParams + `], container: {image: x, script: "mark deploy"}}
			  - {name: notify, params: [{name: text}], container: {image: x, script: "mark ${{ quote(params.text) }}"}}`)
	}
	BeforeEach(func() {
		ns.Apply(api.KindWorkflow, "lib", librarySpec(""))
		ns.Apply(api.KindWorkflow, "release", steps.expand(`
			stages:
			  - {name: build, container: {image: x, script: "mark build"}}
			  - {name: deploy, needs: [build], uses: {workflow: lib, template: deploy}}
			finally:
			  - {name: tell, uses: {workflow: lib, template: notify}, with: {text: "${{ run.phase }}-${{ stages.deploy.phase }}"}}`))
		Eventually(Getter[api.Workflow](ns, "release")).Should(
			HaveField("Status.Conditions", ConsistOf(HaveField("Status", metav1.ConditionTrue))))
	})

	It("gets a warning that names the callers", func() {
		var warnings warningLog
		config := rest.CopyConfig(cluster.Config)
		config.WarningHandlerWithContext = &warnings
		author := ns.As(config)

		author.Apply(api.KindWorkflow, "lib", librarySpec("{name: target, default: staging}"))
		Expect(warnings).To(BeEmpty())
		author.Apply(api.KindWorkflow, "lib", librarySpec("{name: target}"))
		Expect(warnings).To(HaveEach(HavePrefix("this breaks Workflow release: spec.stages[1].with.target: Required")))
		author.MustDelete(&api.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "lib"}})
		Expect(warnings).To(ContainElement("deleting Workflow lib breaks the Workflows that use it (1): release"))
	})

	It("does not keep finally from running, and a rerun reads the fixed library", func() {
		ns.Apply(api.KindWorkflow, "lib", librarySpec("{name: target}"))
		run := ns.StartRun("r", `workflowRef: {name: release}`)
		Expect(run.WaitForEnd()).To(HaveState(api.PhaseError, api.ReasonInvalidSpec, "with.target"))
		Expect(steps.marks()).To(HaveExactElements("Error-Omitted"))

		ns.Apply(api.KindWorkflow, "lib", librarySpec(""))
		run.Patch(`{rerun: {count: 1}}`)
		Eventually(run.Status).Should(HaveSucceeded())
		Expect(steps.marks()).To(HaveExactElements("Error-Omitted", "build", "deploy", "Succeeded-Succeeded"))
	})
})
