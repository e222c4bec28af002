package outputs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
)

func TestCollect(t *testing.T) {
	vars, err := expr.NewVars(&v1alpha1.Scope{Stages: map[string]v1alpha1.StageFacts{"skipped": {}}})
	if err != nil {
		t.Fatal(err)
	}
	large := strings.Repeat("x", MaxSize-len(`""`))
	texts := map[string]string{
		"id": "9007199254740993", "list": "[1,\r\n null]\r", "word": "${{ 1 }}", "empty": "", "a": large, "b": large, "huge": large + "x",
	}
	for _, c := range []struct {
		declared, values, problem string
		failed                    bool
	}{
		{declared: `{name: id}, {name: word}, {name: empty, default: d}`, values: `{"empty":"","id":"9007199254740993","word":"${{ 1 }}"}`},
		{declared: `{name: id, type: integer}, {name: list, type: array}`, values: `{"id":9007199254740993,"list":[1,null]}`},
		{declared: `{name: p, optional: true}, {name: q, type: integer, default: "${{ 1 + 1 }}"}`, values: `{"q":2}`},
		{declared: `{name: p, value: {k: "${{ [1] }}"}}, {name: q, value: "${{ null }}"}`, values: `{"p":{"k":[1]},"q":null}`},
		{declared: `{name: p, value: "${{ stages.skipped.outputs.x }}", default: d}`, values: `{"p":"d"}`},
		{declared: `{name: p, value: 1}, {name: q, value: 1, default: 2}, {name: empty}`, values: `{"empty":"","q":2}`, failed: true},

		{declared: `{name: p}, {name: q}, {name: empty}`, values: `{"empty":""}`, problem: "Failed OutputMissing output p: no file"},
		{declared: `{name: word, type: integer, optional: true}`, values: `null`, problem: "Failed OutputInvalid output word: must be an integer"},
		{declared: `{name: p, type: boolean, value: "${{ dyn(1) }}"}`, values: `null`, problem: "Failed OutputInvalid output p: must be a boolean"},
		{declared: `{name: p, value: "${{ fromJSON('{}').id }}"}`, values: `null`, problem: `Failed OutputMissing output p: "id"`},
		{declared: `{name: p, value: "${{ stages.skipped.outputs.x }}"}`, values: `null`, problem: "Error ExpressionError output p: stages.skipped.outputs.x is absent"},
		{declared: `{name: p, default: "${{ 1 / 0 }}"}`, values: `null`, problem: "Error ExpressionError output p: default:"},
		{declared: `{name: huge}`, values: `null`, problem: "Failed OutputTooLarge output huge: 65537 bytes is over the limit of 64 KiB"},
		{declared: `{name: a}, {name: b}, {name: id}`, values: `{"a":"L","b":"L"}`, problem: "Failed OutputTooLarge output id: it takes the outputs together"},
		{declared: `{name: a}, {name: b}, {name: p, default: d}`, values: `{"a":"L","b":"L"}`, problem: "Failed OutputTooLarge output p:"},
	} {
		var declared []v1alpha1.Output
		if err := yaml.UnmarshalStrict([]byte("["+c.declared+"]"), &declared); err != nil {
			t.Fatal(err)
		}
		values, state := Collect(declared, vars, Produced{Texts: texts, Evaluate: !c.failed, Missing: func(v1alpha1.Output) string { return "no file" }})
		encoded, _ := json.Marshal(values)
		got, problem := strings.ReplaceAll(string(encoded), large, "L"), ""
		if state != nil {
			problem = fmt.Sprintf("%s %s %s", state.Phase, state.Reason, state.Message)
		}
		if got != c.values || !strings.HasPrefix(problem, c.problem) || c.problem == "" && problem != "" {
			t.Errorf("%s: got %.100s, %q; want %s, %q", c.declared, got, problem, c.values, c.problem)
		}
	}
}
