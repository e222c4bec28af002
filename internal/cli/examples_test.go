package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

const wordReport = `report<<EOF
11 words, 5 distinct, in 2 files under `

const wordCharts = `

Words of 3 to 6 letters
  the                   4 ##############################
  anchor                2 ###############

Longer words
  windlass              3 ##############################
EOF
`

func TestExamples(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ahoy") }))
	t.Cleanup(server.Close)
	texts := filepath.Join(t.TempDir(), "it's a folder")
	g.Expect(os.MkdirAll(filepath.Join(texts, "sub"), 0o750)).To(Succeed())
	g.Expect(os.Symlink("nowhere", filepath.Join(texts, "dangling"))).To(Succeed())
	for name, text := range map[string]string{
		"a b.txt": "The windlass lifts the anchor; the WINDLASS", "sub/c.md": "is the anchor-windlass\r\n", "binary": "\x00the the the",
	} {
		g.Expect(os.WriteFile(filepath.Join(texts, name), []byte(text), 0o600)).To(Succeed())
	}

	examples := map[string]struct {
		args     []string
		out, log string
	}{
		"hello.yaml":              {log: "[greet] | Hello from Windlass\n"},
		"params-and-outputs.yaml": {out: "length=11\ntext<<EOF\nHello, Ada!\nHello, Ada!\nEOF\n", log: "[compose] Succeeded"},
		"conditions.yaml":         {out: "audit=Failed\nbackUp=Skipped\n", log: "[back-up] Skipped: "},
		"retry-and-timeout.yaml":  {out: `setbacks=["ExitCode","TimedOut"]` + "\n", log: "[flaky] | connection refused\n"},
		"stage-alone.yaml":        {out: "answer=42\n", log: "] | 42\n"},
		"steps.yaml":              {out: "first=anchor\nlines=3\n", log: "[tidy/sort] | anchor\n"},
		"http.yaml":               {args: []string{"-p", "url=" + server.URL + "/a?b=c"}, out: "length=4\nstatus=200\n", log: "has 4 characters"},
		"word-frequency.yaml":     {args: []string{"-p", "dir=" + texts, "-p", "top=2"}, out: wordReport + texts + wordCharts, log: "[report] Succeeded"},
	}
	paths, err := filepath.Glob("../../examples/*.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(paths).To(HaveLen(len(examples)))
	for _, path := range paths {
		example, known := examples[filepath.Base(path)]
		g.Expect(known).To(BeTrue(), "%s has no expected result", path)
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			got := newSandbox(t).run(t, "", append(example.args, path)...)
			NewWithT(t).Expect(got).To(And(HaveField("Code", 0), HaveField("Out", example.out), HaveField("Err", ContainSubstring(example.log))))
		})
	}
}
