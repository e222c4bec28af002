package compile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

var echo = regexp.MustCompile(`ECHO<(.*?)>`)

// decode reads YAML in which BOX stands for a plain container, and ECHO<x> for one with x in its script.
func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	var value T
	expanded := strings.ReplaceAll(text, "BOX", "container: {image: i, script: s}")
	expanded = echo.ReplaceAllString(expanded, `container: {image: i, script: "echo $${{ $1 }}"}`)
	data, err := yaml.YAMLToJSON([]byte(expanded))
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&value)
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return &value
}

// expect checks that there is one error for each line of want. A line has the form "END OF PATH: WORDS OF MESSAGE".
func expect(t *testing.T, input string, errs field.ErrorList, want string) {
	t.Helper()
	lines := strings.FieldsFunc(want, func(r rune) bool { return r == '\n' })
	matches := len(errs) == len(lines)
	for i := 0; matches && i < len(lines); i++ {
		path, words, _ := strings.Cut(lines[i], ": ")
		matches = strings.HasSuffix(errs[i].Field, path) && strings.Contains(errs[i].ErrorBody(), words)
	}
	if !matches {
		t.Errorf("%.300s\n got: %.900v\nwant: %s", input, errs, want)
	}
}

// errorCase is a piece of YAML and the errors that it must cause, in the form that expect takes.
// An empty want means that the YAML is valid.
type errorCase struct{ yaml, want string }

// expectOfStages checks each stage in a workflow that has params and other stages for it to read.
func expectOfStages(t *testing.T, cases []errorCase) {
	t.Helper()
	const workflow = `
params: [{name: text}, {name: count, type: integer}, {name: map, type: object}]
stages:
  - {name: it, %s}
  - {name: build, BOX, outputs: [{name: digest}]}
  - {name: flaky, BOX, allowFailure: true}
  - {name: maybe, BOX, when: params.count > 1}`
	for _, test := range cases {
		spec := decode[v1alpha1.WorkflowSpec](t, fmt.Sprintf(workflow, test.yaml))
		_, errs := Workflow(Definitions{Workflow: spec}, field.NewPath("spec"))
		expect(t, test.yaml, errs, test.want)
	}
}

func TestGraph(t *testing.T) {
	for _, test := range []struct{ spec, want string }{
		{`{}`, "spec.stages: at least one stage"},
		{`stages: [{name: a}]`, "spec.stages[0]: needs a workload"},
		{`stages: [{BOX}]`, "stages[0].name: give it a name"},
		{`stages: [{name: My_Job, BOX}]`, "stages[0].name: not a DNS label"},

		{`stages: [{name: a, BOX, http: {url: "http://h"}}]`, "spec.stages[0]: this has container and http"},
		{`stages: [{name: a, BOX}, {name: a, BOX}]`, "stages[1].name: spec.stages[0].name has that name"},
		{`stages: [{name: build, BOX}, {name: b, BOX, needs: [biuld]}]`, `stages[1].needs[0]: did you mean "build"?`},
		{`stages: [{name: a, BOX, needs: [a]}]`, "stages[0].needs: cycle: a -> a;"},
		{
			`stages: [{name: z, BOX, needs: [a]}, {name: a, BOX, needs: [b]}, ` +
				`{name: b, BOX, when: "stages.a.message == ''"}]`,
			"stages[1].needs: cycle: a -> b -> a (by reading it);",
		},
		{
			`stages: [{name: a, BOX, outputs: [{name: x, value: "${{ stages.a.outputs.x }}"}]}]`,
			"stages[0].needs: cycle",
		},

		{
			`{stages: [{name: a, BOX}], ` +
				`outputs: [{name: x}, {name: x, value: ["${{ stages.a.outputs.z }}"], default: "${{ last }}"}]}`,
			"spec.outputs[0].value: give a value\n" +
				"outputs[1].name: Duplicate\noutputs[1].value[0]: unknown output \"z\"\n" +
				"outputs[1].default: unknown name \"last\"",
		},
	} {
		workflow := decode[v1alpha1.WorkflowSpec](t, test.spec)
		plan, errs := Workflow(Definitions{Workflow: workflow}, field.NewPath("spec"))
		expect(t, test.spec, errs, test.want)
		if plan != nil {
			t.Errorf("%s has a plan", test.spec)
		}
	}
}

