package expr

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"pgregory.net/rapid"

	"windlass.dev/windlass/api/v1alpha1"
)

// specialText generates text full of the characters that are special to shells, URLs, the kubelet and templates.
var specialText = rapid.Custom(func(t *rapid.T) string {
	const candidates = "$|$$|$(|)|$(HOME)|${{ 1 }}|$${{|'|\"|\\|`|\n|\r| |%2F|/|?|#|&|+|;|*|さ"
	special := rapid.SampledFrom(strings.Split(candidates, "|"))
	pieces := rapid.SliceOfN(rapid.OneOf(special, special, rapid.StringN(0, 4, -1)), 0, 8).Draw(t, "pieces")
	return strings.ReplaceAll(strings.Join(pieces, ""), "\x00", "")
})

// varsWith returns a scope in which params.v is value, encoded as JSON and decoded again like any stored value.
func varsWith(t *rapid.T, value any) Vars {
	raw, _ := json.Marshal(value)
	vars, err := NewVars(&v1alpha1.ExpressionScope{
		Params: map[string]v1alpha1.TypedValue{"v": {Value: v1alpha1.Value{Raw: raw}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return vars
}

func TestRender(t *testing.T) {
	vars := testVars(t)
	for text, want := range map[string]string{
		"":                                  "",
		"{{ x }} ${X} $$ $(Y) }}":           "{{ x }} ${X} $$ $(Y) }}",
		"a${{1}}${{ 2 }}b":                  "a12b",
		"$${{ params.text }}":               "${{ params.text }}",
		"$${{ ${{ 1 }} $$${{":               "${{ 1 $${{",
		"${{ '${{ 1 }}' }}":                 "${{ 1 }}",
		"${{ {'a': {'b': 1}} }}":            `{"a":{"b":1}}`,
		`{"a": {"b": ${{ 1 }}}}`:            `{"a": {"b": 1}}`,
		`${{ "\"}}" + r'\' + '''x'}}''' }}`: `"}}\x'}}`,
		"${{ 1 // it's one }}'":             "1'",
		"${{ 'http://x' }}":                 "http://x",
		"${{ 1 }":                           "!is never closed",
		"${{ 'a }}":                         "!is never closed",
		"${{ }}":                            "!is empty",
	} {
		got, err := vars.Render(text)
		expect(t, text, got, err, want)
	}
}

func TestConditions(t *testing.T) {
	vars := testVars(t)
	for condition, want := range map[v1alpha1.Condition]string{
		"true":                     "true",
		" ${{ params.big < 0 }}\n": "false",
		"params.text != '${{'":     "true",
		"${{ params.big }} > 1":    "!a condition is one expression",
		"params.text":              `!gives the string "a b/c", not true or false`,
		"":                         "!is empty",
	} {
		got, err := vars.EvalCondition(condition)
		expect(t, string(condition), strconv.FormatBool(got), err, want)
	}
}

func TestRenderAs(t *testing.T) {
	vars := testVars(t)
	for _, c := range []struct {
		value string
		typ   v1alpha1.ValueType
		want  string
	}{
		{`"${{ params.big }}"`, "", "int 9007199254740993"},
		{`" ${{ params.big }}"`, "", `string " 9007199254740993"`},
		{`{"${{ 1 }}": ["${{ [true] }}", "$${{", null]}`, "", `map {"${{ 1 }}":[[true],"${{",null]}`},
		{`2`, "number", "double 2"},
		{`2.0`, "", "double 2"},
		{`9007199254740993.0`, "integer", "!must be an integer"},
		{`"-9223372036854775808"`, "integer", "int -9223372036854775808"},
		{`"true"`, "boolean", "bool true"},
		{`"[1]\n"`, "array", "list [1]"},
		{`"1.10"`, "string", `string "1.10"`},
		{`1.10`, "string", "!must be a string, not the number 1.1: quote it"},
		{`2.5`, "integer", "!must be an integer, not the number 2.5"},
		{`" 4"`, "integer", "!must be an integer"},
		{`"yes"`, "boolean", `!must be a boolean, not "yes"`},
		{`null`, "object", "!must be an object, not null"},
		{`1e999`, "", "!out of range"},
		{nested("[", "1", "]", 100), "", "list " + nested("[", "1", "]", 100)},
		{nested("[", "1", "]", 101), "", "!100 levels of nesting"},
		{strconv.Quote(nested("[", "1", "]", 101)), "array", "!100 levels of nesting"},
	} {
		var got string
		value, err := vars.RenderAs(v1alpha1.Value{Raw: []byte(c.value)}, c.typ)
		if err == nil {
			encoded, _ := ToJSON(value)
			got = fmt.Sprintf("%s %s", value.Type().TypeName(), encoded.Raw)
		}
		expect(t, c.value, got, err, c.want)
	}
}

func TestDuration(t *testing.T) {
	for duration, want := range map[v1alpha1.Duration]string{
		"":                      "5ns",
		"90s":                   "1m30s",
		"${{ 2 * 3 }}m":         "6m0s",
		"${{ duration('1h') }}": "1h0m0s",
		"30":                    "!with a unit",
		"-1s":                   "!with a unit",
	} {
		got, err := Vars{}.RenderDuration(duration, 5)
		expect(t, string(duration), got.String(), err, want)
	}
}

func TestInCode(t *testing.T) {
	vars := testVars(t)
	for text, want := range map[string]string{
		"${{ 1 }} ${{ 0.5 }} ${{ true }} ${{ raw('a;b') }} ${{ quote('') }}": "1 0.5 true a;b ''",
		"${{ params.list[2] }}":  "!would become code",
		"${{ [1] }}":             "!would become code",
		"${{ quote('a') + '' }}": "!would become code",
	} {
		got, err := vars.Render(text, GuardCode)
		expect(t, text, got, err, want)
	}
}

func TestInURL(t *testing.T) {
	vars := testVars(t)
	for text, want := range map[string]string{
		"http://h/${{ params.text }}?q=${{ 'a&b=c+' }}":  "http://h/a%20b%2Fc?q=a%26b%3Dc%2B",
		"http://h/${{ raw('a/b?c') }}":                   "http://h/a/b?c",
		"http://h?${{ urlEscape('a b') }}":               "http://h?a%20b",
		"${{ 'https://h/v1' }}/${{ 'a/b' }}":             "https://h/v1/a%2Fb",
		"http://${{ 'web.ns' }}:${{ 80 }}/?up=${{'..'}}": "http://web.ns:80/?up=..",
		"http://${{ 'other/' }}.example.com":             "!more than a host",
		"http://h${{ '@other' }}":                        "!more than a host",
		"http://h/a/${{ '..' }}/b":                       "!climb out",
		"http://h/a/${{ '.' }}${{ '.' }}/b":              "!climb out",
	} {
		got, err := vars.Render(text, GuardURL)
		expect(t, text, got, err, want)
	}
}

func TestAnyTextArrivesAsItIs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := specialText.Draw(t, "text")
		for _, template := range []string{"<${{ params.v }}>", "<${{ fromJSON(toJSON(params.v)) }}>"} {
			if got, err := varsWith(t, text).Render(template); got != "<"+text+">" {
				t.Fatalf("%s gives %q, %v", template, got, err)
			}
		}
	})
}

func TestAnyIntegerKeepsItsDigits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Int64().Draw(t, "number")
		got, err := varsWith(t, []int64{number}).Render("${{ params.v[0] + 0 }} ${{ params.v }}")
		if want := fmt.Sprintf("%d [%[1]d]", number); got != want {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}

func TestAnyTextSurvivesQuoteInAShell(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		text := specialText.Draw(rt, "text")
		const template = `v=${{ quote(params.v) }}; printf '[%s]' ${{ quote(params.v) }} "$v"`
		script, err := varsWith(rt, text).Render(template, GuardCode)
		if err != nil {
			rt.Fatal(err)
		}
		got, err := exec.CommandContext(t.Context(), "sh", "-ec", script).Output()
		if string(got) != "["+text+"]["+text+"]" {
			rt.Fatalf("%s prints %q, %v", script, got, err)
		}
	})
}

