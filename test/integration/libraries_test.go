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
		space.ApplyManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {team: platform}}`)
		space.Apply(api.KindWorkflow, "lib", disk.script(`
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

	It("lie between a template's own settings and the caller's defaults", func() {
		run := start(`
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
		run.End()
		Expect(disk.trace()).To(ConsistOf("library", "library", "template", "stage", "nested", "nested"))
		Expect(space.Pods()).To(HaveEach(HaveField("Labels", And(
			HaveKeyWithValue("team", "platform"), HaveKeyWithValue("app", "shop")))))
	})

	It("apply when a Stage alone uses a template", func() {
		space.Apply(api.KindStage, "alone", `{uses: {workflow: lib, template: plain}, with: {word: alone}}`)
		Eventually(Getter[api.Stage](space, "alone")).Should(HaveField("Status.Phase", api.PhaseFailed))
		Expect(disk.trace()).To(ConsistOf("alone", "alone"))
	})
})

var _ = Describe("A change that breaks a library's callers", func() {
	library := func(deployParams string) string {
		return disk.script(`
			templates:
			  - {name: deploy, params: [` + deployParams + `], container: {image: x, script: "mark deploy"}}
			  - {name: notify, params: [{name: text}], container: {image: x, script: "mark ${{ quote(params.text) }}"}}`)
	}
	BeforeEach(func() {
		space.Apply(api.KindWorkflow, "lib", library(""))
		space.Apply(api.KindWorkflow, "release", disk.script(`
			stages:
			  - {name: build, container: {image: x, script: "mark build"}}
			  - {name: deploy, needs: [build], uses: {workflow: lib, template: deploy}}
			finally:
			  - {name: tell, uses: {workflow: lib, template: notify}, with: {text: "${{ run.phase }}-${{ stages.deploy.phase }}"}}`))
		Eventually(Getter[api.Workflow](space, "release")).Should(
			HaveField("Status.Conditions", ConsistOf(HaveField("Status", metav1.ConditionTrue))))
	})

	It("gets a warning that names them", func() {
		var warnings warningLog
		config := rest.CopyConfig(cluster.Config)
		config.WarningHandlerWithContext = &warnings
		author := space.As(config)

		author.Apply(api.KindWorkflow, "lib", library("{name: target, default: staging}"))
		Expect(warnings).To(BeEmpty())
		author.Apply(api.KindWorkflow, "lib", library("{name: target}"))
		Expect(warnings).To(HaveEach(HavePrefix("this breaks Workflow release: spec.stages[1].with.target: Required")))
		author.Remove(&api.Workflow{ObjectMeta: metav1.ObjectMeta{Namespace: space.Name, Name: "lib"}})
		Expect(warnings).To(ContainElement("deleting Workflow lib breaks the Workflows that use it (1): release"))
	})

	It("does not keep finally from running, and a rerun reads the mended library", func() {
		space.Apply(api.KindWorkflow, "lib", library("{name: target}"))
		run := space.StartRun("r", `workflowRef: {name: release}`)
		Expect(run.End()).To(BeIn(api.PhaseError, api.ReasonInvalidSpec, "with.target"))
		Expect(disk.trace()).To(HaveExactElements("Error-Omitted"))

		space.Apply(api.KindWorkflow, "lib", library(""))
		run.Patch(`{rerun: {count: 1}}`)
		Eventually(run.Status).Should(HaveSucceeded())
		Expect(disk.trace()).To(HaveExactElements("Error-Omitted", "build", "deploy", "Succeeded-Succeeded"))
	})
})
