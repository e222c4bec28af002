package translate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	exprlang "github.com/expr-lang/expr"
	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/convert/translate"
	"windlass.dev/windlass/internal/spec/expr"
)

var variables = map[string]string{
	"n":    "7",
	"day":  "01",
	"half": "3.5",
	"word": "heave-ho",
	"list": "a,b,,c",
	"yes":  "true",
	"doc":  `{"a": [{"b": 1}, {"b": 2}], "t": "x"}`,
}

// scope resolves variables to expressions, because their values are not known until a run starts.
type scope struct{}

func (scope) WarnOfDifference(string) {}

func (scope) Variable(path []string) (translate.Value, error) {
	if text, found := variables[strings.Join(path, ".")]; found {
		return translate.Code(translate.String, "string(%v)", translate.Literal(text)), nil
	}
	return translate.Value{}, translate.ErrNotArgoVariable
}

func rendered(value translate.Value, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return expr.Vars{}.Render(value.Template())
}

func TestExpressionsMeanWhatTheyDoInExprLang(t *testing.T) {
	for _, code := range []string{
		"int(n) + 2 * 3",
		"(int(n) + 2) * 3",
		"int(n) - (2 - 1)",
		"int(n) / 2",
		"int(n) % 4",
		"-int(n)",
		"float(half) * 2 > 6",
		"float(half) + int(n)",
		"max(int(n), 9)",
		"n + word",
		"n == '7' ? 'a' : 'b'",
		"not (n == '7') or word != ''",
		"n in ['6', '7']",
		"word contains 'ho' && word startsWith 'he'",
		"word matches '^h.*o$'",
		"len(word)",
		"word[1:3]",
		"word[-2:]",
		"word[:99]",
		"upper(word)",
		"replace(word, 'h', 'H')",
		"trimPrefix(word, 'heave')",
		"trimSuffix(word, 'x')",
		"repeat(n, 3)",
		"split(list, ',')",
		"split(list, ',')[-1]",
		"join(filter(split(list, ','), # != ''), '+')",
		"map(1..3, # * int(n))",
		"all(split(list, ','), {len(#) < 2})",
		"count(1..int(n), # > 5)",
		"let twice = int(n) * 2; twice + 1",
		"fromJSON(doc).a[1].b",
		"fromJSON(doc)?.z ?? 'none'",
		"fromBase64(toBase64(word))",
		`"it's \"" + n + '\\'`,
		"get(fromJSON(doc), 'z') ?? 'none'",
		"first([]) ?? 'none'",
		"last([]) ?? 'none'",
		"last(split(list, ','))",
		"first(fromJSON(doc).a).b",
		"find(1..3, # > 5) ?? 0",
		"find(1..3, # > 1)",
	} {
		want, err := exprlang.Eval(code, variables)
		NewWithT(t).Expect(err).NotTo(HaveOccurred(), code)
		text, isText := want.(string)
		if data, _ := json.Marshal(want); !isText {
			text = string(data)
		}
		NewWithT(t).Expect(rendered(translate.Expression(code, scope{}))).To(Equal(text), code)
	}
}

func TestTagsAndArgosOwnFunctions(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"{{n}}-{{ word }}", "7-heave-ho"},
		{"{{ .Other }} ${{ x }} ${{n}} {{{n}}}", "{{ .Other }} ${{ x }} $7 {7}"},
		{"zq0tag7qz {{n}}", "zq0tag7qz 7"},
		{"{{=jsonpath(doc, '$.a[1].b')}}", "2"},
		{"{{=jsonpath(doc, '$.a[*].b')}}", "[1,2]"},
		{"{{=sprig.trunc(5, word)}}", "heave"},
		{"{{=sprig.default('d', '')}}", "d"},
		{"{{=sprig.replace('-', '_', word)}}", "heave_ho"},
		{"{{=sprig.add(n, 1, 2)}}", "10"},
		{"{{=toJson(sprig.splitList('-', word))}}", `["heave","ho"]`},
		{
			"{{=sprig.date('2006/01/02', sprig.dateModify('-24h', sprig.toDate('2006-01-02', '2024-03-01')))}}",
			"2024/02/29",
		},
		{"{{=sprig.default(5, 0)}} {{=sprig.empty([])}} {{=sprig.empty('0')}}", "5 true false"},
		{"{{=sprig.join(',', [1, 2])}}", "1,2"},
		{"{{=sprig.substr(6, -1, word)}}", "ho"},
		{"{{=sprig.int(word)}} {{=sprig.int(n)}}", "0 7"},
	} {
		NewWithT(t).Expect(rendered(translate.Tags(test.text, scope{}))).To(Equal(test.want), test.text)
	}
}

func TestWhen(t *testing.T) {
	for text, want := range map[string]bool{
		"{{n}} == 7":                       true,
		"{{n}} < 10":                       true,
		"{{n}} + 1 > {{half}} * 2":         true,
		"{{word}} == 7":                    false,
		"'{{word}}' == 'heave-ho'":         true,
		"{{yes}}":                          true,
		"!({{yes}} == true) || {{n}} != 7": false,
		"'{{word}}' =~ '^he'":              true,
		"'{{word}}' !~ ho":                 false,
		"{{n}} in (1, 7)":                  true,
		"{{=n == '7'}} && left != right":   true,
		"":                                 true,
		"{{day}} == 01":                    true,
		"{{day}} != 1":                     false,
		"{{day}} == 10":                    false,
	} {
		NewWithT(t).Expect(rendered(translate.When(text, scope{}))).To(Equal(fmt.Sprint(want)), text)
	}
}

func TestPathsIntoAResource(t *testing.T) {
	g := NewWithT(t)
	object := translate.Name(translate.Any, `dyn(fromJSON('{"status": {"done": 3, "phase": "Up", `+
		`"all": [{"type": "A", "ok": "no"}, {"type": "B", "ok": "yes"}]}}'))`)
	for path, want := range map[string]string{
		`{.status.done}/{.status.absent}`:  "3/",
		`{.status.all[*].type}`:            "A B",
		`{.status.all[?(@.type=="B")].ok}`: "yes",
	} {
		g.Expect(rendered(translate.JSONPath(object, path))).To(Equal(want), path)
	}
	g.Expect(rendered(translate.JQ(object, ".status.all[0] | .type"))).To(Equal(`"A"`))
	for text, want := range map[string]bool{
		"status.done > 2, status.phase in (Up, Down)": true,
		"status.done > {{n}}":                         false,
		"status.absent != x, !status.gone":            true,
	} {
		tests, err := translate.Requirements(object, text, scope{})
		g.Expect(rendered(translate.And(tests...), err)).To(Equal(fmt.Sprint(want)), text)
	}
}