func TestParams(t *testing.T) {
	for _, test := range []struct{ params, want string }{
		{
			`{name: a, type: integer, default: "4", enum: [4, "5"]}, ` +
				`{name: b, default: "${{ run.name }}-${{ params.a }}"}`,
			"",
		},

		{`{name: a-b}, {name: "in"}`, "params[0].name: not an identifier\nparams[1].name: keyword"},
		{`{name: a}, {name: a}`, "params[1].name: Duplicate"},
		{`{name: a, type: interger, default: 1}`, `params[0].type: did you mean "integer"?`},
		{`{name: a, valueFrom: {configMapKeyRef: {name: c, key: k}}}, {name: b, default: "${{ 1 }}"}`, ""},
		{
			`{name: a, default: x, valueFrom: {configMapKeyRef: {key: a b}}}`,
			"configMapKeyRef.name: name a ConfigMap\nconfigMapKeyRef.key: name a key\nparams[0]: keep only one",
		},

		{`{name: a, default: 1.10}`, "params[0].default: quote it"},
		{`{name: a, enum: [x, 2]}`, "params[0].enum[1]: quote it"},
		{`{name: a, enum: [p, q], default: r}`, `params[0].default: use one of "p", "q"`},
		{
			`{name: a, type: boolean, default: "${{ 1 }}"}`,
			"params[0].default: it is an integer, but the declared type is boolean",
		},
		{`{name: a, default: "${{ params.b }}"}, {name: b}`, `params[0].default: unknown param "b"`},
		{`{name: a, default: "${{ stages.s.phase }}"}`, `params[0].default: unknown stage "s"`},
	} {
		spec := decode[v1alpha1.WorkflowSpec](t, "{stages: [{name: s, BOX}], params: ["+test.params+"]}")
		_, errs := Workflow(Definitions{Workflow: spec}, field.NewPath("spec"))
		expect(t, test.params, errs, test.want)
	}
}

func TestPolicy(t *testing.T) {
	expectOfStages(t, []errorCase{
		{`BOX, when: false, timeout: "${{ attempt * 10 }}s"`, ""},
		{`BOX, retry: {limit: "${{ params.count }}", when: "last.exitCode in [1, 2]"}`, ""},
		{`BOX, retry: {maxDuration: 1h}`, ""},
		{`BOX, when: stages.build.phase == 'Succeeded' && stages.build.exitCode == 0`, ""},
		{`BOX, when: stages.flaky.phase == 'Failed' || stages.maybe.phase != 'Succeeded'`, ""},
		{`BOX, when: stages.build.phase == 'Failed', always: true`, ""},
		{`BOX, when: "!(stages.build.phase in ['Failed', 'Error'])"`, ""},

		{`BOX, when: stages.build.phase == 'Failed'`, "when: add `always: true`"},
		{`BOX, when: stages.build.phase != 'Succeeded'`, "when: add `always: true`"},
		{`BOX, when: 0 != stages.build.exitCode`, "when: add `always: true`"},
		{`BOX, when: stages.build.reason == 'TimedOut'`, "when: add `always: true`"},
		{`BOX, when: stages.flaky.phase == 'Omitted'`, "when: add `always: true`"},
		{`BOX, when: ""`, "when: is empty"},
		{`BOX, when: params.text`, "when: is a string, not true or false"},
		{`BOX, when: params.count == '1'`, "when: type error"},
		{`BOX, when: attempt > 1`, `when: unknown name "attempt"`},
		{`BOX, timeout: soon`, "timeout: such as 500ms"},
		{`BOX, timeout: 0s`, "timeout: longer than zero"},
		{`BOX, timeout: "${{ params.count }}"`, "timeout: add a unit"},
		{`BOX, retry: {}`, "retry.limit: or -1 for no limit"},
		{`BOX, retry: {limit: "${{ true }}"}`, "retry.limit: not an integer"},
		{
			`BOX, retry: {limit: -2, backoff: {max: x, factor: 0.5}}`,
			"retry.limit: use 0 or more\nbackoff.max: with a unit\nbackoff.factor: use 1 or more",
		},
	})
}