// kubeletExpand follows the kubelet: `$$` is `$`, and an unknown `$(NAME)` is left whole.
func kubeletExpand(text string) string {
	return regexp.MustCompile(`\$\$|\$\([^)]*\)`).ReplaceAllStringFunc(text, func(match string) string {
		if expanded, known := map[string]string{"$$": "$", "$(HOME)": "/root"}[match]; known {
			return expanded
		}
		return match
	})
}

func TestAnyTextSurvivesTheKubelet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := specialText.Draw(t, "text")
		if got := kubeletExpand(DoubleDollars(text)); got != text {
			t.Fatalf("doubled and expanded, it is %q", got)
		}
		for template, want := range map[string]string{
			"@":                 "@",
			"$(HOME)@@(HOME)":   "/root@@(HOME)",
			"$$(@)":             "$(@)",
			"$(@)":              "$(@)",
			"x=$(kill $$ @ @)":  "x=$(kill $$ @ @)",
			"$(a) $(b $(c @) @": "$(a) $(b $(c @) @",
		} {
			rendered, err := varsWith(t, text).RenderForKubelet(strings.ReplaceAll(template, "@", "${{ params.v }}"))
			if got := kubeletExpand(rendered); got != strings.ReplaceAll(want, "@", text) {
				t.Fatalf("%s gives %q, %v", template, got, err)
			}
		}
	})
}

func TestAnyTextStaysInItsPartOfAURL(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := specialText.Filter(func(text string) bool { return text != ".." }).Draw(t, "text")
		rendered, err := varsWith(t, text).Render("http://h/a/${{ params.v }}/b?q=${{ params.v }}", GuardURL)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := url.Parse(rendered)
		if err != nil || parsed.Path != "/a/"+text+"/b" || strings.Count(parsed.EscapedPath(), "/") != 3 ||
			!slices.Equal(parsed.Query()["q"], []string{text}) {
			t.Fatalf("%s parses as %#v, %v", rendered, parsed, err)
		}
	})
}

func TestBytesThatAreNotTextAreNotStored(t *testing.T) {
	_, err := ToJSON(types.String("\xff"))
	expect(t, "0xff", "", err, "!not UTF-8")
}
