package cli_test

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestWhyNamesTheHolderOfALock(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	const stageWithLock = `{stages: [{name: migrate, locks: [{name: db}], container: {image: x, script: "sleep 600"}}]}`
	const runWithLock = `{locks: [{name: db}], stages: [{name: s, sleep: 0s}]}`
	why := func(run string) func() outcome {
		return func() outcome { return box.do(t, "why", run) }
	}

	box.run(t, inline("name: holder", stageWithLock), "-", "--detach")
	g.Eventually(why("holder")).Should(says(0, `^Stage migrate is running`))
	box.run(t, inline("name: stage-waits", stageWithLock)+inline("name: run-waits", runWithLock), "-", "--detach")

	const holder = `is waiting for lock db, whose limit is 1\. The lock is held by stage migrate of run holder\.$`
	g.Eventually(why("stage-waits")).Should(says(0, `^Stage migrate `+holder))
	g.Eventually(why("run-waits")).Should(says(0, `^It `+holder))
	g.Expect(box.do(t, "terminate", "stage-waits", "run-waits", "holder")).To(says(0))
}

func TestWhySaysThatTheWorkflowHasChanged(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	broken := object("Workflow", "name: w", `{stages: [{name: s, fail: broken}]}`)
	fixed := object("Workflow", "name: w", `{stages: [{name: s, sleep: 0s}]}`)

	g.Expect(box.run(t, broken+object("WorkflowRun", "name: r", "{workflowRef: {name: w}}"), "-")).To(says(1))
	g.Expect(box.do(t, "why", "r")).To(And(says(0, "broken"), Not(says(0, "has changed"))))

	g.Expect(box.run(t, fixed, "-", "--apply")).To(says(0))
	g.Expect(box.do(t, "why", "r")).To(says(0, `^Workflow w has changed since the run began\..* so does a rerun\.`))
}

func TestACancellationIsSaidOnceInEachLine(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	box.run(t, inline("name: r", `{stages: [{name: s, sleep: 1h}]}`), "-", "--detach")
	g.Eventually(func() outcome { return box.do(t, "list") }).Should(says(0, "Sleep"))
	g.Expect(box.do(t, "stop", "r")).To(says(0))

	const repeated = `(?i)cancelled.*cancelled`
	g.Expect(box.do(t, "watch", "r")).To(And(says(4, `r Cancelled .*by a request`), Not(says(4, repeated))))
	g.Expect(box.do(t, "why", "r")).To(And(says(0, `^It was cancelled by a request`), Not(says(0, repeated))))
}
