package expr

import (
	"regexp"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/gosyntax"
)

// internalName matches the names that CEL uses internally, such as _in_, _+_, @in and math.@max.
var internalName = regexp.MustCompile(`@\w|\b_in_|\b_\W+_|'[!-]_'|__\w|google\.protobuf|optional_type`)

// firstError checks an expression against an empty scope and then evaluates it. It returns the first error's message.
func firstError(source string, vars Vars) string {
	e, err := Parse(source)
	if err == nil && vars == nil {
		_, err = e.Check(ScopeShape(nil, nil))
	}
	if err == nil {
		_, err = evalText(vars, source)
	}
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestAnUnknownFunctionGetsARealSuggestionAndThePage(t *testing.T) {
	for source, want := range map[string]string{
		"math.min(1, 2)":       `did you mean "math.least"?`,
		"math.max(1, 2)":       `did you mean "math.greatest"?`,
		"math.gretest(1, 2)":   `unknown function "math.gretest"`,
		"ceil(1.5)":            `did you mean "math.ceil"?`,
		"[1].sortby(x, 1)":     `did you mean "sortBy"?`,
		"[1].filtr(1, 2)":      `did you mean "filter"?`,
		"[1].sortBy(1)":        "write it as list.sortBy(x, key)",
		"greatest(1, 2)":       "write it as math.greatest(a, b, ...)",
		"'a'.somethingElse()":  "see the list of functions",
		"[{}].map(json, json)": "",
	} {
		got := firstError(source, nil)
		if !strings.Contains(got, want) || (want != "") != strings.Contains(got, functionsPage) {
			t.Errorf("%s: got %q, want %q and the page", source, got, want)
		}
	}
}

func TestNoOperatorOrInternalNameIsSuggested(t *testing.T) {
	for internal := range declarations() {
		bare := strings.Trim(internal, "_@")
		for _, typo := range []string{bare, bare + "x", "m" + internal} {
			meant, found := suggestFunction(typo)
			if found && (!callableName.MatchString(meant) || meant == "in") {
				t.Errorf("for %q, %q is suggested", typo, meant)
			}
		}
	}
}

func TestTypeErrorsNameOperatorsAsTheyAreWritten(t *testing.T) {
	for source, want := range map[string]string{
		"'a' in 1":                          "'in' cannot be applied to '(string, int)'",
		"1 + 'a'":                           "'+' cannot be applied",
		"1 <= 'a'":                          "'<=' cannot be applied",
		"!1":                                "'!' cannot be applied",
		"[1][true]":                         "'[]' cannot be applied",
		"1 ? 2 : 3":                         "'? :' cannot be applied",
		"[{}].sortBy(x, x)":                 "'sortBy' cannot be applied",
		"timestamp(0) + 1":                  "'(timestamp, int)'",
		"math.greatest(dyn([]))":            "math.greatest(list) argument must not be empty",
		"dyn(1).all(x, true)":               "only a list or a map can be iterated over",
		"dyn([1])[dyn({'a': 1})]":           "an index must be",
		"timestamp(0).getHours('me@inbox')": "me@inbox",
		"1.0 / 0.0":                         "the number +Inf cannot be written as JSON",
	} {
		if got := firstError(source, nil); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

// TestNoErrorShowsGoSyntax calls every function and operator with values of every type, most of which are wrong.
func TestNoErrorShowsGoSyntax(t *testing.T) {
	vars := Vars{
		"text":     types.String("a"),
		"number":   types.Int(1),
		"nothing":  types.NullValue,
		"time":     types.Timestamp{},
		"large":    mustParse(t, "123456789012345678901234567890"),
		"numbers":  mustParse(t, "[1]"),
		"objects":  mustParse(t, `[{"a": 1}]`),
		"object":   mustParse(t, `{"a": [1]}`),
		"artifact": NewArtifact(v1alpha1.Artifact{Blob: &v1alpha1.Blob{}}),
	}
	forms := []string{
		"a + b", "a < b", "a in b", "a[b]", "a[?b]", "a.?x", "a.x", "-a", "a ? 1 : 2", "a && b", "[?a]", "{a: b}",
		"{?'k': a}", "a.map(x, x)", "a.sortBy(x, x)", "a.optMap(x, x)", "math.greatest(a, b)", "'%d %s'.format([a, b])",
	}
	for _, function := range Functions() {
		if _, isMacro := macros[withoutNamespace(function.Name)]; !isMacro {
			forms = append(forms, function.Name+"(a)", function.Name+"(a, b)")
			forms = append(forms, "a."+function.Name+"()", "a."+function.Name+"(b)")
		}
	}
	scope := RecordOf("name", map[string]*Shape{"a": ShapeOf(""), "b": ShapeOf("")})
	for _, source := range forms {
		e, err := Parse(source)
		if err == nil {
			_, err = e.Check(scope)
		}
		if err != nil {
			expectPlainMessage(t, source, err.Error())
			continue
		}
		for nameA, a := range vars {
			for nameB, b := range vars {
				expectPlainMessage(t, source+" of "+nameA+" and "+nameB, firstError(source, Vars{"a": a, "b": b}))
			}
		}
	}
}

func expectPlainMessage(t *testing.T, input, message string) {
	t.Helper()
	if found := gosyntax.Find(message) + internalName.FindString(message); found != "" {
		t.Errorf("%s: the message shows %q: %s", input, found, message)
	}
}

func TestAWrongTypeInALocationIsExplainedWithoutGoTypes(t *testing.T) {
	_, err := Coerce(mustParse(t, `{"s3": {"bucket": 1}}`), v1alpha1.TypeArtifact)
	expect(t, "a number as the bucket", "", err, "!s3.bucket cannot be a JSON number")
}
