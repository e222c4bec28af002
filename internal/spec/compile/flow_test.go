package compile

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// pipeline is a workflow with placeholders for one more stage, one more finally stage and one more template.
const pipeline = `
params: [{name: text}, {name: count, type: integer}, {name: list, type: array}]
stages:
  - {name: it, %s}
  - {name: build, BOX, outputs: [{name: digest}, {name: config, value: {port: 80, tags: [a]}}]}
  - {name: each, forEach: [{id: 1}], BOX,
     outputs: [{name: size, type: integer}, {name: word}, {name: ok, type: boolean}]}
  - {name: inner-loop, uses: {template: fan}}
  - {name: graph, uses: {template: graph}}
  - {name: guarded, uses: {template: maybe}}
  - {name: later, uses: {workflow: not-applied-yet}}
  - {name: gate, approval: {}, outputs: [{name: replicas, type: integer}]}
finally:
  - {name: last, %s}
  - {name: tidy, BOX}
templates:
  - {name: own, %s}
  - {name: greet, params: [{name: who}, {name: times, type: integer, default: 1, enum: [1, 2]}],
     BOX, outputs: [{name: line}]}
  - {name: fan, forEach: "range(2)", BOX, outputs: [{name: size, type: integer}]}
  - {name: graph, stages: [{name: a, uses: {template: fan}}],
     outputs: [{name: sizes, value: "${{ stages.a.outputs.size }}"}]}
  - {name: maybe, when: false, BOX}
  - {name: ask, approval: {}}
  - {name: notify, http: {url: "http://h", body: "${{ run.phase }}"}}
  - {name: notify-all, forEach: [1], uses: {template: notify}}`

const (
	inStages = iota
	inFinally
	inTemplates
)

func expectAt(t *testing.T, place int, cases []errorCase) {
	t.Helper()
	for _, test := range cases {
		parts := []string{"BOX", "BOX", "BOX"}
		parts[place] = test.yaml
		spec := decode[v1alpha1.WorkflowSpec](t, fmt.Sprintf(pipeline, parts[0], parts[1], parts[2]))
		_, errs := Workflow(Definitions{Workflow: spec}, field.NewPath("spec"))
		expect(t, test.yaml, errs, test.want)
	}
}

func TestLoops(t *testing.T) {
	expectAt(t, inStages, []errorCase{
		{`forEach: "${{ range(params.count) }}", retry: {limit: 2}, ECHO<item + index>`, ""},
		{`forEach: [{size: 1}, {size: 2.5, extra: a}], when: has(item.other), ECHO<item.size>`, ""},
		{`forEach: [{size: 1}, {size: null}, null], when: item.size != null, ECHO<item.size>`, ""},
		{`forEach: [[1, 2], [3]], ECHO<item[0]>`, ""},
		{`forEach: ["${{ stages.build.outputs.?digest }}"], when: item == 'a', BOX`, ""},
		{`forEach: [], ECHO<item.anything>`, ""},
		{`matrix: {os: [a], size: "range(2)", go-version: [1]}, ECHO<item.size + item['go-version']>`, ""},
		{`matrix: "${{ {'a': params.list} }}", ECHO<quote(item.a)>`, ""},
		{
			`forEach: params.list, BOX, parallelism: "${{ params.count }}", failFast: true, maxFailures: 1, ` +
				`locks: [{name: "l-${{ item }}"}]`,
			"",
		},

		{`forEach: [1, a], ECHO<item>`, "script: may be text"},
		{`forEach: params.list, ECHO<item>`, "script: in int() if it is a number"},
		{`forEach: [], ECHO<params.text>`, "script: is a string"},
		{`forEach: [{size: 1}], ECHO<item.szie>`, `script: did you mean "size"?`},
		{`matrix: {os: [a]}, ECHO<item.os>`, "script: is a string"},
		{`ECHO<index>`, "script: a stage with forEach or matrix"},
		{`forEach: 3, BOX`, "forEach: use range()"},
		{`forEach: stages.build.outputs.digest, BOX`, "forEach: `type: array`"},
		{`forEach: "a, b", BOX`, "forEach: such as [a, b]"},
		{`forEach: ["${{ item }}"], BOX`, `forEach[0]: unknown name "item"`},
		{`matrix: {os: linux}, BOX`, "matrix.os: such as [a, b]"},
		{`matrix: [a], BOX`, "matrix: not a map of lists"},
		{`forEach: [], matrix: {a: []}, BOX`, "stages[0]: one more key of the matrix"},
		{`forEach: [1], BOX, parallelism: 0`, "parallelism: 1 or more"},
		{`BOX, parallelism: 2, maxFailures: 1`, "parallelism: for a loop\nmaxFailures: for a loop"},
		{`forEach: [1], approval: {}`, "approval: put the approval in a template"},
	})
}

