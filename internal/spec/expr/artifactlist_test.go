package expr

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

const artifactListsYAML = `
params:
  none: {type: array, value: {windlass.dev/artifact: []}}
  some: {type: array, value: [{windlass.dev/artifact: {blob: {key: k}}}]}
  rows: {type: array, value: [{}, {file: {windlass.dev/artifact: {blob: {key: k}}}, size: 1}]}
  literal: {type: artifact, value: []}
  names: {type: array, value: []}
stages:
  empty: {outputs: {file: {type: artifact, value: []}, name: {value: []}}, items: []}
  failed: {outputs: {file: {type: artifact, value: [null]}}}
  skipped: {outputs: {file: {type: artifact}}}
`

func TestAnEmptyListOfArtifactsIsKnownWhereverItComesFrom(t *testing.T) {
	var whole v1alpha1.ExpressionScope
	if err := yaml.UnmarshalStrict([]byte(artifactListsYAML), &whole); err != nil {
		t.Fatal(err)
	}
	for source, want := range map[string]bool{
		"params.none":    true,
		"params.literal": true,
		"params.none + stages.empty.outputs.file":                     true,
		"params.some.filter(f, false)":                                true,
		"params.some.slice(0, 0)":                                     true,
		"params.rows.filter(r, false).map(r, r.file)":                 true,
		"[params.none, params.none].flatten()":                        true,
		"stages.failed.outputs.file":                                  true,
		"stages.failed.outputs.file.filter(f, f != null)":             true,
		"stages.skipped.outputs.?file.orValue([])":                    true,
		"size(params.names) > 0 ? params.some : []":                   true,
		"stages.empty.items.sortBy(i, i.item).map(i, i.outputs.file)": true,

		"[]":                    false,
		"params.names":          false,
		"params.none.map(f, 1)": false,
		"params.rows.filter(r, false).map(r, r.size)":    false,
		"stages.empty.items.map(i, i.outputs.name)":      false,
		"size(params.none) == 0 ? params.names : []":     false,
		"[]" + strings.Repeat(".map(x, [x.a, x.b])", 40): false,
	} {
		e, err := Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		vars, err := NewVars(new(e.reads().NarrowScope(&whole)))
		if err != nil {
			t.Fatal(err)
		}
		value, err := e.Eval(vars)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		read, _ := throughAPIServer(t, value)
		if ContainsArtifacts(value) != want || ContainsArtifacts(read) != want {
			t.Errorf("%s holds artifacts: %v, and %v once stored; want %v",
				source, ContainsArtifacts(value), ContainsArtifacts(read), want)
		}
	}
}

func TestAnArtifactParamTakesOnlyAListOfArtifacts(t *testing.T) {
	_, err := Coerce(mustParse(t, `[null, "a"]`), v1alpha1.TypeArtifact)
	expect(t, "a list of text", "", err, "!entry 1 must be an artifact")
}
