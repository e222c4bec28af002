package expr

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const scopeYAML = `
params:
  text: {type: string, value: "a b/c"}
  big: {type: integer, value: 9007199254740993}
  ratio: {type: number, value: 2}
  list: {type: array, value: [1, 2.5, x]}
  map: {type: object, value: {b: 1, c: null, a: {d: <x>}}}
  for: {value: reserved}
stages:
  unit-test: {phase: Succeeded, exitCode: 0, outputs: {count: {type: integer, value: 7}}}
  2nd--try: {phase: Skipped, outputs: {gone: {type: string}}}
run: {name: r, namespace: ns, labels: {app/name: web}, scheduledAt: "2030-01-02T03:04:05Z"}
`

func testVars(t *testing.T) Vars {
	t.Helper()
	var scope v1alpha1.ExpressionScope
	if err := yaml.UnmarshalStrict([]byte(scopeYAML), &scope); err != nil {
		t.Fatal(err)
	}
	vars, err := NewVars(&scope)
	if err != nil {
		t.Fatal(err)
	}
	return vars
}

// expect checks a result against want, or an error against what follows a leading "!".
func expect(t *testing.T, input, got string, err error, want string) {
	t.Helper()
	words, refused := strings.CutPrefix(want, "!")
	if refused && (err == nil || !strings.Contains(err.Error(), words)) {
		t.Errorf("%.200s: got %.200q, %v; want an error with %q", input, got, err, words)
	} else if !refused && (err != nil || got != want) {
		t.Errorf("%.200s: got %.200q, %v; want %q", input, got, err, want)
	}
}

func evalText(vars Vars, source string) (string, error) { return vars.Render("${{ " + source + " }}") }

func TestEval(t *testing.T) {
	vars := testVars(t)
	for source, want := range map[string]string{
		"params.big + 2":                 "9007199254740995",
		"1234567":                        "1234567",
		"params.ratio / 4.0":             "0.5",
		"params.ratio * 1000000.0":       "2000000",
		"params.list":                    `[1,2.5,"x"]`,
		"params.map":                     `{"a":{"d":"<x>"},"b":1,"c":null}`,
		"params.map.map(k, k)":           `["a","b","c"]`,
		"params.map.a == {'d': '<x>'}":   "true",
		"{10: 0, 9: 0, 1: 0}.map(k, k)":  "[1,9,10]",
		"params.for + run.namespace":     "reservedns",
		"run.labels['app/name']":         "web",
		"9223372036854775807 + 1":        "!overflow",
		"params.list[2] * 2":             "!wrong types",
		"1.0 / 0.0":                      "!+Inf",
		"duration('90s')":                "1m30s",
		"run.scheduledAt":                "2030-01-02T03:04:05Z",
		"optional.ofNonZeroValue({})":    "!is absent",
		"math.greatest(params.ratio, 3)": "3",

		"stages.unit-test.outputs.count":           "7",
		"stages.unit-test.outputs.count-1":         "6",
		"stages['unit-test'].exitCode":             "0",
		"stages.?unit-test.phase":                  "Succeeded",
		"stages.2nd--try.phase":                    "Skipped",
		"'stages.unit-test'":                       "stages.unit-test",
		"{'stages': {'a': 3}}.stages.a-1":          "2",
		"// it's fine\n stages.unit-test.exitCode": "0",

		"range(3)":       "[0,1,2]",
		"range(-1, 2)":   "[-1,0,1]",
		"range(-3)":      "[]",
		"range(1000001)": "!limit of 1,000,000 items",
		"range(-9223372036854775807, 9223372036854775807)": "!limit of 1,000,000 items",
		"toJSON('a\"b')":                       `"a\"b"`,
		"fromJSON('[9007199254740993]')[0]":    "9007199254740993",
		"fromJSON('18446744073709551615')":     "18446744073709551615",
		"fromJSON('{} x')":                     "!after top-level value",
		"strftime(run.scheduledAt, '%F %H%M')": "2030-01-02 0304",
		"urlEscape('a b&c/é')":                 "a%20b%26c%2F%C3%A9",
		"quote(\"it's\")":                      `'it'\''s'`,
		"quote([1])":                           "'[1]'",
		"raw(params.text)":                     "a b/c",
		"base64.encode(b'hi')":                 "aGk=",

		"'a-b-c'.replace('-', '+', 1).split('+')":          `["a","b-c"]`,
		"['b', 'a', 'b'].distinct().sort().join('/')":      "a/b",
		"['a', 'b'].join() + '%d'.format([1])":             "ab1",
		"['bb', 'a'].sortBy(x, size(x))":                   `["a","bb"]`,
		"'abcb'.indexOf('b') + 'abcb'.lastIndexOf('b', 3)": "4",
		"'abc'.matches('^a') && !matches('abc', 'x')":      "true",
		"[1, 2].hasAll([2]) && 'b' in params.map":          "true",
		"params.list[0].matches('a')":                      "!no such overload",
	} {
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
	}
}