func TestOutputs(t *testing.T) {
	const call = `http: {url: "http://h"}, `
	expectOfStages(t, []errorCase{
		{call + `outputs: [{name: body, type: object}, {name: id, value: "${{ response.json.id }}", default: 0}]`, ""},

		{`BOX, outputs: [{name: a, path: /a, stdout: true}]`, "outputs[0]: keep only one"},
		{`BOX, outputs: [{name: a}, {name: a, type: list}]`, "outputs[1].name: Duplicate\noutputs[1].type: use one of"},
		{`BOX, outputs: [{name: a, type: integer, default: x}]`, "outputs[0].default: must be an integer"},
		{`BOX, outputs: [{name: a, value: "${{ response.body }}"}]`, `outputs[0].value: unknown name "response"`},
		{
			`container: {image: i, imagePullPolicy: Never}, outputs: [{name: a}]`,
			"container.command: give a command or a script",
		},
		{
			call + `outputs: [{name: a, stdout: true}, {name: b}]`,
			"outputs[0]: a call has no files\noutputs[1].value: say what to take",
		},
		{call + `outputs: [{name: a, value: {k: ["${{ nope }}"]}}]`, "stages[0].outputs[0].value.k[0]: unknown name"},
	})
}

func TestHTTP(t *testing.T) {
	expectOfStages(t, []errorCase{
		{`http: {url: "${{ params.text }}/x", body: "${{ params.map }}", successCondition: response.json.ok}`, ""},

		{`http: {}`, "http.url: give the address"},
		{`http: {url: example.com}`, "http.url: starts with http://"},
		{`http: {url: "ftp://${{ params.text }}"}`, "http.url: starts with http://"},
		{`http: {url: "http://h", method: "GE T"}`, "http.method: not an HTTP method"},
		{`http: {url: "http://h", body: "${{ response.body }}"}`, "http.body: unknown name"},
		{`http: {url: "http://h", successCondition: response.status == 1}`, "http.successCondition: statusCode"},
		{
			`http: {url: "http://h", headers: [{name: "a:", value: "\n"}]}`,
			"headers[0].name: use letters\nheaders[0].value: line break",
		},
	})
}

func TestContainer(t *testing.T) {
	const env = `env: [{name: A, value: "${{ params.text }}"}, {name: B, value: $(A)}, ` +
		`{name: C, value: "${{ params.count }}"}], `
	var cases []errorCase
	for _, test := range []struct{ fields, want string }{
		{`script: "echo ${{ params.count }} ${{ quote(params.text) }} ${{ raw(params.text) }} '$${{ x }}'"`, ""},
		{`command: [sh, -c, 'echo "$1"', sh, "${{ params.text }}"]`, ""},
		{`args: [-config, "${{ params.text }}"], resources: {limits: {cpu: "${{ params.count }}"}}`, ""},
		{env + `command: [sh, -c, "echo $(C) $$(A) $A", $(A)]`, ""},
		{env + `script: "echo $(A)"`, ""},

		{`script: "echo ${{ params.text }}"`, "container.script: pass it through env"},
		{`script: "echo ${{ params.map.count }}"`, "container.script: may be text"},
		{`script: "echo \"${{ quote(params.text) }}\""`, "container.script: inside shell quotes"},
		{`script: "if ${{ quote(params.text) }}"`, "container.script: cannot be parsed"},
		{`script: "#!/bin/python\nprint(${{ quote(params.text) }})"`, "container.script: not a shell's script"},
		{`script: "print(${{ params.text }})", command: [python]`, "container.script: pass it through env"},
		{`command: [bash, -ec], args: ["echo ${{ params.text }}"]`, "container.args[0]: pass it through env"},
		{env + `command: [sh, -c, "echo $(B)"]`, "container.command[2]: the kubelet would paste the value of $(B)"},
		{
			env + `command: [sh, -c, "x=$(seq ${{ 1 }} $(A))"]`,
			"container.command[2]: the kubelet would paste the value of $(A)",
		},
		{
			`workingDir: "${{ params.txet }}/${{ params.cuont }}"`,
			"workingDir: mean \"text\"\nworkingDir: mean \"count\"",
		},
		{
			`name: other, imagePullPolicy: always`,
			"container.name: leave the name out\nimagePullPolicy: did you mean \"Always\"?",
		},
		{`env: [{name: a=b, value: x, valueFrom: {}}]`, "env[0].name: other than =\nenv[0]: keep only one"},
		{
			`resources: {limits: {memroy: 1Gi, cpu: lots}}`,
			"limits.cpu: not a quantity\nlimits.memroy: did you mean \"memory\"?",
		},
		{`resources: {limits: {cpu: 1}, requests: {cpu: 1500m}}`, "requests.cpu: above the limit of 1"},
	} {
		cases = append(cases, errorCase{"container: {image: i, " + test.fields + "}", test.want})
	}
	longScript := strings.Repeat("x", 128<<10)
	cases = append(cases,
		errorCase{"container: {image: i, script: " + longScript + "}", "container.script: limit of 128 KiB"},
		errorCase{"container: {script: s}", "container.image: name the image"},
	)
	expectOfStages(t, cases)
}

