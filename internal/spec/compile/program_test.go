package compile

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"pgregory.net/rapid"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestWhatAStageCarries(t *testing.T) {
	plan := mustPlan(t, `
templates:
  - {name: get, allowFailure: true, http: {url: "http://h"}, outputs: [{name: ratio, type: number, value: 1}]}
  - {name: fan, forEach: [1], uses: {template: get}}
  - {name: again, when: false, uses: {template: again}}
stages:
  - {name: inlined, uses: {template: fan}}
  - {name: twice, forEach: [1], uses: {template: fan}}
  - {name: recursive, uses: {template: again}}
  - {name: sifted, forEach: [1], http: {url: "http://h"}}
  - {name: relayed, forEach: [1], http: {url: "http://h"}}
  - {name: reader, forEach: stages.relayed.items, sleep: 1s, outputs: [{name: o, value: "${{ item.outputs.body }}"}]}
  - {name: nullable, forEach: stages.inlined.outputs.statusCode, sleep: 1s, outputs: [{name: o, value: "${{ item }}"}]}
finally:
  - {name: tidy, needs: [twice], sleep: 1s, when: "stages.sifted.items.filter(i, true).all(i, i.outputs.body == '')"}`)
	for name, want := range map[string]string{
		"inlined":   "calls=2 graph=<nil> read=[statusCode] allowed outputs=ratio:number ratio=number",
		"twice":     "calls=0 graph=&{ fan} read=[] allowed outputs= ratio=",
		"recursive": "calls=1 graph=&{ again} read=[] outputs= ratio=",
		"sifted":    "calls=0 graph=<nil> read=[body statusCode] outputs=body:string ratio=",
		"relayed":   "calls=0 graph=<nil> read=[body statusCode] outputs=body:string ratio=",
		"nullable":  "calls=0 graph=<nil> read=[] outputs=o: ratio=",
	} {
		node := plan.Stage(name)
		got := fmt.Sprintf("calls=%d graph=%v read=%v", len(node.Origin.Calls), node.Origin.Graph, node.Origin.Read)
		if node.AllowFailure {
			got += " allowed"
		}
		got += " outputs="
		for _, output := range node.InnermostWork().Outputs {
			got += output.Name + ":" + string(output.Type)
		}
		got += " ratio=" + string(node.OutputTypes()["ratio"])
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, want)
		}
	}
	if needs := plan.Stage("tidy").Dependencies; len(needs) != 1 || needs[0].Name != "twice" {
		t.Errorf("finally needs only what it lists, but got %v", needs)
	}
}

func gatherAndCompile(
	t *testing.T,
	spec string,
	find func(name string) string,
) (*Program, field.ErrorList, []MissingWorkflow) {
	t.Helper()
	path := field.NewPath("spec")
	findWorkflow := func(_ context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		if text := find(name); text != "" {
			return decode[v1alpha1.WorkflowSpec](t, text), nil
		}
		return nil, nil
	}
	workflow := decode[v1alpha1.WorkflowSpec](t, spec)
	definitions, missing, err := GatherDefinitions(t.Context(), workflow, path, findWorkflow)
	if err != nil {
		t.Fatal(err)
	}
	program, errs := Workflow(definitions, path)
	return program, errs, missing
}