func TestAbsentValues(t *testing.T) {
	vars := testVars(t).WithAttempts(v1alpha1.AttemptHistory{})
	for source, want := range map[string]string{
		"stages.2nd--try.outputs.gone":                          "!stages.2nd--try.outputs.gone is absent",
		"stages.2nd--try.exitCode == 0":                         "!stages.2nd--try.exitCode is absent",
		"params.map.a.x.y":                                      "!params.map.a.x is absent",
		"last.reason":                                           "!last.reason is absent",
		"stages.2nd--try.outputs.?gone":                         "!is absent",
		"[stages.2nd--try.outputs.?gone]":                       "!is absent",
		"fromJSON('{}').id":                                     `!"id" in`,
		"has(stages.2nd--try.outputs.gone)":                     "false",
		"has(stages.unit-test.outputs.count)":                   "true",
		"stages.2nd--try.outputs.?gone.orValue('d')":            "d",
		"stages.unit-test.outputs.?count":                       "7",
		"attempt > 1 ? stages.2nd--try.outputs.gone : 'unread'": "unread",
		"stages.2nd--try.outputs.gone == 'x' || true":           "true",
	} {
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
		if _, absent := errors.AsType[*AbsentError](err); err != nil && !absent {
			t.Errorf("%s: %v is not an AbsentError", source, err)
		}
	}
}

func TestHistoryAndExchange(t *testing.T) {
	history := v1alpha1.AttemptHistory{Attempt: 3, Attempts: []v1alpha1.Outcome{
		{State: v1alpha1.State{Reason: "PodLost"}},
		{State: v1alpha1.State{Reason: "ExitCode"}, ExitCode: new(int32(9))},
	}}
	vars := testVars(t).WithAttempts(history).WithExchange(HTTPExchange{
		Request:      &http.Request{Method: http.MethodPut, URL: &url.URL{Scheme: "http", Host: "web"}},
		Response:     &http.Response{StatusCode: http.StatusCreated, Header: http.Header{"X-Id": {"a", "b"}}},
		ResponseBody: []byte(`{"id": 9007199254740993}`),
		ParseJSON:    true,
	})
	for source, want := range map[string]string{
		"[attempt, last.exitCode, attempts.map(a, a.reason)]": `[3,9,["PodLost","ExitCode"]]`,
		"[request.method, request.url, response.statusCode]":  `["PUT","http://web",201]`,
		"response.json.id": "9007199254740993",
		"response.headers['X-ID'] + response.headers['x-id']":      "a, ba, b",
		"'X-Id' in response.headers && !('x' in response.headers)": "true",
		"response.headers[?'Location'].orValue(response.headers)":  `{"x-id":"a, b"}`,
	} {
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
	}
}

