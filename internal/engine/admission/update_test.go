package admission

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
)

var samples = map[string]string{
	"Workflow": `spec: {params: [{name: p}], ` +
		`stages: [{name: a, http: {url: "http://h"}, retry: {limit: 1, backoff: {max: 1m}}}]}`,
	"WorkflowRun": `
spec:
  params: {ratio: 1, tags: {b: 1, a: "<&>"}}
  workflow:
    params: [{name: ratio, type: number}, {name: tags, type: object}, {name: p, default: x}]
    stages: [{name: a, when: true, retry: {limit: 1}, container: {image: i, script: s}, outputs: [{name: o}]}]`,
	"Stage": `spec: {http: {url: "http://h"}, timeout: 1m}`,
	"TaskSet": `spec: {tasks: [{name: a, http: {url: "http://h"}}, ` +
		`{name: b, cancel: true, http: {url: "http://b", method: PUT}, timeout: 1s}]}`,
}

// store returns what the API server keeps of an object that is accepted.
func store(t *testing.T, kind, text string) []byte {
	t.Helper()
	object := toJSON(t, text)
	result := mustReview(t, Request{Kind: kind, Object: object})
	expect(t, text, result.Errors, "")
	operations, _ := json.Marshal(result.Defaults)
	patch, err := jsonpatch.DecodePatch(operations)
	if err == nil {
		object, err = patch.Apply(object)
	}
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestDefaultsOnlyAddFields(t *testing.T) {
	for kind, want := range map[string][]string{
		"Workflow": {
			`add params/0/type "string"`, `add stages/0/http/method "GET"`,
			`add stages/0/retry/backoff/factor 2`, `add stages/0/retry/backoff/initial "1s"`,
		},
		"WorkflowRun": {
			`add workflow/params/2/type "string"`, `add workflow/stages/0/outputs/0/type "string"`,
			`add workflow/stages/0/retry/backoff {"factor":2,"initial":"1s","max":"5m0s"}`,
		},
		"Stage":   {`add http/method "GET"`},
		"TaskSet": {`add tasks/0/http/method "GET"`, `add tasks/0/timeout "30s"`},
	} {
		var got []string
		for _, op := range mustReview(t, Request{Kind: kind, Object: toJSON(t, samples[kind])}).Defaults {
			value, _ := json.Marshal(op.Value)
			got = append(got, op.Operation+" "+strings.TrimPrefix(op.Path, "/spec/")+" "+string(value))
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", kind, got, want)
		}
	}
}

func TestASpecThatAMergePatchWouldDamageGetsNoDefaults(t *testing.T) {
	for _, value := range []string{"9007199254740993", "{a: null}"} {
		object := toJSON(t, `spec: {http: {url: "http://h"}, outputs: [{name: o, value: `+value+`}]}`)
		result := mustReview(t, Request{Kind: "Stage", Object: object})
		if len(result.Errors) > 0 || result.Defaults != nil {
			t.Errorf("%s: %+v", value, result)
		}
	}
}

func TestTheSameFileTwiceIsAccepted(t *testing.T) {
	for kind, text := range samples {
		file, stored := toJSON(t, text), store(t, kind, text)
		for _, pair := range [][2][]byte{{file, file}, {stored, file}, {file, stored}} {
			expect(t, kind, mustReview(t, Request{Kind: kind, Old: pair[0], Object: pair[1]}).Errors, "")
		}
		result := mustReview(t, Request{Kind: kind, Old: stored, Object: stored})
		if len(result.Errors)+len(result.Defaults) > 0 {
			t.Errorf("%s, once defaulted: %+v", kind, result)
		}
	}
}

func TestEdits(t *testing.T) {
	for _, c := range []struct{ kind, from, to, want string }{
		{"WorkflowRun", `"ratio":1`, `"ratio":1.0`, ""},
		{"WorkflowRun", `"when":true`, `"when":"true","needs":[],"always":false`, ""},
		{"WorkflowRun", `"ratio":1`, `"ratio":2`, "spec.params.ratio: give the new one another name"},
		{
			"WorkflowRun",
			`"image":"i"`,
			`"image":"j","args":["x"]`,
			"spec.workflow.stages[0].container.args: immutable\n" +
				"spec.workflow.stages[0].container.image: immutable",
		},
		{"Stage", `,"timeout":"1m"`, ``, "spec.timeout: immutable"},
		{"Stage", `"timeout"`, `"timeuot"`, `spec.timeuot: did you mean "timeout"?`},
		{"TaskSet", `"name":"a"`, `"name":"a","cancel":true`, ""},
		{"TaskSet", `"cancel":true,`, ``, "spec.tasks[1].cancel: can only be cancelled"},
		{"TaskSet", `http://b`, `http://c`, "spec.tasks[1].http.url: immutable"},
		{"Workflow", `http://h`, `http://other`, ""},
		{"Workflow", `http://h`, `other`, "spec.stages[0].http.url: starts with http://"},
	} {
		before, after, found := strings.Cut(string(toJSON(t, samples[c.kind])), c.from)
		if !found {
			t.Fatalf("the %s has no %s", c.kind, c.from)
		}
		result := mustReview(t, Request{
			Kind:   c.kind,
			Old:    store(t, c.kind, samples[c.kind]),
			Object: []byte(before + c.to + after),
		})
		expect(t, c.kind+": "+c.to, result.Errors, c.want)
	}
}