func TestReadingOtherStages(t *testing.T) {
	var cases []errorCase
	for read, want := range map[string]string{
		`stages.each.outputs.size[0]`:                                               "",
		`stages.each.outputs.size[0] + stages.each.outputs.size[1]`:                 "",
		`stages.each.outputs.size[?0].orValue(0)`:                                   "",
		`math.greatest(stages.each.outputs.size)`:                                   "",
		`stages.each.outputs.word.filter(w, w != null).join(',').size()`:            "",
		`stages.each.outputs.ok.all(ok, ok)`:                                        "",
		`stages.each.items[0].item.id + stages.each.items[0].outputs.size`:          "",
		`stages.each.items.filter(i, i.phase == 'Failed').map(i, i.item.id)[0]`:     "",
		`stages.inner-loop.items[0].item + stages.inner-loop.items[0].outputs.size`: "",
		`stages.graph.outputs.sizes[0]`:                                             "",
		`stages.build.outputs.config.port`:                                          "",
		`size(stages.later.items) + size(stages.later.outputs.anything)`:            "",
		`stages.gate.outputs.replicas + size(stages.gate.completedBy)`:              "",

		`stages.each.outputs.size`:                                       "is an array",
		`stages.each.outputs.size + 1`:                                   "type error",
		`stages.each.outputs.word[0] + stages.each.outputs.word[1]`:      "is a string",
		`stages.each.items.exists(i, i.phase == 'failed')`:               `did you mean "Failed"?`,
		`size(stages.each.items.filter(i, true).map(i, i.outputs.szie))`: `did you mean "size"?`,
		`size(stages.build.items)`:                                       "only a stage with forEach or matrix",
		`stages.graph.outputs.size`:                                      `did you mean "sizes"?`,
		`stages.tidy.exitCode`:                                           "only later stages",
		`size(run.failures)`:                                             "only finally has it",
	} {
		if want != "" {
			want = "script: " + want
		}
		cases = append(cases, errorCase{"ECHO<" + read + ">", want})
	}
	for list, item := range map[string]string{
		`stages.each.outputs.size`:                             "item",
		`stages.each.outputs.?size.orValue([])`:                "item",
		`stages.each.outputs.size.filter(s, s != null).sort()`: "item",
		`stages.graph.outputs.sizes`:                           "item",
		`stages.each.items.filter(i, i.phase == 'Succeeded')`:  "item.outputs.size",
	} {
		cases = append(cases, errorCase{fmt.Sprintf("forEach: %q, ECHO<%s>", list, item), ""})
	}
	expectAt(t, inStages, cases)
}

func TestWhenOnOtherStages(t *testing.T) {
	const advice = "when: add `always: true`"
	expectAt(t, inStages, []errorCase{
		{`BOX, when: stages.guarded.phase != 'Succeeded'`, ""},
		{`BOX, when: stages.later.phase == 'Failed'`, ""},
		{`BOX, when: "stages.each.items.exists(i, i.phase != 'Succeeded')"`, ""},
		{`BOX, when: stages.graph.phase != 'Succeeded'`, advice},
		{`BOX, when: stages.each.phase == 'Failed'`, advice},
		{`BOX, when: stages.gate.reason == 'Rejected'`, advice},
		{`BOX, needs: [tidy]`, "needs[0]: tidy is in finally"},
	})
	expectAt(t, inFinally, []errorCase{
		{`BOX, when: stages.build.phase == 'Failed'`, ""},
		{`BOX, needs: [tidy, build]`, ""},
		{`BOX, when: "run.duration > duration('1m')"`, ""},
		{`forEach: run.failures, when: item.phase == 'Error', BOX`, ""},
		{`BOX, needs: [build], when: stages.build.phase == 'Failed'`, advice},
		{`BOX, when: stages.tidy.phase == 'Failed'`, advice},
		{`BOX, when: run.phase == 'Success'`, `when: is never "Success"`},
	})
}

