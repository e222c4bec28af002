package cli_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	service "windlass.dev/windlass/examples/delegate-service"
)

const wordReport = `report<<EOF
11 words in 2 files under `

const wordCharts = `

Words of 3 to 6 letters
  the                   4 ##############################
  anchor                2 ###############

Words of 7 to 24 letters
  windlass              3 ##############################
EOF
`

// result is the expected result of an example. out is a pattern for its whole output, and log for a part of its log.
type result struct {
	args     []string
	code     int
	out, log string
}

func exactly(lines ...string) string { return regexp.QuoteMeta(strings.Join(lines, "\n") + "\n") }

// results returns the expected result of each example that runs without user input.
func results(url, delegate, texts string) map[string]result {
	return map[string]result{
		"hello.yaml": {log: exactly("[greet] | Hello from Windlass")},
		"params-and-outputs.yaml": {
			out: exactly("length=11", "text<<EOF", "Hello, Ada!", "Hello, Ada!", "EOF"),
			log: `\[compose\] Succeeded`,
		},
		"conditions.yaml": {out: exactly("audit=Failed", "backUp=Skipped"), log: `\[back-up\] Skipped: `},
		"retry-and-timeout.yaml": {
			out: exactly(`setbacks=["ExitCode","TimedOut"]`),
			log: exactly("[flaky] | connection refused"),
		},
		"stage-alone.yaml": {out: exactly("answer=42"), log: exactly("] | 42")},
		"steps.yaml":       {out: exactly("first=anchor", "lines=3"), log: exactly("[tidy/sort] | anchor")},
		"artifacts.yaml":   {out: exactly("song=HEAVE AWAY HAUL AWAY")},
		"cache.yaml":       {out: exactly("second=Cached"), log: exactly("[first] | compiling")},
		"large-values.yaml": {
			out: `count=100000\nids=\[1,2,[\d,]+,100000\]\n`,
			log: exactly("[sample#1] | checking 80000"),
		},
		"delegate.yaml": {args: []string{"-p", "url=" + delegate}, out: exactly("words=4")},
		"http.yaml": {
			args: []string{"-p", "url=" + url + "/a?b=c"},
			out:  exactly("length=4", "status=200"),
			log:  "has 4 characters",
		},
		"word-frequency.yaml": {
			args: []string{"-p", "dir=" + texts, "-p", "top=2"},
			out:  regexp.QuoteMeta(wordReport + texts + wordCharts),
			log:  `\[count\] Succeeded in \S+: 2 items`,
		},
		"loops.yaml": {
			out: exactly("failed=[0]", "quotients=[28,null,21]"),
			log: `\[divide#2\] Failed (?s:.*): 4 items, 1 failed, 1 skipped`,
		},
		"checkpoint.yaml": {log: exactly("[train] | starting after epoch 4")},
		"sweep.yaml":      {out: exactly(`problems=["8: exit code 3"]`, "rate=2"), log: "best:model with rate 2"},
		"reuse.yaml":      {out: exactly("largest=39601")},
		"matrix.yaml": {
			out: exactly(`binaries=["app-linux-amd64","app-linux-arm64","app-darwin-arm64"]`),
			log: exactly("[build#3] | app-darwin-arm64"),
		},
		"templates.yaml": {
			out: exactly(`calls=["AHOY, ARGO","AHOY, BEAGLE"]`),
			log: exactly("[fleet#1/call] | AHOY, BEAGLE"),
		},
		"recursion.yaml": {out: exactly("odd=5"), log: exactly("[reduce/again/again/halve] | 5")},
		"finally.yaml": {
			args: []string{"-p", "fail=true"},
			code: 1,
			log:  exactly("[alert] | these failed: test"),
		},
		"run-policy.yaml": {
			code: 1,
			log:  `\[compile\] Succeeded in \S+ \(attempt 2\)(?s:.*)\[soak\] Cancelled`,
		},
		"targets.yaml": {
			out: exactly("table=sales-2024-02-29"),
			log: exactly("[publish] Omitted: no target needs it"),
		},
		"params-from-configmap.yaml": {log: exactly("[scale] | 3 replicas in eu-west")},
		"locks.yaml":                 {log: `(?s)(/deploy\] \| deployed.*){2}`},
		"pod.yaml":                   {log: exactly("[crunch] | team deck, tier batch")},
		"webhook.yaml":               {out: exactly("built=main at HEAD"), log: "Workflow webhook is not stored"},
		"cron.yaml": {
			out: `archive=manual-\d{4}-\d\d-\d\d\.tar\n`,
			log: "Workflow cron is not stored",
		},
	}
}

func TestExamples(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ahoy")
	}))
	t.Cleanup(server.Close)
	texts := filepath.Join(t.TempDir(), "it's a folder")
	g.Expect(os.MkdirAll(filepath.Join(texts, "sub"), 0o750)).To(Succeed())
	g.Expect(os.Symlink("nowhere", filepath.Join(texts, "dangling"))).To(Succeed())
	for name, text := range map[string]string{
		"a b.txt":  "The windlass lifts the anchor; the WINDLASS",
		"sub/c.md": "is the anchor-windlass\r\n",
		"binary":   "\x00the the the",
	} {
		g.Expect(os.WriteFile(filepath.Join(texts, name), []byte(text), 0o600)).To(Succeed())
	}

	delegate := httptest.NewServer(http.HandlerFunc(service.Accept))
	t.Cleanup(delegate.Close)
	examples := results(server.URL, delegate.URL, texts)
	paths, err := filepath.Glob("../../examples/*.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(paths).To(HaveLen(len(examples) + len(interactiveExamples)))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			if attend := interactiveExamples[filepath.Base(path)]; attend != nil {
				attend(t, g, path)
				return
			}
			example, known := examples[filepath.Base(path)]
			g.Expect(known).To(BeTrue(), "%s has no expected result", path)
			got := newSandbox(t).run(t, "", append(example.args, path)...)
			g.Expect(got).To(And(
				HaveField("Code", example.code),
				HaveField("Out", MatchRegexp("^"+example.out+"$")),
				HaveField("Err", MatchRegexp(example.log)),
			))
		})
	}
}
