package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestRerunAndResubmitTakeASelection(t *testing.T) {
	t.Parallel()
	g, box, fixed := NewWithT(t), newSandbox(t), filepath.Join(t.TempDir(), "fixed")
	newRun := func(name, team, script string) string {
		return object("WorkflowRun", "name: "+name+", labels: {team: "+team+"}", "{workflow: "+scripted(script)+"}")
	}
	failsUntilFixed := "test -e " + fixed
	g.Expect(box.run(t, newRun("a", "web", failsUntilFixed)+newRun("b", "web", failsUntilFixed)+
		newRun("good", "web", "true")+newRun("other", "data", failsUntilFixed), "-")).To(says(1))

	g.Expect(strings.Fields(box.do(t, "rerun", "-l", "team=web", "--dry-run").Out)).To(ConsistOf("a", "b"))
	g.Expect(box.do(t, "rerun", "a", "-l", "team=web")).To(says(2, "either name a run"))
	g.Expect(box.do(t, "rerun", "a", "-l", "")).To(says(2, "--selector is blank"))
	g.Expect(box.do(t, "resubmit", "a", "--dry-run")).To(says(2, "lists the runs of a selection"))

	g.Expect(os.WriteFile(fixed, nil, 0o600)).To(Succeed())
	g.Expect(box.do(t, "rerun", "-l", "team=web")).To(says(0, "a runs again", "b runs again"))
	g.Expect(box.do(t, "rerun", "-l", "team=web")).To(says(0, "No run to repeat"))
	g.Expect(box.do(t, "resubmit", "--phase", "Failed")).To(says(0, `^WorkflowRun other-\S+ created`))
	g.Expect(strings.Fields(box.do(t, "list", "--phase", "Succeeded", "-o", "name").Out)).To(HaveLen(4))
}
