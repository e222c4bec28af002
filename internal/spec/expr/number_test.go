package expr

import (
	"encoding/json"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types/ref"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"windlass.dev/windlass/api/v1alpha1"
)

func mustParse(t *testing.T, text string) ref.Val {
	t.Helper()
	value, err := ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// throughAPIServer stores a value and reads it again. The API server decodes and encodes JSON in the same way.
func throughAPIServer(t *testing.T, value ref.Val) (read ref.Val, shown string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	stored, err := ToStored(value)
	check(err)
	sent, err := json.Marshal(stored)
	check(err)
	if len(sent) != stored.StoredSize() {
		t.Errorf("%s has the stored size %d", sent, stored.StoredSize())
	}
	var tree any
	check(utiljson.Unmarshal(sent, &tree))
	received, err := json.Marshal(tree)
	check(err)
	check(json.Unmarshal(received, &stored))
	read, err = FromValue(stored)
	check(err)
	return read, string(received)
}

func TestIntegersAndNumbersMix(t *testing.T) {
	vars := Vars{
		"one": mustParse(t, "1"), "half": mustParse(t, "0.5"), "three": mustParse(t, "3.0"),
		"rates": mustParse(t, "[0.5, 1]"), "counts": mustParse(t, "[1, 3]"),
		"rows": mustParse(t, ` [{"n": 3, "score": 1}, {"n": 5, "score": 0.93}]`),
		"long": mustParse(t, "["+strings.Repeat(`{"score": 1},`, 10_000)+`{"score": 0.5}]`),
	}
	for source, want := range map[string]string{
		"[one + half, half - one, half * 3, one / half]":      "[1.5,-0.5,1.5,2]",
		"[7 / 2, 7 % 2, three / 2, three % 2]":                "[3,1,1.5,1]",
		"rates.map(x, x / 2)":                                 "[0.25,0.5]",
		"counts.map(x, x / 2)":                                "[0,1]",
		"rows.map(r, [r.n / 2, r.score / 2])":                 "[[1,0.5],[2,0.465]]",
		"long[9999].score / 2":                                "0.5",
		"[one == 1.0, three != 3, 3 in [three], half < one]":  "[true,false,true,true]",
		"[one, half, three, 2].sort()":                        "[0.5,1,2,3]",
		"['a', 'b', 'c'].sortBy(k, k == 'b' ? half : one)":    `["b","a","c"]`,
		"[one, 1.0, half].distinct()":                         "[1,0.5]",
		"[math.greatest(half, 1) / 2, math.least([one, 2])]":  "[0.5,1]",
		"math.greatest([one, half]) / 2":                      "0.5",
		"[math.ceil(one), math.round(half), math.abs(-half)]": "[1,1,0.5]",
		"[range(three), counts[three - 2]]":                   "[[0,1,2],3]",
		"[string(three * 1000000), string(half)]":             `["3000000","0.5"]`,
		"'%d %.1f'.format([three, one])":                      "3 1.0",
		"range(half)":                                         "!wrong types",
		"[one, 'a'].sort()":                                   "!same type",
		"math.least(rates.filter(x, x > 1))":                  "!must not be empty",
	} {
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
	}
}

func TestMixedNumbersAreChecked(t *testing.T) {
	scope := ScopeShape(map[string]*Shape{
		"n": ShapeOf("integer"), "x": ShapeOf("number"), "map": ShapeOf("object"),
		"scores": ListOf(ShapeOf("number").OrNull()),
	}, nil)
	for source, want := range map[string]string{
		"params.x * 2":                      "number",
		"(params.n + params.x) / 2 - 1 + 3": "number",
		"params.n / 2":                      "integer",
		"params.x == 1 && params.n != 0.5":  "boolean",
		"params.x in [1, 2]":                "boolean",
		"params.n > 1 ? params.x : 0":       "number",
		"params.?x.orValue(0)":              "number",
		"math.ceil(params.n / 2)":           "number",
		"[1, 2].map(i, i * params.x)[0]":    "number",
		"params.map.size * 2":               "likely integer",
		"params.scores[0] * 2":              "likely number",
		"params.x + 1 + 'a'":                "!cannot be applied to '(double, string)'",
		"('a' + 1) * params.x":              "!cannot be applied to '(string, int)'",
		"range(params.x + 1)":               "!'range' cannot be applied to '(double)'",
		"params.x == 'a'":                   "!cannot be applied to '(double, string)'",
	} {
		e, err := Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		typ, err := e.Check(scope)
		if e.InferShape(scope).CertainType() == "" {
			typ = "likely " + typ
		}
		expect(t, source, string(typ), err, want)
	}
}

func TestLargeIntegersArePassedOnButNotComputedWith(t *testing.T) {
	const id, huge = "18446744073709551615", "-123456789012345678901234567890"
	vars := Vars{"id": mustParse(t, id), "next": mustParse(t, "18446744073709551616"), "huge": mustParse(t, huge)}
	for source, want := range map[string]string{
		"[id, {'a': huge}]":                          "[" + id + `,{"a":` + huge + "}]",
		"string(huge) + quote(id)":                   huge + "'" + id + "'",
		"'%d %s'.format([id, huge])":                 id + " " + huge,
		"[id == next, id == id, " + id + "u == id]":  "[false,true,true]",
		"[id < next, huge < 0, 1.5 > id, id in [1]]": "[true,true,false,false]",
		"[next, 1, id, huge].sort()":                 "[" + huge + ",1," + id + ",18446744073709551616]",
		"double(id) > 1e19":                          "true",
		"id + 1":                                     "!" + id + " is too large to compute with",
		"0.5 * huge":                                 "!too large to compute with",
		"int(id)":                                    "!too large to compute with",
		"id % 2":                                     "!too large to compute with",
		"math.greatest([1, id])":                     "!too large to compute with",
	} {
		got, err := evalText(vars, source)
		expect(t, source, got, err, want)
	}
}

func TestADeclaredTypeKeepsTheDigits(t *testing.T) {
	for _, declared := range []v1alpha1.ValueType{v1alpha1.TypeInteger, v1alpha1.TypeNumber} {
		for _, digits := range []string{"1", "9007199254740993", "9223372036854775808", "-9223372036854775809"} {
			value, err := FromText(digits, declared)
			if err != nil || TypeOf(value) != declared {
				t.Fatalf("%s as %s gives %v, %v", digits, declared, value, err)
			}
			read, _ := throughAPIServer(t, value)
			got, err := ToText(read)
			expect(t, digits, got, err, digits)
		}
	}
	nanoseconds, _ := FromText("1700000000500000001", v1alpha1.TypeNumber)
	got, err := evalText(Vars{"at": nanoseconds}, "at / 1000000000")
	expect(t, "a large number divided", got, err, "1700000000.5")
}

func TestStoredNumbersKeepTheirKind(t *testing.T) {
	for _, test := range []struct{ text, shown, source, want string }{
		{`[0.5, 1.0]`, `[0.5,1]`, "v[1] / 2", "0.5"},
		{
			`{"acc": 1.0, "n": 1}`,
			`{"acc":{"windlass.dev/number":"1.0"},"n":1}`,
			"[v.acc / 2, v.n / 2, v]",
			`[0.5,0,{"acc":1,"n":1}]`,
		},
		{`[9223372036854775808]`, `[{"windlass.dev/number":"9223372036854775808"}]`, "v", "[9223372036854775808]"},
		{`["\" 1.0", 9223372036854775807]`, `["\" 1.0",9223372036854775807]`, "v[0]", `" 1.0`},
	} {
		read, shown := throughAPIServer(t, mustParse(t, test.text))
		expect(t, test.text, shown, nil, test.shown)
		got, err := evalText(Vars{"v": read}, test.source)
		expect(t, test.text, got, err, test.want)
	}
	stored, err := ToStored(mustParse(t, `{"acc": 1.0}`))
	expect(t, "plain", string(ToPlainJSON(stored).Raw), err, `{"acc":1}`)
}
