package outputs

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/expr/memorystore"
)

func TestCollect(t *testing.T) {
	vars, err := expr.NewVars(&v1alpha1.ExpressionScope{Stages: map[string]v1alpha1.StageVariables{"skipped": {}}})
	if err != nil {
		t.Fatal(err)
	}
	vars = vars.WithStore(&memorystore.Store{})
	large := strings.Repeat("x", expr.MaxInlineSize-len(`""`))
	texts := map[string]string{
		"id":     "9007199254740993",
		"list":   "[1,\r\n null]\r",
		"word":   "${{ 1 }}",
		"empty":  "",
		"a":      large,
		"b":      large,
		"huge":   large + "x",
		"medium": large[:300],
		"vast":   strings.Repeat("x", expr.MaxValueSize+1),
	}
	for _, c := range []struct {
		declared, values, problem string
		failed                    bool
	}{
		{
			declared: `{name: id}, {name: word}, {name: empty, default: d}`,
			values:   `{"empty":"","id":"9007199254740993","word":"${{ 1 }}"}`,
		},
		{
			declared: `{name: id, type: integer}, {name: list, type: array}`,
			values:   `{"id":9007199254740993,"list":[1,null]}`,
		},
		{declared: `{name: p, optional: true}, {name: q, type: integer, default: "${{ 1 + 1 }}"}`, values: `{"q":2}`},
		{
			declared: `{name: p, value: {k: "${{ [1] }}"}}, {name: q, value: "${{ null }}"}`,
			values:   `{"p":{"k":[1]},"q":null}`,
		},
		{declared: `{name: p, value: "${{ stages.skipped.outputs.x }}", default: d}`, values: `{"p":"d"}`},
		{
			declared: `{name: p, value: 1}, {name: q, value: 1, default: 2}, {name: empty}`,
			values:   `{"empty":"","q":2}`,
			failed:   true,
		},

		{
			declared: `{name: p}, {name: q}, {name: empty}`,
			values:   `{"empty":""}`,
			problem:  "Failed OutputMissing output p: no file",
		},
		{
			declared: `{name: word, type: integer, optional: true}`,
			values:   `null`,
			problem:  "Failed OutputInvalid output word: must be an integer",
		},
		{
			declared: `{name: p, type: boolean, value: "${{ dyn(1) }}"}`,
			values:   `null`,
			problem:  "Failed OutputInvalid output p: must be a boolean",
		},
		{
			declared: `{name: p, value: "${{ fromJSON('{}').id }}"}`,
			values:   `null`,
			problem:  `Failed OutputMissing output p: "id"`,
		},
		{
			declared: `{name: p, value: "${{ stages.skipped.outputs.x }}"}`,
			values:   `null`,
			problem:  "Error ExpressionError output p: stages.skipped.outputs.x is absent",
		},
		{
			declared: `{name: p, default: "${{ 1 / 0 }}"}`,
			values:   `null`,
			problem:  "Error ExpressionError output p: default:",
		},
		{
			declared: `{name: vast}`,
			values:   `null`,
			problem:  "Failed OutputTooLarge output vast: the value is over the limit of 16 MiB",
		},

		{declared: `{name: huge}`, values: `{"huge":"65535 shelved"}`},
		{
			declared: `{name: a}, {name: b}, {name: medium}, {name: p, default: d}`,
			values:   `{"a":"L","b":"L","medium":"300 shelved","p":"d"}`,
		},
	} {
		var declared []v1alpha1.Output
		if err := yaml.UnmarshalStrict([]byte("["+c.declared+"]"), &declared); err != nil {
			t.Fatal(err)
		}
		values, state := Collect(declared, vars, Source{
			Texts:           texts,
			Evaluate:        !c.failed,
			DescribeMissing: func(v1alpha1.Output) string { return "no file" },
		})
		for name, value := range values {
			if stored := value.Ref(); stored != nil {
				values[name] = v1alpha1.Value{Raw: fmt.Appendf(nil, `"%d shelved"`, stored.Size)}
			}
		}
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
