package loop

import (
	"fmt"
	"strings"
	"testing"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/expr/memorystore"
	"windlass.dev/windlass/test/literal"
)

func TestItems(t *testing.T) {
	for work, want := range map[string]string{
		`forEach: [9007199254740993, "${{ 1 + 1 }}", {a: "$${{"}]`: `9007199254740993 2 {"a":"${{"} .`,
		`forEach: range(0)`:                        ".",
		`matrix: {b: [1, 2], a: "['x', 'y']"}`:     `{"a":"x","b":1} {"a":"x","b":2} {"a":"y","b":1} {"a":"y","b":2} .`,
		`matrix: {a: [1], b: []}`:                  ".",
		`matrix: "{'a': ['$' + '{{ 1 }}']}"`:       `{"a":"${{ 1 }}"} .`,
		`matrix: "{'a': '[1]'}"`:                   "matrix: a: it is the string",
		`forEach: "1"`:                             "forEach: it is the integer 1, not a list",
		`matrix: {a: range(1001), b: range(1000)}`: "matrix: the loop is over the limit of 1,000,000",
	} {
		list, err := Evaluate(literal.Decode[v1alpha1.Work](t, work), expr.Vars{})
		got := ""
		for i := range list.Len {
			text, _ := expr.ToText(list.At(i))
			got += text + " "
		}
		got += "."
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", work, got, want)
		}
	}
}

func TestOutcomeAndOutputs(t *testing.T) {
	list, _ := Evaluate(literal.Decode[v1alpha1.Work](t, "forEach: [a, b, c]"), expr.Vars{})
	vast := v1alpha1.ValueRef{Blob: v1alpha1.Blob{Size: MaxOutputSize + 1}}.Value()
	const good = "{index: 2, phase: Succeeded, outputs: {o: 1, unread: 2}}, "
	for _, c := range []struct {
		records string
		policy  Policy
		want    string
	}{
		{good + "{index: 0, phase: Skipped}, {index: 1, phase: Succeeded}", Policy{}, "Succeeded [null,1]"},
		{
			good + "{index: 0, phase: Failed, outputs: {o: 0}}, {index: 1, phase: Skipped}",
			Policy{MaxFailures: 1},
			"Succeeded [null,1]",
		},
		{good + "{index: 0, phase: Error}, {index: 1, phase: Failed}", Policy{MaxFailures: 1}, "Failed [null,null,1]"},
		{good + "{index: 0, phase: Error}", Policy{FailFast: true}, "Error [null,null,1] abandoned"},
		{good, Policy{FailFast: true}, "Cancelled [null,null,1]"},
		{strings.Replace(good, "o: 1", "o: "+strings.Repeat("x", 100_000), 1), Policy{}, "Cancelled 100014 shelved"},
		{strings.Replace(good, "o: 1", "o: "+string(vast.Raw), 1), Policy{}, "Failed  over the limit"},
	} {
		status := literal.Decode[v1alpha1.StageStatus](t, "{loop: {total: 3}, items: ["+c.records+"]}")
		selection := OutputSelection{Names: []string{"o"}, Items: true}
		store := &memorystore.Store{}
		for i := range status.Items {
			selection.CompactRecord(&status.Items[i].ExecutionStatus, 3, store)
		}
		CountItems(status.Loop, status.Items)
		status.Loop.OutputBytes = selection.CollectedSize(status.Items)
		results := NewResults(selection, c.policy, status.Loop)
		results.Add(status.Items)
		problem := results.Collect(status, list, store)
		stored := status.Outputs["o"].Ref()
		if stored != nil {
			status.Outputs["o"] = v1alpha1.Value{Raw: fmt.Appendf(nil, "%d shelved", stored.Size)}
		}
		outcome := c.policy.Outcome(status.Loop, results.Failures(), nil)
		got := fmt.Sprintf("%s %s", outcome.Phase, status.Outputs["o"].Raw)
		if c.policy.ShouldCancelRest(status.Loop) {
			got += " abandoned"
		}
		if problem != nil {
			got += " over the limit"
		} else if stored == nil &&
			!strings.HasSuffix(string(status.Loop.Items.Raw), `"c","message":"","outputs":{"o":1},"phase":"Succeeded"}]`) {
			t.Errorf("%s: items are %s", c.records, status.Loop.Items.Raw)
		}
		if got != c.want {
			t.Errorf("%.200s: got %s, want %s", c.records, got, c.want)
		}
	}
}

func TestShardsAreMadeAsTheyAreNeeded(t *testing.T) {
	for counts, want := range map[v1alpha1.LoopStatus]int32{
		{Total: 1000}: 2, {Total: 1000, Active: 1}: 3, {Total: 1000, Shards: 5}: 5, {Total: 201, Succeeded: 200}: 3,
	} {
		if got := DesiredShards(&counts); got != want {
			t.Errorf("%+v: got %d, want %d", counts, got, want)
		}
	}
}

func TestItemsThatOnlyWaitForAPodMakeNoRoom(t *testing.T) {
	for record, want := range map[string]int32{
		`phase: Pending, launch: {name: pod}`:                              2,
		`phase: Running, launch: {name: pod, started: true}`:               3,
		`phase: Running, attempt: 2, launch: {name: pod}`:                  2,
		`phase: Running, launch: {name: run, started: true, queued: true}`: 2,
	} {
		counts := &v1alpha1.LoopStatus{Total: 1000}
		CountItems(counts, *literal.Decode[[]v1alpha1.ItemStatus](t, "[{"+record+"}]"))
		if DesiredShards(counts) != want {
			t.Errorf("%s: got %d shards, want %d", record, DesiredShards(counts), want)
		}
	}
}
