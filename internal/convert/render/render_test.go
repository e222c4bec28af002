package render_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/internal/convert/render"
)

func TestLayout(t *testing.T) {
	// An entry counts as its text and a separator of two characters, so this one fills the 80 columns of a line.
	widest := strings.Repeat("x", 78)
	for name, test := range map[string]struct{ object, want string }{
		"an object starts with its type and metadata": {
			`{"spec": {}, "metadata": {"labels": {}, "name": "w"}, "kind": "K", "apiVersion": "v1"}`,
			"apiVersion: v1\nkind: K\nmetadata:\n  name: w\n  labels: {}\nspec: {}\n",
		},
		"a stage has its name first and its outputs last": {
			`{"outputs": [], "pod": {}, "container": {}, "when": "c", "needs": ["a"], "name": "b"}`,
			"name: b\nneeds: [a]\nwhen: c\ncontainer: {}\npod: {}\noutputs: []\n",
		},
		"other keys keep their order":  {`{"z": 1, "a": 2, "m": 3}`, "{z: 1, a: 2, m: 3}\n"},
		"a list keeps its order":       {`{"a": ["outputs", "name"]}`, "a: [outputs, name]\n"},
		"a list that fits on one line": {`{"a": ["` + widest + `"]}`, "a: [" + widest + "]\n"},
		"a list that is too wide":      {`{"a": ["x` + widest + `"]}`, "a:\n  - x" + widest + "\n"},
		"a list of maps":               {`{"a": [{"b": 1}, {"b": 2}]}`, "a:\n  - {b: 1}\n  - {b: 2}\n"},
		"a script is a block literal":  {`{"script": "one\ntwo\n"}`, "script: |\n  one\n  two\n"},
		"values that are not text": {
			`{"a": [9007199254740993, true, null]}`,
			"a: [9007199254740993, true, null]\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(render.YAML([]byte(test.object))).To(Equal(test.want))
		})
	}
}

func TestQuoting(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{"two words", `two words`},
		{"/bin/sh", `/bin/sh`},
		{"64Mi", `64Mi`},
		{"--dry-run", `--dry-run`},
		{"", `""`},
		{"no", `"no"`},
		{"Null", `"Null"`},
		{"0755", `"0755"`},
		{"alpine:3", `"alpine:3"`},
		{"${{ params.a }}", `"${{ params.a }}"`},
		{`say "hi"`, `'say "hi"'`},
		{`it's "hi"`, `"it's \"hi\""`},
	} {
		got, err := render.YAML(marshal(t, map[string]string{"a": test.text}))
		if want := "{a: " + test.want + "}\n"; err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", test.text, got, err, want)
		}
	}
}

func TestTheYAMLReadsBackAsTheSameJSON(t *testing.T) {
	for _, text := range []string{
		"", " ", "y", "OFF", "~", "null", "1e3", "0x1F", "1_000", "12:30", ".inf", "2027-01-01", "5m",
		"-", "---", "a: b", "a #b", "a, b", "*a", "&a", "!a", "{{a}}", `\`, `'"`, "é さ", "\x00", "\u2028",
		"a\nb", "a\nb\n", "a\n\n\n", "\na", "  a\nb", "\ta\nb", "a \nb", "a\r\nb\r\n", "a\n---\nb", "a\n\tb",
	} {
		g := NewWithT(t)
		object := marshal(t, map[string]any{"value": text, "list": []string{text}, "key": map[string]int{text: 1}})
		document, err := render.YAML(object)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(yaml.YAMLToJSONStrict([]byte(document))).To(MatchJSON(object), "%q became\n%s", text, document)
	}
}

func TestInvalidJSONIsAnError(t *testing.T) {
	for _, object := range []string{``, `{"a": 1`, `{"a": }`, `{"a": [1}`} {
		if got, err := render.YAML([]byte(object)); err == nil {
			t.Errorf("%q: got %q, want an error", object, got)
		}
	}
}

func marshal(t *testing.T, value any) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return data
}
