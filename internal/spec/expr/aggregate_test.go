package expr

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestAggregatesBindingsPowersAndDays(t *testing.T) {
	vars := testVars(t)
	for source, want := range map[string]string{
		"[1, 2.5].sum()": "3.5",
		"[duration('1d'), duration('1h')].sum().getHours()":          "25",
		"[{'n': 1}, {'n': 2}].sumBy(e, e.n)":                         "3",
		"[9223372036854775807, 1].sum()":                             "!overflow",
		"[1, null].sum()":                                            "!entry 1 gives null: leave such entries out",
		"params.list.sum()":                                          `!entry 2 gives the string "x", which cannot be added up`,
		"[1, duration('1s')].sum()":                                  "!cannot be added up",
		"[2, 1.5, 3].min()":                                          "1.5",
		"[params.big, 1].max()":                                      "9007199254740993",
		"[{'s': 0.9, 'n': 'a'}, {'s': 1, 'n': 'b'}].maxBy(e, e.s).n": "b",
		"[[3, 4], [1, 9]].minBy(e, e.maxBy(n, n))":                   "[3,4]",
		"[].max()":                            "!max: the list is empty",
		"[null].min()":                        "!entry 0 gives null",
		"params.list.minBy(e, e)":             "!minBy: entry 2",
		"min(1, 2)":                           "!write it as list.min()",
		"cel.bind(m, params.map, m.b + m.b)":  "2",
		"cel.bind(params, 1, params + 1)":     "2",
		"math.pow(2, 3)":                      "8",
		"math.pow(4, 0.5)":                    "2",
		"math.pow(params.ratio, -1)":          "0.5",
		"run.scheduledAt - duration('1d')":    "2030-01-01T03:04:05Z",
		"duration('1' + 'd12h').getHours()":   "36",
		"duration(duration('1h')).getHours()": "1",
	} {
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
	}
}

func TestAggregatesAreTypeChecked(t *testing.T) {
	scope := ScopeShape(map[string]*Shape{"scores": ListOf(ShapeOf(v1alpha1.TypeNumber).OrNull())}, nil)
	for source, want := range map[string]string{
		"[1, 2].sum()":                    "integer",
		"params.scores.max()":             "number",
		"['a'].maxBy(s, size(s))":         "string",
		"cel.bind(n, 2, n * n)":           "integer",
		"math.pow(2, 3)":                  "number",
		"duration('7d') > duration('1h')": "boolean",
		"['a'].sum()":                     "!'sum' cannot be applied",
		"dyn(1) == (1).maxBy(n, n)":       "!cannot be range of a comprehension",
		"cel.bind(n, params.score, n)":    `!did you mean "scores"`,
		"[1].minBy(1)":                    "!write it as list.minBy(x, key)",
		"duration('1x')":                  "!invalid duration",
	} {
		e, err := Parse(source)
		NewWithT(t).Expect(err).NotTo(HaveOccurred(), source)
		got, err := e.Check(scope)
		expect(t, source, string(got), err, want)
	}
}
