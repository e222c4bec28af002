package expr

import (
	"encoding/json"
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
)

const wholeScope = `{"params": {"p": {"value": 1}, "q": {"value": 2}}, "run": {"name": "r"}, "item": 5, "index": 0,
	"stages": {
		"a": {"message": "m", "items": [], "outputs": {"x": {"type": "number", "value": [1, null]}, "y": {"value": 2}}},
		"b": {}}}`

func TestANarrowedScopeHasOnlyWhatIsRead(t *testing.T) {
	var whole v1alpha1.ExpressionScope
	if err := json.Unmarshal([]byte(wholeScope), &whole); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		source v1alpha1.Condition
		want   string
	}{
		{"params.p == 1 && [2].all(item, item == 2)", `{"params":{"p":{"value":1}}}`},
		{
			"params[run.name == 'r' ? 'p' : 'q'] == index + 1",
			`{"params":{"p":{"value":1},"q":{"value":2}},"run":{"name":"r"},"item":5,"index":0}`,
		},
		{
			"stages.a.outputs.x[0] / 2.0 == 0.5",
			`{"stages":{"a":{"outputs":{"x":{"type":"number","value":[1,null]}}}}}`,
		},
		{"stages.a.items.all(i, false) && stages.b.reason == ''", `{"stages":{"a":{"items":[]},"b":{}}}`},
	} {
		part := ConditionReads(&test.source).NarrowScope(&whole)
		if got, _ := json.Marshal(part); string(got) != test.want {
			t.Errorf("%s: got %s, want %s", test.source, got, test.want)
		}
		vars, err := NewVars(&part)
		if err != nil {
			t.Fatal(err)
		}
		if holds, err := vars.EvalCondition(test.source); !holds {
			t.Errorf("%s does not hold in what it reads: %v", test.source, err)
		}
	}
}
