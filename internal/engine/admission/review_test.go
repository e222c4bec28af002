package admission

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

func toJSON(t testing.TB, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func mustReview(t testing.TB, request Request) Result {
	t.Helper()
	result, err := Reviewer{Programs: compile.NewCache()}.Review(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// expect checks that there is one error for each line of want. A line has the form "PATH: WORDS OF THE MESSAGE".
func expect(t *testing.T, input string, errs field.ErrorList, want string) {
	t.Helper()
	lines := strings.FieldsFunc(want, func(r rune) bool { return r == '\n' })
	matches := len(errs) == len(lines)
	for i := 0; matches && i < len(lines); i++ {
		path, words, _ := strings.Cut(lines[i], ": ")
		matches = errs[i].Field == path && strings.Contains(errs[i].ErrorBody(), words)
	}
	if !matches {
		t.Errorf("%s\n got: %v\nwant: %s", input, errs, want)
	}
}

func TestEveryMistakeIsReportedAtOnce(t *testing.T) {
	result := mustReview(t, Request{Kind: "WorkflowRun", Object: toJSON(t, `
spec:
  params: {shards: many, regoin: eu}
  workflow:
    params: [{name: region}, {name: shards, type: integer}]
    stages:
      - {name: idle}
      - {name: idle, container: {image: i}, http: {url: "http://h"}}
      - {name: ping, needs: [pong, idel], container: {image: i, arg: [x]}}
      - {name: pong, needs: [ping], timeout: 30, container: {image: i, script: "echo ${{ params.region }}"}}
      - {name: call, http: {url: "http://h/${{ params.shard }}", body: "${{ params.shards + 'x' }}"}}
    outputs: [{name: code, value: "${{ stages.call.outputs.statuscode }}"}]`)})
	expect(t, "", result.Errors, `
spec.workflow.stages[2].container.arg: unknown field: did you mean "args"?
spec.workflow.stages[3].timeout: write a number with a unit
spec.workflow.stages[1].name: rename one of them
spec.workflow.stages[0]: set container, steps, http
spec.workflow.stages[1]: split it into stages
spec.workflow.stages[2].needs[1]: did you mean "idle"?
spec.workflow.stages[3].container.script: pass it through env
spec.workflow.stages[4].http.url: did you mean "shards"?
spec.workflow.stages[4].http.body: convert a value with string()
spec.workflow.stages[2].needs: cycle: ping -> pong -> ping
spec.workflow.outputs[0].value: did you mean "statusCode"?
spec.params.region: give a string
spec.params.shards: must be an integer
spec.params.regoin: did you mean "region"?`)
}

func TestAnUnreadableFieldIsReportedOnce(t *testing.T) {
	for _, test := range []struct{ spec, want string }{
		{`{contianer: {image: i}}`, `spec.contianer: did you mean "container"?`},
		{`{container: {Image: i}}`, `spec.container.Image: did you mean "image"?`},
		{`{container: {image: 7}}`, "spec.container.image: must be a string, not 7: quote it"},
		{`{container: busybox}`, "spec.container: write it as {field: value}"},
		{`{container: {image: i, command: ls}}`, "spec.container.command: must be a list"},
		{
			`{container: {image: i, args: [~, true]}}`,
			"spec.container.args[0]: the entry is empty\nspec.container.args[1]: quote it",
		},
		{`{container: {image: i, env: [A=b]}}`, "spec.container.env[0]: must be a map"},
		{`{container: {image: i, tty: "true"}}`, "spec.container.tty: write it without quotes"},
		{
			`{container: {image: i, resources: {limits: {cpu: []}}}}`,
			"spec.container.resources.limits.cpu: must be a quantity",
		},
		{
			`{container: {image: i, livenessProbe: {exce: {}}}}`,
			`spec.container.livenessProbe.exce: did you mean "exec"?`,
		},
		{`{container: {image: i}, when: 1}`, "spec.when: must be an expression"},
		{`{container: {image: i}, retry: {limit: 1.5}}`, "spec.retry.limit: must be a whole number"},
		{`{http: {url: "http://h", headers: {a: b}}}`, "spec.http.headers: must be a list"},
		{`[]`, "spec: must be a map"},
		{`null`, "spec: set container, steps, http"},
	} {
		result := mustReview(t, Request{Kind: "Stage", Object: toJSON(t, "spec: "+test.spec)})
		expect(t, test.spec, result.Errors, test.want)
	}
	expect(t, "", mustReview(t, Request{Kind: "Workflowrun"}).Errors, `kind: did you mean "WorkflowRun"?`)
}

func TestARunIsCheckedAgainstItsWorkflow(t *testing.T) {
	unreachable := errors.New("unreachable")
	request := func(name string) Request {
		return Request{Kind: "WorkflowRun", Object: toJSON(t, "spec: {workflowRef: {name: "+name+"}}"),
			FindWorkflow: func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
				specs := map[string]*v1alpha1.WorkflowSpec{"known": {Params: []v1alpha1.Param{{Name: "p"}}}}
				return specs[name], map[string]error{"far": unreachable}[name]
			}}
	}
	expect(t, "known", mustReview(t, request("known")).Errors, "spec.params.p: Required")
	result := mustReview(t, request("later"))
	if len(result.Errors) > 0 || fmt.Sprint(result.Missing) != "[{later spec.workflowRef.name}]" {
		t.Errorf("a Workflow that does not exist yet: %+v", result)
	}
	reviewer := Reviewer{Programs: compile.NewCache()}
	if _, err := reviewer.Review(t.Context(), request("far")); !errors.Is(err, unreachable) {
		t.Errorf("a failed look-up gives %v", err)
	}
}

func TestEnvelope(t *testing.T) {
	const head = "apiVersion: windlass.dev/v1alpha1\nkind: Workflow\n"
	for object, want := range map[string]string{
		head + "metadata: {generateName: run-, namespace: ns, creationTimestamp: null}\nspec: {any: 1}": "",

		head + "metadata: {name: a}\nspce: {}":             `spce: did you mean "spec"?`,
		head + "metadata: {name: a, labels: {v: 1}}":       "metadata.labels.v: quote it",
		head + "metadata: {name: A}":                       "metadata.name: lowercase",
		head:                                               "metadata.name: Required",
		"apiVersion: windlass.dev/v1\nmetadata: {name: a}": "apiVersion: use windlass.dev/v1alpha1",
	} {
		errs, err := ValidateEnvelope(toJSON(t, object))
		if err != nil {
			t.Fatal(err)
		}
		expect(t, object, errs, want)
	}
}

// newChainRequest returns a request for a Workflow of the largest size.
// Each stage reads the next one, which it refers to as name-N.
func newChainRequest(t testing.TB, name string) Request {
	var text strings.Builder
	text.WriteString("spec:\n  params: [{name: text}]\n  stages:")
	for i := 1; i < compile.MaxStages; i++ {
		fmt.Fprintf(&text, `
    - name: stage-%d
      needs: [%[2]s-%[3]d]
      retry: {limit: 1}
      container: {image: i, script: "echo ${{ quote(params.text) }} ${{ stages.%[2]s-%[3]d.outputs.depth * 2 }}"}
      outputs: [{name: depth, value: "${{ stages.%[2]s-%[3]d.outputs.depth + 1 }}"}]`, i, name, i+1)
	}
	fmt.Fprintf(&text, "\n    - {name: stage-%d, container: {image: i}, outputs: [{name: depth, value: 0}]}",
		compile.MaxStages)
	return Request{Kind: "Workflow", Object: toJSON(t, text.String())}
}

func TestTheLargestWorkflow(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles 2,000 stages twice")
	}
	expect(t, "sound", mustReview(t, newChainRequest(t, "stage")).Errors, "")
	errs := mustReview(t, newChainRequest(t, "stgae")).Errors
	if len(errs) != maxErrors+1 || !strings.Contains(errs[maxErrors].Detail, "more mistakes") {
		t.Errorf("with a mistake in every stage, got %d errors", len(errs))
	}
}

func BenchmarkAdmit2000Stages(b *testing.B) {
	for name, read := range map[string]string{"sound": "stage", "misspelt": "stgae"} {
		request := newChainRequest(b, read)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				mustReview(b, request)
			}
		})
	}
}
