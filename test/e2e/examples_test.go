//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

// course is how an example goes, where it does more than succeed.
type course struct {
	args []string
	code int
	// cues holds, for each kubectl command in its comments, the output that a person would wait for.
	cues []string
	says string
}

var courses = map[string]course{
	"http.yaml":               {args: []string{"-p", "url=http://witness/cgi-bin/mark"}},
	"ci.yaml":                 {args: []string{"-p", `source={"archive": "Tar", "http": {"url": "http://witness/source.tgz"}}`}, says: "unit C.UTF-8 ok\napi C.UTF-8 ok"},
	"word-frequency.yaml":     {args: []string{"-p", "files=3"}, says: `[1-9]\d* words in 3 files under /etc`},
	"loops.yaml":              {says: `quotients=\[28,null,21\]`},
	"run-policy.yaml":         {code: 1, says: `\[soak\] Cancelled`},
	"approval.yaml":           {cues: []string{"to approve"}, says: "rolling out to 25%"},
	"suspend-and-cancel.yaml": {code: 4, cues: []string{"to resume", "sleeping"}, says: "after a run that is Cancelled"},
	"rerun.yaml":              {code: 1, cues: []string{"WorkflowRun rerun Failed", "", ""}, says: "there is no target"},
}

// publishSource gives ci.yaml something to test.
const publishSource = `cd /tmp; printf '#!/bin/sh\necho $SUITE $LOCALE $(wget -qO- $SERVICE/health)' > test.sh; chmod +x test.sh; tar czf /site/source.tgz test.sh`

// playPerson runs the kubectl commands in an example's comments, as they stand, each at its cue.
func playPerson(ctx context.Context, path string, cues []string, said *gbytes.Buffer) {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	commands := regexp.MustCompile(`(?m)^# {3}(kubectl .+)$`).FindAllStringSubmatch(string(text), -1)
	Expect(commands).To(HaveLen(len(cues)))
	for i, command := range commands {
		Eventually(said.Contents).Should(MatchRegexp(cues[i]))
		script := `kubectl() { command kubectl --namespace "$0" "$@"; }; ` + command[1]
		output, err := exec.CommandContext(ctx, "sh", "-c", script, space.Name).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	}
}

var _ = Describe("The CLI, installed outside the checkout", Ordered, ContinueOnFailure, func() {
	var home string
	BeforeAll(func(ctx context.Context) {
		home = GinkgoT().TempDir()
		output, err := exec.CommandContext(ctx, "go", "build", "-o", home, "../../cmd/windlass").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
	})

	examples, _ := filepath.Glob("../../examples/*.yaml") // the pattern is sound
	onCluster, _ := filepath.Glob("../../examples/cluster/*.yaml")
	for _, example := range append(examples, onCluster...) {
		It("runs "+filepath.Base(example), func(ctx context.Context) {
			path, err := filepath.Abs(example)
			Expect(err).NotTo(HaveOccurred())
			want, said := courses[filepath.Base(example)], gbytes.NewBuffer()
			if strings.Contains(strings.Join(want.args, ""), "//witness/") {
				witness()
				kubectl("exec", "witness", "--", "sh", "-ec", publishSource)
			}
			command := exec.CommandContext(ctx, "./windlass", append([]string{"run", "--namespace", space.Name, path}, want.args...)...)
			command.Dir = home
			both := io.MultiWriter(said, GinkgoWriter)
			session, err := gexec.Start(command, both, both)
			Expect(err).NotTo(HaveOccurred())
			playPerson(ctx, path, want.cues, said)
			Eventually(session).Should(gexec.Exit(want.code))
			Expect(string(said.Contents())).To(MatchRegexp(cmp.Or(want.says, "Succeeded")))
		})
	}
})