func TestOtherWorkflows(t *testing.T) {
	others := map[string]string{
		"library": `templates: [{name: outer, uses: {template: inner}}, ` +
			`{name: inner, BOX, outputs: [{name: size, type: integer}]}]`,
		"whole": `{params: [{name: p}], stages: [{name: a, uses: {workflow: absent}}], ` +
			`outputs: [{name: size, value: 1}]}`,
		"broken": `stages: [{name: a}]`,
		"ring":   `stages: [{name: a, uses: {workflow: ring}}]`,
	}
	for _, test := range []struct{ uses, want string }{
		{`{workflow: library, template: outer}`, ""},
		{`{workflow: whole}, with: {p: a}`, ""},
		{`{workflow: whole}`, "with.p: the workflow has no default"},
		{`{workflow: library}`, "uses.template: name one of its templates\nscript: unknown output"},
		{`{workflow: library, template: iner}`, "uses.template: did you mean \"inner\"?\nscript: may be text"},
		{`{workflow: broken}`, "script: unknown output\nworkflows[broken].spec.stages[0]: needs a workload"},
		{`{workflow: ring}`, "script: unknown output\nspec.stages[0].uses: ring -> ring has no end"},
	} {
		spec := "stages: [{name: a, uses: " + test.uses + "}, {name: b, ECHO<stages.a.outputs.size>}]"
		_, errs, missing := gatherAndCompile(t, spec, func(name string) string { return others[name] })
		expect(t, test.uses, errs, test.want)
		if strings.Contains(test.uses, "whole") &&
			fmt.Sprint(missing) != "[{absent workflows[whole].spec.stages[0].uses.workflow}]" {
			t.Errorf("%s: missing %v", test.uses, missing)
		}
	}
}