func TestRun(t *testing.T) {
	referenced := decode[v1alpha1.WorkflowSpec](t, `params:
  - {name: version, description: what to ship}
  - {name: shards, type: integer, default: 1, enum: [1, 2]}`)
	const ref = "workflowRef: {name: w}\n"
	for _, test := range []struct{ spec, want string }{
		{ref + `params: {version: "${{", shards: "2"}`, ""},

		{ref, "spec.params.version: give a string (what to ship)"},
		{ref + `params: {version: 1.10, shards: two}`, "params.version: quote it\nparams.shards: must be an integer"},
		{ref + `params: {version: v, shards: 3}`, "params.shards: use one of 1, 2"},
		{ref + `params: {version: v, shard: 1}`, `params.shard: did you mean "shards"?`},
		{ref + `workflow: {stages: [{name: a, BOX}]}`, "spec: exactly one of"},
		{`{workflow: {templates: [{name: t, BOX}]}}`, "spec: nothing to run"},
		{
			`{workflow: {stages: [{name: build, BOX}], finally: [{name: z, BOX}]}, ` +
				`targets: [build, biuld, z], rerun: {count: 1, stages: [z, q]}}`,
			"targets[1]: did you mean\ntargets[2]: is in finally\nrerun.stages[1]: unknown stage",
		},
		{`params: {version: v}`, "spec.workflowRef: or give one inline"},
		{`workflow: {params: [{name: p}]}`, "spec.workflow.stages: at least one\nspec.params.p: give a string"},
		{
			`{workflowRef: {name: W}, serviceAccountName: a_b, params: {version: v}}`,
			"serviceAccountName: cannot name\nworkflowRef.name: cannot name",
		},
	} {
		run := decode[v1alpha1.WorkflowRunSpec](t, test.spec)
		definitions := Definitions{Workflow: cmp.Or(run.Workflow, referenced)}
		expect(t, test.spec, NewCache().CheckRun(run, definitions, field.NewPath("spec")), test.want)
	}
}

func TestStageAlone(t *testing.T) {
	for _, test := range []struct{ spec, want string }{
		{
			`{BOX, when: params.a > stages.s.outputs.b, ` +
				`scope: {params: {a: {value: 1}}, stages: {s: {outputs: {b: {type: number}}}}}}`,
			"",
		},

		{`{uses: {workflow: w}, parallelism: 2, failFast: true}`, ""},
		{
			`{BOX, when: "stages.s.outputs.b[0] > 1.0", ` +
				`scope: {stages: {s: {outputs: {b: {type: number, value: [1]}}}}}}`,
			"",
		},

		{`{uses: {template: t}}`, "spec.uses.workflow: name the Workflow"},
		{`{BOX, cancel: stop}`, `spec.cancel: did you mean "Stop"?`},
		{`{BOX, when: run.name == ''}`, `spec.when: unknown name "run"`},
		{`{BOX, scope: {params: {a: {type: integer, value: x}}}}`, "spec.scope: params.a: must be an integer"},
	} {
		spec := decode[v1alpha1.StageSpec](t, test.spec)
		expect(t, test.spec, CheckStage(spec, nil, field.NewPath("spec")), test.want)
	}
}

func TestTaskSet(t *testing.T) {
	const task = `{name: a, http: {url: "http://h", body: "${{ means nothing", successCondition: response.body != ''}},`
	for tasks, want := range map[string]string{
		task:                             "",
		"":                               "spec.tasks: at least one",
		task + "{name: a}":               "tasks[1].name: Duplicate\ntasks[1].http: give the call",
		`{name: a, http: {url: h}}`:      "tasks[0].http.url: starts with http://",
		strings.Repeat(task, MaxTasks+1): "spec.tasks: at most 100",
	} {
		spec := decode[v1alpha1.TaskSetSpec](t, "tasks: ["+tasks+"]")
		expect(t, tasks, CheckTaskSet(spec, field.NewPath("spec")), want)
	}
}
