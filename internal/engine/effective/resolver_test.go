package effective

import (
	"fmt"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/literal"
)

func newTestResolver(t *testing.T, stage, template string) *Resolver {
	t.Helper()
	resolver, err := NewResolver(literal.Decode[v1alpha1.StageSpec](t, `{
		uses: {template: t}, scope: {params: {p: {value: "1"}}}, `+stage+`, origin: {
  defaults: [{timeout: "${{ params.p }}s", params: {p: {value: "9"}}}],
  calls: [{params: [{name: p, default: "2"}], `+template+`}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	return resolver
}

func TestEachLayerHasItsOwnScope(t *testing.T) {
	const timeout, box = `timeout: "${{ params.p }}s"`, "container: {image: i}, "
	for _, c := range []struct{ stage, template, want string }{
		{timeout, box + timeout, "1s"},
		{"with: {}", box + timeout, "2s"},
		{"with: {}", box, "9s"},
		{"with: {}", "sleep: 1s", "0s"},
		{"daemon: true", box, "0s"},
		{`forEach: [7], with: {p: "${{ item + attempt }}"}`, box + timeout, "8s"},
		{`forEach: [7], when: item != 7, with: {p: "${{ 1 / 0 }}"}`, box, "Skipped"},
		{"with: {}", box + "when: params.p == '1'", "Skipped"},
		{`with: {p: "${{ [1] }}"}`, box, "Error with: param p: must be a string"},
	} {
		resolver := newTestResolver(t, c.stage, c.template)
		resolved, endState := resolver.Resolve(&Item{Value: types.Int(7)}, v1alpha1.AttemptHistory{})
		layer := resolved.LayerThatSets(func(work *v1alpha1.Work) bool { return work.Timeout != "" })
		length, _ := layer.Vars.RenderTimeout(layer.Timeout, 0)
		got := length.String()
		if endState != nil {
			got = fmt.Sprint(endState.Phase, " ", endState.Message)
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s over %s: got %s, want %s", c.stage, c.template, got, c.want)
		}
	}
}

func TestLoopPolicy(t *testing.T) {
	const policy = "parallelism: 3, maxFailures: 1, failFast: true, "
	for _, c := range []struct{ stage, template, want string }{
		{`parallelism: "${{ params.p }}", failFast: false`, policy + "forEach: [], sleep: 1s", "{1 1 false}"},
		{"forEach: [], maxFailures: 2", policy + "sleep: 1s", "{3 2 true}"},
		{"forEach: []", "parallelism: 3, uses: {template: graph}", "{0 0 false}"},
	} {
		resolved, _ := newTestResolver(t, c.stage, c.template).ResolveLoop()
		if got, err := resolved.LoopPolicy(40); err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%s over %s: got %v, %v, want %s", c.stage, c.template, got, err, c.want)
		}
	}
}

func TestTheDefaultCacheKeyTellsWorkApart(t *testing.T) {
	const (
		file   = `{value: {windlass.dev/artifact: {blob: {key: k, sha256: s}}}}`
		inputs = `container: {image: i}, inputs: [{name: a, value: "${{ %s }}"}, {name: b, value: "${{ %s }}"}], ` +
			`scope: {params: {f: ` + file + `}}`
		graph = `uses: {template: t}, origin: {graph: {workflow: %s, template: t}, ` +
			`defaults: [{params: {p: {value: %s}}}]}`
	)
	hash := func(spec string) string {
		resolver, err := NewResolver(literal.Decode[v1alpha1.StageSpec](t, "{cache: {}, "+spec+"}"))
		if err != nil {
			t.Fatal(err)
		}
		cache, err := resolver.RenderCache(nil)
		if err != nil {
			t.Fatal(err)
		}
		return cache.Hash
	}
	for one, other := range map[string]string{
		fmt.Sprintf(inputs, "params.f", "null"): fmt.Sprintf(inputs, "null", "params.f"),
		fmt.Sprintf(graph, "lib", "a"):          fmt.Sprintf(graph, "other", "a"),
		fmt.Sprintf(graph, "lib", "b"):          fmt.Sprintf(graph, "lib", "c"),
	} {
		if hash(one) == hash(other) {
			t.Errorf("%s has the key of %s", one, other)
		}
	}
}