func TestParamsFromConfigMaps(t *testing.T) {
	program, errs, _ := gatherAndCompile(t, `
params:
  - {name: size, type: integer, valueFrom: {configMapKeyRef: {name: c, key: size}}}
  - {name: text, valueFrom: {configMapKeyRef: {name: c, key: text}}}
  - {name: given, valueFrom: {configMapKeyRef: {name: c, key: given}}}
  - {name: next, default: "${{ params.size + 1 }}"}
stages: [{name: a, uses: {template: t}}, {name: b, uses: {template: t}}]
templates:
  - {name: t, params: [{name: p, valueFrom: {configMapKeyRef: {name: c, key: inner}}}], BOX}
  - {name: unused, params: [{name: p, valueFrom: {configMapKeyRef: {name: c, key: unused}}}], BOX}`, nil)
	if errs != nil {
		t.Fatal(errs)
	}
	plan, given := program.Plan(v1alpha1.TemplateRef{}), *decode[v1alpha1.Values](t, "given: 9007199254740993")
	configMapValues := map[string]string{"c/size": "4\n", "c/text": "${{ 1 }}\n"}
	bound, err := BindParams(plan.Params, ResolveArguments(plan.Params, given, configMapValues), nil, nil)
	got := fmt.Sprint(program.ConfigMapKeys(plan, given), err)
	for _, param := range plan.Params {
		got += " " + string(bound[param.Name].Value.Raw)
	}
	if want := `[{c size} {c text} {c inner}] <nil> 4 "${{ 1 }}\n" "9007199254740993" "5"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(i+1)).Replace(format) + ",")
	}
	return text.String()
}

// largeWorkflows holds valid workflows whose parts are shared by many callers. Compiling them would take
// practically forever if the compiler walked a part again for each path to it.
var largeWorkflows = map[string]string{
	"many users": `{templates: [{name: t, stages: [{name: a, BOX}], ` +
		`params: [` + repeat(3000, `{name: p#, default: a}`) + `], ` +
		`outputs: [` + repeat(3000, `{name: o#, value: 1}`) + `]}], ` +
		`stages: [` + repeat(1999, `{name: s#, forEach: [1], uses: {template: t}, with: {p#: "${{ item }}"}}`) + `]}`,
	"chain": `{templates: [` + repeat(1998, `{name: t#, uses: {template: t@}}`) + `{name: t1998, BOX}], ` +
		`stages: [{name: a, uses: {template: t0}}]}`,
	"diamonds": `{templates: [` +
		repeat(990, `{name: t#, stages: [{name: a, uses: {template: t@}}, {name: b, uses: {template: t@}}],
		outputs: [{name: o, value: {a: "${{ stages.a.outputs.o }}", b: "${{ stages.b.outputs.o }}"}}]}`) +
		`{name: t990, BOX, outputs: [{name: o}]}]}`,
	"items": `stages: [` +
		repeat(1999, `{name: s#, BOX, `+
			`forEach: [{a: "${{ stages.s@.items }}", b: "${{ stages.s@.items }}"}, {a: [{}], b: [{}]}]}`) +
		`{name: s1999, BOX, forEach: [1]}]`,
	"keys": `stages: [{name: a, sleep: 1s, forEach: [` + repeat(10000, `{k#: 1}`) + `], ` +
		`outputs: [` + repeat(2000, `{name: o#, value: "${{ item }}"}`) + `]}]`,
}

func TestLargeWorkflows(t *testing.T) {
	if testing.Short() {
		t.Skip("it works on very large inputs, which takes seconds")
	}
	for name, spec := range largeWorkflows {
		t.Run(name, func(t *testing.T) { mustPlan(t, strings.ReplaceAll(spec, "\t", " ")) })
	}
	for count, want := range map[int]string{maxUsed: "", maxUsed + 1: "spec: limit of 100 Workflows"} {
		uses := func(name string) string {
			if len(name) == count {
				return "stages: [{name: a, BOX}]"
			}
			return fmt.Sprintf("stages: [{name: a, uses: {workflow: w%s}}, {name: b, uses: {workflow: w%[1]s}}]", name)
		}
		_, errs, _ := gatherAndCompile(t, uses(""), uses)
		expect(t, fmt.Sprint(count, " Workflows"), errs, want)
	}
}

var (
	anyExpression = rapid.SampledFrom([]string{
		"item", "item.k", "item.?k", "index", "params.p", "params", "run", "run.phase",
		"stages", "stages.a", "stages.?b.outputs.?o", "stages.a.outputs.o",
		"stages.b.outputs.o[0] + stages.b.outputs.o[1]", "stages.a.items", "stages.b.items.filter(i, has(i.item.k))",
		"[].filter(x, x).map(x, x.k)",
		"stages.a.phase == 'Failed'", "stages.a.reason in [b'', null]",
		"optional.none()", "type(1)", "null", "range(2)", "true", "{'k': [1]}", "(",
	})
	anyField = rapid.SampledFrom([]string{
		`forEach: "E"`,
		`forEach: [{k: "${{ E }}"}, {k: 1}, null]`,
		`forEach: []`,
		`matrix: {k: "E"}`,
		`when: "E"`,
		`parallelism: 1`,
		`retry: {limit: 1}`,
		`with: {p: "${{ E }}"}`,
		`outputs: [{name: o, value: "${{ E }}"}]`,
		`outputs: [{name: o, value: ["${{ E }}"], default: 1}]`,
		`outputs: [{name: o}]`,
	})
	anyWorkload = rapid.SampledFrom([]string{
		`BOX`,
		`ECHO<E>`,
		`http: {url: "http://h"}`,
		`approval: {}`,
		`uses: {template: t}`,
		`uses: {template: g}`,
		`uses: {workflow: w}`,
	})
)

func TestAnySpecGetsAProgramOrErrorsWithPaths(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		parts := strings.Split(`{
			params: [{name: p, default: a}],
			stages: [{name: a, W}, {name: b, W}],
			finally: [{name: z, W}],
			templates: [
				{name: t, params: [{name: p, default: a}], W},
				{name: g, stages: [{name: a, W}], outputs: [{name: o, value: "${{ stages.a.outputs }}"}]}]}`, "W")
		spec := parts[0]
		for _, part := range parts[1:] {
			fields := rapid.SliceOfNDistinct(anyField, 0, 2, func(f string) string { return f[:4] }).Draw(r, "fields")
			work := strings.Join(append(fields, anyWorkload.Draw(r, "workload")), ", ")
			source := anyExpression.Draw(r, "expression")
			fillIn := strings.NewReplacer(`"E"`, `"`+source+`"`, " E ", " "+source+" ", "<E>", "<"+source+">")
			spec += fillIn.Replace(work) + part
		}
		program, errs, _ := gatherAndCompile(t, spec, func(string) string { return spec })
		if (program == nil) == (errs == nil) {
			r.Fatalf("%s: got %v and %v", spec, program, errs)
		}
		for _, err := range errs {
			if !strings.Contains(err.Field, "spec.") || err.Detail == "" || strings.Contains(err.Detail, "@") {
				r.Fatalf("%s: %v", spec, err)
			}
		}
	})
}
