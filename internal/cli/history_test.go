package cli_test

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestARunThatItsTTLHasDeletedIsReadFromHistory(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	do := func(args ...string) func() outcome { return func() outcome { return box.do(t, args...) } }
	g.Expect(box.do(t, "list", "--history")).To(says(0, "No runs in the history of namespace"))
	const policy = "\n  archiveLogs: true\n  ttl: {succeeded: 0s, failed: 0s}"
	workflow := object("Workflow", "name: release", policy+failingWorkflow)
	for _, spec := range []string{`params: {version: first}`, `params: {version: second}, targets: [build]`} {
		run := object("WorkflowRun", "name: r", "{workflowRef: {name: release}, "+spec+"}")
		g.Expect(box.run(t, workflow+run, "-", "--detach")).To(says(0))
		g.Eventually(do("list")).Should(says(0, "No runs in"))
	}

	g.Expect(box.do(t, "list", "--history")).To(says(0, `^r +release +Succeeded .*\nr +release +Failed`))
	g.Expect(box.do(t, "get", "r")).To(says(0, `^✓ r +Succeeded`, `^  version +second`))
	page := box.do(t, "list", "--history", "--limit", "1")
	nextPage := regexp.MustCompile(`--continue (\S+)`).FindStringSubmatch(page.Err)[1]
	g.Expect(box.do(t, "list", "--history", "--continue", nextPage)).
		To(And(says(0, "Failed"), Not(says(0, "Succeeded"))))
	g.Expect(box.do(t, "list", "--history", "--continue", "2")).To(says(2, "not what a page has ended with"))

	failedUIDs := box.do(t, "list", "--history", "--phase", "Failed", "-o", "jsonpath={.items[*].metadata.uid}").Out
	first := strings.TrimSpace(failedUIDs)
	g.Expect(box.do(t, "list", "--history", "-o", "wide")).To(says(0, first))
	g.Expect(box.do(t, "why", first)).
		To(And(says(0, `exit code 1\n  \| site 1 try 2`, "windlass resubmit "+first), Not(says(0, "rerun"))))
	g.Expect(box.do(t, "logs", first, "deploy#1/push").Out).To(Equal("site 1 try 1\nsite 1 try 2\n"))
	download := func() outcome { return box.do(t, "artifacts", "download", first, "--dir", t.TempDir()) }
	g.Eventually(download).Should(says(2, "is gone: an artifact is deleted with its run"))
	g.Expect(box.do(t, "rerun", "r")).To(says(2, "only in history"))
	g.Expect(box.do(t, "get", "absent")).To(says(2, "absent"))

	again := strings.TrimSpace(box.do(t, "resubmit", first, "--detach").Out)
	g.Eventually(do("get", again)).Should(says(0, `^  version +first`))
}
