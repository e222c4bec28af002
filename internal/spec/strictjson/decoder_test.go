package strictjson

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/test/gosyntax"
)

type sample struct {
	Name  string            `json:"name"`
	Count int32             `json:"count"`
	Tags  []string          `json:"tags"`
	Env   map[string]string `json:"env"`
}

func mustParse(t *testing.T, text string) Tree {
	t.Helper()
	tree, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestDecodeKeepsWhatMatchesAndReportsTheRest(t *testing.T) {
	for _, test := range []struct {
		input      string
		want       sample
		wantErrors []string
	}{
		{`{"name": "a", "count": 2, "tags": ["x"]}`, sample{Name: "a", Count: 2, Tags: []string{"x"}}, nil},
		{`{"nmae": "a"}`, sample{Name: "a"}, []string{`spec.nmae: Forbidden: unknown field: did you mean "name"?`}},
		{`{"count": "2", "name": 1, "tags": ["x"]}`, sample{Tags: []string{"x"}}, []string{
			`spec.count: Invalid value: must be a whole number, not "2": write it without quotes`,
			"spec.name: Invalid value: must be a string, not 1: quote it",
		}},
		{`{"tags": "x"}`, sample{}, []string{"spec.tags: Invalid value: must be a list"}},
		{`{"tags": [null]}`, sample{Tags: []string{""}}, []string{"spec.tags[0]: Invalid value: the entry is empty"}},
		{`{"env": {"A": true}}`, sample{Env: map[string]string{"A": ""}}, []string{"spec.env.A: Invalid value"}},
	} {
		var got sample
		errs, err := Decode(mustParse(t, test.input), &got, field.NewPath("spec"))
		startsWith := func(got *field.Error, want string) bool { return strings.HasPrefix(got.Error(), want) }
		if err != nil || !reflect.DeepEqual(got, test.want) || !slices.EqualFunc(errs, test.wantErrors, startsWith) {
			t.Errorf("%s: got %+v, %v, %v; want %+v, %v", test.input, got, errs, err, test.want, test.wantErrors)
		}
	}
}

// collectTypes adds typ, and the types of everything inside it, to types.
func collectTypes(typ reflect.Type, types map[reflect.Type]bool) {
	if types[typ] {
		return
	}
	types[typ] = true
	kind := typ.Kind()
	if kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		collectTypes(typ.Elem(), types)
	} else if kind == reflect.Struct && !HasOwnDecoder(typ) {
		for _, fieldType := range fieldTypes(typ) {
			collectTypes(fieldType, types)
		}
	}
}

func TestNoFieldOfTheAPIGivesAnErrorInGoSyntax(t *testing.T) {
	types := map[reflect.Type]bool{}
	collectTypes(reflect.TypeFor[v1alpha1.WorkflowRunSpec](), types)
	collectTypes(reflect.TypeFor[v1alpha1.StageSpec](), types)
	collectTypes(reflect.TypeFor[v1alpha1.TaskSetSpec](), types)
	values := mustParse(t, `{"values": ["a", 1.5, 99999999999999999999, true, [{}], {"a": [1]}]}`)["values"].([]any)
	for typ := range types {
		for _, value := range values {
			var decoder Decoder
			decoder.Prune(value, typ, field.NewPath("spec"))
			for _, err := range decoder.Errors {
				if found := gosyntax.Find(err.Error()); found != "" {
					t.Errorf("%v for a %s: the message shows %q: %v", value, typ, found, err)
				}
			}
		}
	}
}

func TestRoundedNumbers(t *testing.T) {
	for text, want := range map[string][]string{
		`[9223372036854775807, 1.5, 1e30, "99999999999999999999"]`: nil,
		`{"a": [0, 9223372036854775808]}`:                          {"value.a[1]"},
		`1.2345678901234568e+29`:                                   {"value"},
	} {
		var got []string
		for path := range RoundedNumbers([]byte(text), field.NewPath("value")) {
			got = append(got, path.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
