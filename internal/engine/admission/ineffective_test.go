package admission

import (
	"context"
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

func TestAFieldThatCanHaveNoEffectIsRefused(t *testing.T) {
	const (
		template = `templates: [{name: t, container: {image: i}}]`
		uses     = `uses: {workflow: full, template: t}`
		full     = `{params: [{name: limit}], defaults: {timeout: "${{ params.limit }}"}, ` +
			`stages: [{name: s, sleep: 1s}], ` + template + `}`
	)
	find := func(context.Context, string) (*v1alpha1.WorkflowSpec, error) {
		var spec v1alpha1.WorkflowSpec
		return &spec, json.Unmarshal(toJSON(t, full), &spec)
	}
	for _, test := range []struct{ kind, spec, want string }{
		{
			"Workflow",
			template + `, params: [{name: a, default: 1s}, {name: b, default: "${{ params.a }}"}], ` +
				`defaults: {timeout: "${{ params.b }}"}`,
			"",
		},
		{
			"Workflow",
			template + `, params: [{name: a}], defaults: {timeout: "${{ params.a }}"}`,
			"spec.params[0].default: nothing gives",
		},
		{"Workflow", template + `, params: [{name: a}]`, "spec.params[0]: declare it in a template"},
		{"Workflow", template + `, timeout: 1m, parallelism: 1, failFast: true, ` +
			`locks: [{name: l}], outputs: [{name: o, value: 1}]`, `
spec.outputs: no effect
spec.parallelism: no effect
spec.failFast: no effect
spec.timeout: set defaults.timeout
spec.locks: no effect`},
		{"Workflow", template + `, volumes: [{name: v, emptyDir: {}}], podGC: Never, ttl: {failed: 1h}, ` +
			`repository: r, archiveLogs: false`, `
spec.volumes: no effect
spec.podGC: no effect
spec.ttl: no effect
spec.repository: no effect
spec.archiveLogs: no effect`},
		{
			"Workflow",
			`stages: [{name: s, ` + uses + `}]`,
			"spec.stages[0].uses: they read its param limit, which has no default",
		},
		{"Workflow", `stages: [{name: s, uses: {workflow: full}, with: {limit: 1s}}]`, ""},
		{
			"WorkflowRun",
			`workflow: {stages: [{name: s, fail: stop, cache: {}}]}`,
			"spec.workflow.stages[0].cache: no effect",
		},
		{
			"Workflow",
			`templates: [{name: g, stages: [{name: s, container: {image: i}}]}], ` +
				`stages: [{name: s, uses: {template: g}, retry: {disruptions: 1}}]`,
			"spec.stages[0].retry.disruptions: only a pod can be lost",
		},
		{
			"Workflow",
			`templates: [{name: t, container: {image: i}}], ` +
				`stages: [{name: s, uses: {template: t}, retry: {disruptions: 1}}]`,
			"",
		},
		{"Stage", uses, "spec.uses: they read its param limit"},
		{"Stage", `sleep: 1s, serviceAccountName: a`, "spec.serviceAccountName: this Stage has none"},
		{"Stage", `sleep: 1s, scope: {item: 1}`, "spec.scope.index: give one"},
		{
			"TaskSet",
			`tasks: [{name: t, http: {url: "http://h", body: b}, bodyRef: {key: k}}]`,
			"spec.tasks[0].bodyRef: one body",
		},
	} {
		object := toJSON(t, "spec: {"+test.spec+"}")
		result := mustReview(t, Request{Kind: test.kind, Name: "w", Object: object, FindWorkflow: find})
		expect(t, test.spec, result.Errors, test.want)

		var stored v1alpha1.Workflow
		if test.kind != "Workflow" || json.Unmarshal(object, &stored) != nil {
			continue
		}
		definitions, _, _ := compile.GatherDefinitions(t.Context(), &stored.Spec, nil, find)
		_, errs := compile.Workflow(definitions, field.NewPath("spec"))
		expect(t, "as stored: "+test.spec, errs, "")
	}
}
