package manual

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// The tutorial's tests are worth something only if a page that is wrong makes them fail.
func TestFollowComparesCommandsWithThePage(t *testing.T) {
	t.Parallel()
	const files = "## Before\n```yaml\n# a.yaml\none: 1\n```\n```console\n$ false\n```\n" +
		"## Here\n```yaml\n# a.yaml, continued\ntwo: 2\n```\n"
	for name, test := range map[string]struct{ console, wantError string }{
		"a continued file":      {console: "$ cat a.yaml\ntwo: 2\none: 1"},
		"times and names":       {console: "$ echo run-x7k2p took 1.5s\nrun-b4c5d  took under 1s"},
		"an ellipsis":           {console: "$ echo a b \\\n  c\na ... c"},
		"an expected exit code": {console: "$ exit 3\n$ echo $?\n3"},
		"another exit code":     {console: "$ exit 3", wantError: "exited with 3 instead of 0"},
		"a missing line":        {console: "$ echo a\na\nb", wantError: `did not print the line "b"`},
		"only a part of a line": {console: "$ echo errors=12\nerrors=1", wantError: "did not print"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			page := parsePage("page.md", files+"```console\n"+test.console+"\n```\n")
			reader := Reader{Dir: t.TempDir(), Script: strings.TrimSpace}

			err := reader.Follow(t.Context(), page, "Here")

			if test.wantError == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(test.wantError)))
			}
		})
	}
}

func TestFollowRefusesASectionWithoutCommands(t *testing.T) {
	t.Parallel()
	page := parsePage("page.md", "## Renamed\n```console\n$ true\n```\n")
	err := Reader{Dir: t.TempDir(), Script: strings.TrimSpace}.Follow(t.Context(), page, "Here")
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("has no commands")))
}