func TestCheck(t *testing.T) {
	scope := ScopeShape(
		map[string]*Shape{
			"version": ShapeOf("string"),
			"count":   ShapeOf("integer"),
			"list":    ShapeOf("array"),
			"map":     ShapeOf("object"),
		},
		map[string]*Shape{"unit-test": StageShape(map[string]*Shape{"ratio": ShapeOf("number"), "any": ShapeOf("")})},
	).WithAttempts()
	for _, test := range []struct{ source, want string }{
		{"params.count * 2", "integer"},
		{"params.count > 0.5", "boolean"},
		{"params.map.a.b", ""},
		{"params[params.version]", ""},
		{"params.list.map(x, x.name)", "array"},
		{"params.list.map(params, params + 1)", "array"},
		{"params.list.sortBy(x, x.rank)", "array"},
		{"params.?version.optMap(v, size(v))", "integer"},
		{"{params.version: params.count}", "object"},
		{"stages.unit-test.outputs.ratio", "number"},
		{"stages.unit-test.outputs.any", ""},
		{"has(stages.unit-test.outputs.any)", "boolean"},
		{"stages.unit-test.outputs.?ratio.orValue(1.0)", "number"},
		{"attempts.filter(a, a.exitCode > 1).size()", "integer"},
		{"type(params.count) == int", "boolean"},
		{"math.greatest(params.count, 1)", "integer"},
		{"strftime(run.createdAt, '%F')", "string"},
		{"[1]" + strings.Repeat(".map(x, {x: x})", 40), "array"},

		{"[1]" + strings.Repeat(".map(x, "+nested("[", "x", "]", 20)+")", 20), "array"},
		{"[1]" + strings.Repeat(".map(x, "+nested("optional.of(", "x", ")", 20)+")", 20), "array"},
		{"[" + strings.Repeat("[?params.?count], ", 20) + "]", "array"},

		{"params.verison", `!unknown param "verison" in params.verison: did you mean "version"?`},
		{"param.version", `!unknown name "param": did you mean "params"?`},
		{"stages.unit-tests.phase", `!did you mean "unit-test"?`},
		{"has(stages.unit-test.outputs.ration)", `!did you mean "ratio"?`},
		{"stages.unit-test.outputs.?zzz", "!use one of: any, ratio"},
		{"attempts.exists(a, a.exitcode == 1)", `!did you mean "exitCode"?`},
		{"toJson(params.map)", `!did you mean "toJSON"?`},
		{"stages[params.version].phase", "!must be followed by a name"},
		{"stages.unit-test.phase == 'Succeded'", `!did you mean "Succeeded"?`},
		{"last.phase in ['Failed', 'Errored']", `!never "Errored"`},
		{"params.version + params.count", "!cannot be applied to '(string, int)'"},
		{"{params.version + 1: 2}", "!type error"},
		{"params.count.digits", "!type error"},
		{"params.version.matches('(')", "!invalid matches argument"},
		{"duration('soon')", "!invalid duration"},
		{"params.count +", "!is not valid CEL"},
		{strings.Repeat("x", MaxSourceLength+1), "!limit of 16 KiB"},
		{nested("(", "1", ")", 90), "integer"},
		{nested("(", "1", ")", 5000), "!100 levels of nesting"},
		{nested("[", "1", "]", 5000), "!100 levels of nesting"},
		{"params.map" + strings.Repeat(".a", 5000), "!100 levels of nesting"},
	} {
		var typ v1alpha1.ValueType
		e, err := Parse(test.source)
		if err == nil {
			typ, err = e.Check(scope)
		}
		expect(t, test.source, string(typ), err, test.want)
	}
}

func nested(opening, inner, closing string, depth int) string {
	return strings.Repeat(opening, depth) + inner + strings.Repeat(closing, depth)
}

func TestABoundThatRulesOutZeroIsAComparison(t *testing.T) {
	for source, want := range map[string]string{
		"last.exitCode > 0":       "[{last.exitCode [0] true}]",
		"last.exitCode >= 128":    "[{last.exitCode [0] true}]",
		"!(last.exitCode > 0)":    "[{last.exitCode [0] false}]",
		"last.exitCode >= 0":      "[]",
		"last.exitCode > attempt": "[]",
	} {
		e, err := Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, source, fmt.Sprint(e.Comparisons), nil, want)
	}
}

func TestReferences(t *testing.T) {
	for source, want := range map[string]string{
		"stages.a-b.outputs.x + params['p']": "[stages.a-b.outputs.x params.p]",
		"params.list[params.i].name":         "[params.i params.list[].name]",
		"attempts.map(a, a.reason)":          "[attempts attempts[].reason]",
		"range(3).map(stages, stages + 1)":   "[]",
		"{run.name: [has(params.x)]}":        "[run.name params.x]",
	} {
		e, err := Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		var paths []Path
		for _, reference := range e.References {
			paths = append(paths, reference.Path)
		}
		expect(t, source, fmt.Sprint(paths), nil, want)
	}
}