func TestUses(t *testing.T) {
	const greet = `uses: {template: greet}, `
	expectAt(t, inStages, []errorCase{
		{greet + `with: {who: a, times: "2"}, retry: {limit: 1}, timeout: 1m, pod: {labels: {a: b}}`, ""},
		{greet + `forEach: [1, 2], with: {who: "${{ item }}", times: "${{ attempt }}"}`, ""},
		{`uses: {template: graph}, parallelism: 2, failFast: true, retry: {limit: 1}, timeout: 1m`, ""},
		{`uses: {template: fan}, parallelism: 2, maxFailures: 1`, ""},
		{`uses: {template: ask}, forEach: [a]`, ""},
		{`uses: {workflow: not-applied-yet, template: t}, with: {any: 1}, maxFailures: 1`, ""},

		{greet + `with: {who: 1.10, times: 3}`, "with.who: quote it\nwith.times: use one of 1, 2"},
		{greet + `with: {whom: a}`, "with.who: give a string\nwith.whom: did you mean \"who\"?"},
		{greet + `with: {who: "${{ params.list }}"}`, "with.who: it is an array"},
		{greet + `with: {who: a}, outputs: [{name: o}]`, "outputs: declare them there"},
		{greet + `with: {who: a}, failFast: true`, "failFast: for a loop"},
		{`uses: {template: grete}`, `uses.template: did you mean "greet"?`},
		{`uses: {}`, "uses: name a template"},
		{`uses: {template: graph}, maxFailures: 1`, "maxFailures: for a loop"},
		{`uses: {template: graph}, pod: {}`, "pod: into the workflow's defaults"},
		{`uses: {template: ask}, retry: {limit: 1}`, "retry: answered once"},
		{`uses: {template: notify-all}`, "uses: move the stage there"},
		{`BOX, with: {a: 1}`, "with: add uses"},
	})
	expectAt(t, inFinally, []errorCase{
		{`uses: {template: notify-all}`, ""},
		{`uses: {template: notify-all}, forEach: [1]`, "uses: runs nested here"},
	})
}

func TestTemplates(t *testing.T) {
	const stages = `stages: [{name: a, BOX}], `
	expectAt(t, inTemplates, []errorCase{
		{
			stages + `finally: [{name: z, BOX, when: run.phase == 'Failed'}], ` +
				`parallelism: 1, outputs: [{name: o, type: number, value: 1}]`,
			"",
		},
		{`BOX, parallelism: 2, failFast: true`, ""},
		{`uses: {template: own}, when: run.priority > 0`, ""},

		{`ECHO<params.count>`, "script: a template sees only its own params"},
		{`ECHO<stages.build.exitCode>`, "script: a template sees only its own stages"},
		{`ECHO<item>`, "script: does not see its user's loop"},
		{`BOX, parallelism: "${{ run.priority }}"`, "parallelism: write a number"},
		{`uses: {template: own}`, "templates[0].uses: own -> own has no end"},
		{`finally: [{name: z, BOX}]`, "templates[0].stages: at least one"},
		{
			stages + `BOX, retry: {limit: 1}`,
			"templates[0]: also has container\ntemplates[0].retry: put it on one of them",
		},
		{stages + `outputs: [{name: o, stdout: true}]`, "outputs[0].stdout: remove it\noutputs[0].value: give a value"},
		{stages + `outputs: [{name: o, type: integer, value: a}]`, "outputs[0].value: the declared type is integer"},
	})
}

func TestWaitsAndLocks(t *testing.T) {
	expectAt(t, inStages, []errorCase{
		{`sleep: "${{ params.count }}s", outputs: [{name: o, value: 1}]`, ""},
		{`approval: {prompt: "${{ params.text }}?", users: [a], groups: [b]}, timeout: 1h`, ""},
		{
			`BOX, locks: [{name: a, limit: "${{ params.count }}"}, ` +
				`{name: b, limitFrom: {configMapKeyRef: {name: c, key: k}}}]`,
			"",
		},

		{`sleep: "5"`, "sleep: with a unit"},
		{`sleep: 1s, outputs: [{name: o}]`, "outputs[0].value: give a value"},
		{`approval: {users: [""]}`, "users[0]: give a name"},
		{`approval: {}, outputs: [{name: o, path: /}]`, "outputs[0]: only a container"},
		{
			`BOX, locks: [{}, {name: a, limit: 0}, {name: a}]`,
			"locks[0].name: give the lock a name\nlocks[1].limit: 1 or more\nlocks[2].name: Duplicate",
		},
	})
}

func TestRunPolicy(t *testing.T) {
	for _, test := range []struct{ policy, want string }{
		{
			`parallelism: "${{ params.count }}", locks: [{name: "${{ run.name }}"}], ` +
				`defaults: {timeout: "${{ attempt * params.count }}s"}`,
			"",
		},

		{
			`defaults: {retry: {}, timeout: "${{ item }}"}`,
			"defaults.retry.limit: Required\ndefaults.timeout: forEach or matrix",
		},
		{`timeout: "${{ stages.a.outputs.t }}"`, "spec.timeout: only later stages"},
		{
			`parallelism: 0, podGC: never, ttl: {failed: 1w}`,
			"spec.parallelism: 1 or more\nspec.podGC: did you mean\nttl.failed: with a unit",
		},
	} {
		spec := decode[v1alpha1.WorkflowSpec](t,
			"{params: [{name: count, type: integer}], stages: [{name: a, BOX}], "+test.policy+"}")
		_, errs := Workflow(Definitions{Workflow: spec}, field.NewPath("spec"))
		expect(t, test.policy, errs, test.want)
	}
}
