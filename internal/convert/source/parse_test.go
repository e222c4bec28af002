package source_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/convert/source"
)

// mustParse returns the only document of a valid file named f.
func mustParse(t *testing.T, text string) *source.Node {
	t.Helper()
	var log source.Log
	documents := source.Parse("f", []byte(text), &log)
	if len(documents) != 1 || len(log.Findings()) > 0 {
		t.Fatalf("got %d documents and the findings %v", len(documents), log.Findings())
	}
	return documents[0]
}

func TestPositionsAreTheSameInEveryEncoding(t *testing.T) {
	const text = "a: 1\nenv:\n  - name: x\n    value: |\n      one\n      two\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
	for name, file := range map[string]string{
		"LF":           text,
		"CRLF":         strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(text, "\n", "\r"),
		"UTF-8 BOM":    "\ufeff" + text,
		"UTF-16LE BOM": utf16,
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			document := mustParse(t, file)
			for path, want := range map[string]string{
				"a":             "f:1:1",
				"env":           "f:2:1",
				"env[0]":        "f:3:5",
				"env[0].value":  "f:4:5",
				"env[0].absent": "f:3:5",
				"env[1].value":  "f:2:1",
			} {
				g.Expect(document.Find(path).Position.String()).To(Equal(want), path)
			}
			g.Expect(document.Find("env[0].value").Text()).To(Equal("one\ntwo\n"))
		})
	}
}

func TestValues(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"YAML 1.1 booleans":       {`[yes, Off, "yes"]`, `[true,false,"yes"]`},
		"numbers":                 {`[0755, 1.5, 9007199254740993, "1"]`, `[493,1.5,9007199254740993,"1"]`},
		"a date is text":          {`[2027-01-01]`, `["2027-01-01"]`},
		"a name is not a boolean": {`{name: n, value: n}`, `{"name":"n","value":false}`},
		"an alias":                {`{a: &x [1], b: *x}`, `{"a":[1],"b":[1]}`},
		"own keys win over <<":    {`{a: 1, <<: {a: 2, b: 2, c: 2}, b: 1}`, `{"a":1,"b":1,"c":2}`},
		"the first merged map wins": {
			`[&x {a: 1}, {<<: [*x, {a: 2, b: 2}]}]`,
			`[{"a":1},{"a":1,"b":2}]`,
		},
		"empty documents are skipped": {"---\n# nothing\n---\na: 1\n---\n", `{"a":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(mustParse(t, test.text).TextOrJSON()).To(Equal(test.want))
		})
	}
}

func TestInvalidFiles(t *testing.T) {
	// Each line has ten times the values of the line before it.
	const nestedAliases = `
- &a [[], [], [], [], [], [], [], [], [], []]
- &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a]
- &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b]
- &d [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c]
- &e [*d, *d, *d, *d, *d, *d, *d, *d, *d, *d]
- [*e, *e, *e, *e, *e, *e, *e, *e, *e, *e]`
	for name, test := range map[string]struct {
		text, want    string
		wantDocuments int
	}{
		"bad syntax":           {text: "a: 1\nb: c: d", want: "f:2: not valid YAML"},
		"a repeated key":       {text: "a: 1\na: 2", want: `f:2: the key "a" is repeated`},
		"an unquoted tag":      {text: "a: {{b}}", want: "f:1: a key must be text"},
		"merging a scalar":     {text: "<<: 1", want: "f:1: only a map can be merged"},
		"Latin-1":              {text: "a: caf\xe9", want: "f: the text is not UTF-8"},
		"too many bytes":       {text: strings.Repeat("#", source.MaxBytes+1), want: "f: the file is over the limit"},
		"too many values":      {text: nestedAliases, want: "over the limit of 1,000,000 values"},
		"too many levels":      {text: nestedLists(202), want: "or 200 levels"},
		"an alias of itself":   {text: "a: &a [*a]", want: "or 200 levels"},
		"a bad later document": {text: "a: 1\n---\nb: 1\nb: 2\n---\nc: 1", want: "f:4: the key", wantDocuments: 1},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var log source.Log
			g.Expect(source.Parse("f", []byte(test.text), &log)).To(HaveLen(test.wantDocuments))
			g.Expect(log.Failed()).To(BeTrue())
			g.Expect(log.Findings()).To(HaveExactElements(HaveField("String()", ContainSubstring(test.want))))
		})
	}
}

func TestTheDeepestNestingIsAccepted(t *testing.T) {
	text := nestedLists(201) // The document itself is level 0.
	NewWithT(t).Expect(mustParse(t, text).TextOrJSON()).To(Equal(text))
}

func nestedLists(count int) string { return strings.Repeat("[", count) + strings.Repeat("]", count) }

func TestEmbeddedYAMLHasThePositionOfItsString(t *testing.T) {
	g := NewWithT(t)
	manifest := mustParse(t, "a: 1\nmanifest: |\n  b: 1\n  c: {d: 2}\n").Get("manifest")

	embedded, err := source.ParseEmbedded(manifest.Text(), manifest)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(embedded.Get("c", "d").Position.String()).To(Equal("f:2:1"))

	_, err = source.ParseEmbedded("a: 1\n---\nb: 2", manifest)
	g.Expect(err).To(MatchError(ContainSubstring("it has 2 documents")))
}
