package compile

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// adviceWorkflow has a stage that makes an artifact, and a template. A test case replaces STAGE or TEMPLATE.
const adviceWorkflow = `
params: [{name: flag, type: boolean}, {name: list, type: array}]
templates: [{name: graph, stages: [{name: a, BOX}] TEMPLATE}]
stages:
  - {name: make, BOX, outputs: [{name: file, type: artifact}, {name: text}]}
  - {name: it, STAGE}`

const (
	artifactExpr = `"${{ stages.make.outputs.file }}"`
	textExpr     = `"${{ stages.make.outputs.text }}"`
	stringOutput = "pass what you need from there as a string output"
)

// adviceCase is a mistake, the words that its error must end with, and the result of doing what those say.
type adviceCase struct{ mistake, advice, fixed string }

func compileAdviceWorkflow(t *testing.T, stage, templateFields string) field.ErrorList {
	t.Helper()
	text := strings.NewReplacer("STAGE", stage, "TEMPLATE", templateFields).Replace(adviceWorkflow)
	_, errs := Workflow(Definitions{Workflow: decode[v1alpha1.WorkflowSpec](t, text)}, field.NewPath("spec"))
	return errs
}

// artifactAsText returns the case of an artifact in a string field, which is marked with VALUE.
func artifactAsText(stage string) adviceCase {
	return adviceCase{
		mistake: strings.ReplaceAll(stage, "VALUE", artifactExpr),
		advice:  stringOutput,
		fixed:   strings.ReplaceAll(stage, "VALUE", textExpr),
	}
}

func TestFollowingTheAdviceGivesAValidStage(t *testing.T) {
	const call = `http: {url: "http://h"}`
	for _, test := range []adviceCase{
		{
			`container: {image: i, args: [` + artifactExpr + `]}`,
			"list it under inputs, and read it from $INPUTS",
			`BOX, inputs: [{name: file, value: ` + artifactExpr + `}]`,
		},
		artifactAsText(`http: {url: "http://h", headers: [{name: X, value: VALUE}]}`),
		artifactAsText(`http: {url: "http://h", body: VALUE}`),
		artifactAsText(`delegate: {url: "http://h", config: VALUE}`),
		artifactAsText(`approval: {prompt: VALUE}`),
		artifactAsText(`fail: VALUE`),
		artifactAsText(`resource: {action: get, target: {apiVersion: v1, kind: Pod, name: VALUE}}`),
		artifactAsText(`uses: {template: graph}, locks: [{name: VALUE}]`),
		artifactAsText(`BOX, pod: {sidecars: [{name: s, image: i, env: [{name: A, value: VALUE}]}]}`),

		{`BOX, timeout: "${{ params.flag }}"`, "give a string such as 90s or 1h30m", `BOX, timeout: 90s`},
		{`BOX, timeout: "${{ 5 }}"`, "add a unit, as in ${{ 5 }}s", `BOX, timeout: "${{ 5 }}s"`},
		{
			`BOX, retry: {limit: "${{ params.flag }}"}`, "CONDITION ? 2 : 1",
			`BOX, retry: {limit: "${{ params.flag ? 2 : 1 }}"}`,
		},
		{
			`BOX, retry: {limit: "${{ params.list }}"}`, "with size(), or select one",
			`BOX, retry: {limit: "${{ size(params.list) }}"}`,
		},

		{`BOX, parallelism: 2`, "add forEach or matrix, or remove it", `BOX, parallelism: 2, forEach: [1]`},
		{`approval: {}, parallelism: 2`, "for a loop: remove it", `approval: {}`},
		{`BOX, daemon: true, parallelism: 2`, "for a loop: remove it", `BOX, daemon: true`},

		{
			`BOX, outputs: [{name: o, retain: true}]`, "set the type, or remove this",
			`BOX, outputs: [{name: o, retain: true, type: artifact}]`,
		},
		{
			call + `, outputs: [{name: body, to: {s3: {bucket: b, key: k}}}]`, "writes: remove this",
			call + `, outputs: [{name: body}]`,
		},
	} {
		errs := compileAdviceWorkflow(t, test.mistake, "")
		if len(errs) != 1 || !strings.HasSuffix(errs[0].Detail, test.advice) {
			t.Errorf("%s: got %v, want one error that ends with %q", test.mistake, errs, test.advice)
		}
		if errs := compileAdviceWorkflow(t, test.fixed, ""); errs != nil {
			t.Errorf("%s: following the advice gives %v", test.mistake, errs)
		}
	}
}

func TestOutputsAreAdvisedOnlyWhereTheyWouldHelp(t *testing.T) {
	const container = `image: i, script: 'ls $OUTPUTS'`
	expectOfStages(t, []errorCase{
		{`container: {` + container + `}, daemon: true`, "script: not set for a daemon"},
		{`BOX, pod: {sidecars: [{name: s, ` + container + `}]}`, "script: share a volume"},
		{`BOX, pod: {initContainers: [{name: s, ` + container + `}]}`, "script: share a volume"},
	})
}

func TestAFieldIsSentToTheCallerOnlyIfTheCallerCanHaveIt(t *testing.T) {
	for _, setting := range []string{
		"when: 'true'", "forEach: [1]", "retry: {limit: 1}", "cache: {}",
		"pod: {labels: {a: b}}", "daemon: true", "inputs: [{name: a, value: 1}]",
	} {
		errs := compileAdviceWorkflow(t, "uses: {template: graph}", ", "+setting)
		if len(errs) != 1 {
			t.Fatalf("%s: got %v, want one error", setting, errs)
		}
		isAdvised := strings.Contains(errs[0].Detail, "on the stage that uses the template")
		isAllowed := compileAdviceWorkflow(t, "uses: {template: graph}, "+setting, "") == nil
		if isAdvised != isAllowed {
			t.Errorf("%s: the caller may have it: %t, but the advice is %q", setting, isAllowed, errs[0].Detail)
		}
	}
}
