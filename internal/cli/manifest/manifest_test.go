package manifest_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"windlass.dev/windlass/internal/cli/manifest"
)

const (
	clean = `apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata: {name: one}
spec:
  params:
    id: 9007199254740993
    text: |
      naïve
      ---
`
	asJSON = `{"apiVersion":"windlass.dev/v1alpha1","kind":"WorkflowRun","metadata":{"name":"one"},` +
		`"spec":{"params":{"id":9007199254740993,"text":"naïve\n---\n"}}}`
	anchored = `apiVersion: windlass.dev/v1alpha1
kind: WorkflowRun
metadata: {name: one}
spec:
  params:
    <<: &base {id: 1, text: "naïve\n---\n"}
    id: 9007199254740993
`
)

func read(text string) ([]manifest.Object, error) {
	objects, errs := manifest.Read([]string{"-"}, strings.NewReader(text))
	return objects, errors.Join(errs...)
}

func TestEveryWayToSaveAFileGivesTheSameObjects(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	const bom = "\xef\xbb\xbf"
	for name, c := range map[string]struct {
		text    string
		objects int
	}{
		"clean":           {clean, 1},
		"CRLF":            {strings.ReplaceAll(clean+"---\n"+clean, "\n", "\r\n"), 2},
		"CR":              {strings.ReplaceAll(clean+"---\n"+clean, "\n", "\r"), 2},
		"BOM":             {bom + "---\n" + clean, 1},
		"UTF-16":          {utf16, 1},
		"empty documents": {"---\n---\n# nothing\n--- # next\n" + clean + "---\n\n---\n" + clean + "---", 2},
		"anchors":         {anchored, 1},
		"JSON":            {bom + strings.ReplaceAll(asJSON, `{"`, "{\r\n\t\""), 1},
		"JSON stream":     {asJSON + "\n" + asJSON, 2},
		"nested Lists": {
			`{"apiVersion":"v1","kind":"List","items":[` + asJSON +
				`,{"apiVersion":"v1","kind":"List","items":[` + asJSON + `]}]}`,
			2,
		},
		"YAML List": {"apiVersion: v1\nkind: List\nitems:\n- " + asJSON, 1},
		"nothing":   {"", 0},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects, err := read(c.text)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(objects).To(HaveLen(c.objects))
			for _, object := range objects {
				g.Expect(object.MarshalJSON()).To(BeEquivalentTo(asJSON + "\n"))
			}
		})
	}
}

func TestBadInputGetsAPositionAndAdvice(t *testing.T) {
	for name, c := range map[string]struct{ text, want string }{
		"syntax": {clean + "---\nkind: Stage\nwhen: a: b\n", "12:1: mapping values are not allowed"},
		"indent": {
			"kind: Stage\nspec:\n  steps:\n    - name: a\n      image: i\n   - name: b\nmore: 1\n",
			"6:4: did not find expected key",
		},
		"alias": {"kind: Stage\nspec:\n  a: *nope\n  b: 1\n", "3:3: unknown anchor"},
		"forgotten separator": {
			clean + clean,
			`10:1: mapping key "apiVersion" already defined at line 1: remove one, or put a line of ---`,
		},
		"no kind":       {clean + "---\napiVersion: v1\n", "11:1: kind is missing"},
		"no apiVersion": {"kind: Stage\n", "1:1: apiVersion is missing from the Stage"},
		"prose":         {"just some words\n", "1:1: not a Kubernetes object"},
		"list item": {
			"apiVersion: v1\nkind: List\nitems: [" + asJSON + ", 3]",
			fmt.Sprintf("3:%d: not a Kubernetes object", len([]rune(asJSON))+11),
		},
		"cut JSON": {asJSON[:50], "1:51: the JSON ends too soon"},
		"Latin-1":  {strings.ReplaceAll(asJSON, "ï", "\xef"), " the text is not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(c.text)
			NewWithT(t).Expect(err).To(MatchError(HavePrefix("standard input:" + c.want)))
		})
	}
}

func TestFoldersAreReadInOrderAndEachFileOnce(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"flows/b.yml": clean, "flows/a.json": asJSON, "flows/deep/c.YAML": clean, "flows/broken.yaml": "a: [",
		"flows/README.md": "# prose", "flows/params.yaml": "size: 3", "flows/.git/x.yaml": "a: [", "pipeline": clean,
	} {
		g.Expect(os.MkdirAll(filepath.Dir(path), 0o750)).To(Succeed())
		g.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	}
	objects, errs := manifest.Read([]string{"flows", "./flows/b.yml", "missing.yaml", "pipeline"}, nil)
	g.Expect(objects).To(HaveExactElements(
		HaveField("File", "flows/a.json"),
		HaveField("File", "flows/b.yml"),
		HaveField("File", "flows/deep/c.YAML"),
		HaveField("File", "pipeline")))
	g.Expect(errs).To(HaveExactElements(
		MatchError(HavePrefix("flows/broken.yaml:1:1: ")), MatchError("missing.yaml: no such file or directory")))
}
