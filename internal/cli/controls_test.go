package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAStoredWorkflowRunsWithTypedParams(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	g.Expect(box.run(t, object("Workflow", "name: w", `
  params:
    - {name: version, default: ""}
    - {name: count, type: integer, default: 0}
    - {name: sites, type: array, default: []}
  stages: [{name: s, sleep: 0s}]
  outputs: [{name: all, value: "${{ [params.version, params.count + 1, params.sites] }}"}]`), "-")).To(says(0))
	params := file(t, "params.yaml", "\ufeffversion: 1.10\r\ncount: 1\r\nsites: [a, 2]\r\n")
	g.Expect(box.run(t, "", "-w", "w", "--params-file", params, "-p", "count=4").Out).
		To(Equal(`all=["1.10",5,["a",2]]` + "\n"))
	g.Expect(box.do(t, "resubmit", "@latest", "-p", "version=2").Out).To(Equal(`all=["2",5,["a",2]]` + "\n"))

	name := strings.TrimSpace(box.run(t, "", "-w", "w", "--detach").Out)
	g.Expect(box.do(t, "wait", name)).
		To(And(says(0, "^WorkflowRun "+name+" Succeeded"), HaveField("Out", `all=["",1,[]]`+"\n")))
	g.Expect(box.run(t, "", "-w", "w", "-d", "-o", "yaml")).To(says(0, "^kind: WorkflowRun$"))
	g.Expect(box.run(t, "", "-w", "w", "-p", "count=many")).To(says(2, `spec\.params\.count: `))
	g.Expect(box.run(t, "", "-w", "v")).To(says(2, `has no Workflow "v"`))
	g.Expect(box.run(t, "", "w")).To(says(2, "write --workflow w"))
}

func TestApprovalsAreAnswered(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	const spec = `{
  templates: [{name: ask, approval: {}}],
  outputs: [{name: share, value: "${{ stages.ship.outputs.percent }}"}],
  stages: [
    {name: ship, approval: {prompt: "Ship?"}, outputs: [{name: percent, type: integer}]},
    {name: sites, forEach: [a, b, c], uses: {template: ask}}]}`
	box.run(t, inline("name: r", spec), "-", "-d")
	g.Eventually(func() outcome { return box.do(t, "approve", "r", "--set", "percent=x") }).
		Should(says(2, "4 stages wait for approval: name one, such as ship, sites#0/ask"))
	g.Expect(box.do(t, "why", "r")).
		To(says(0, `^Run r is waiting\.`, `Ship\?\n  To approve: windlass approve r ship --set 'percent=0'`))
	g.Expect(box.do(t, "wait", "r", "--timeout", "300ms")).
		To(says(124, "not ended after 300ms", "goes on in the cluster"))

	g.Expect(box.do(t, "approve", "r", "ship", "--set", "percent=x")).To(says(2, "percent"))
	g.Expect(box.do(t, "approve", "r", "ship", "--set", "percent=25")).To(says(0, "^ship approved"))
	g.Expect(box.do(t, "reject", "r", "ship")).To(says(2, "has already been answered"))
	g.Expect(box.do(t, "reject", "r", "sites#1", "-m", "too soon")).To(says(0, "^sites#1/ask rejected"))
	g.Expect(box.do(t, "approve", "r", "--all").Out).To(Equal("sites#0/ask approved\nsites#2/ask approved\n"))
	g.Expect(box.do(t, "watch", "r")).To(says(1, "too soon", "^share=25$"))
}

func TestRunControlsReachTheSelectedRuns(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	const spec = `{stages: [{name: s, sleep: 1h}], finally: [{name: tidy, sleep: 0s}]}`
	box.run(t, inline("name: a, labels: {team: deck}", spec)+inline("name: b", spec), "-", "-d")
	g.Eventually(func() outcome { return box.do(t, "list") }).Should(says(0, "^a .*Sleep", "^b .*Sleep"))
	g.Expect(box.do(t, "suspend", "a", "a").Out).To(Equal("a suspended\n"))
	g.Eventually(func() outcome { return box.do(t, "why", "a") }).Should(says(0, "To resume: windlass resume a"))
	g.Eventually(func() string { return box.do(t, "list", "--phase", "Waiting", "-o", "name").Out }).
		Should(Equal("workflowrun.windlass.dev/a\n"))
	g.Expect(box.do(t, "resume", "workflowrun.windlass.dev/a", "b").Out).To(Equal("a resumed\nb is not suspended\n"))
	g.Expect(box.do(t, "stop")).To(says(2, "either name runs, or choose them"))
	g.Expect(box.do(t, "delete", "-w", "", "--phase", "Running")).To(says(2, "--workflow is blank"))
	g.Expect(box.do(t, "delete", "-l", " ")).To(says(2, "--selector is blank"))
	g.Expect(box.do(t, "delete", "b", "c")).To(says(2, `no WorkflowRun "c"`))
	g.Expect(box.do(t, "delete", "--all", "--dry-run")).To(says(0, `^a deleted \(dry run\)`))

	g.Expect(box.do(t, "stop", "-l", "team=deck").Out).To(Equal("a is stopping\n"))
	g.Expect(box.do(t, "terminate", "b").Out).To(Equal("b is terminating\n"))
	g.Expect(box.do(t, "watch", "a", "b")).To(says(4, `^\[a/tidy\] Succeeded`, `^\[b/tidy\] Omitted`))
	g.Expect(box.do(t, "suspend", "a")).To(says(2, "has already ended: it is Cancelled"))
	g.Expect(box.do(t, "stop", "--all")).To(says(0, "No run to stop"))
	g.Expect(box.do(t, "delete", "--phase", "Cancelled")).To(says(0, "^a deleted", "^b deleted"))
	g.Eventually(func() outcome { return box.do(t, "list") }).Should(says(0, "No runs"))
}

func TestARerunKeepsWhatSucceeded(t *testing.T) {
	t.Parallel()
	g, box, fixed := NewWithT(t), newSandbox(t), filepath.Join(t.TempDir(), "fixed")
	g.Expect(box.run(t, inline("name: r", `{stages: [{name: a, container: {image: x, script: "echo built"}},
  {name: b, needs: [a], container: {image: x, script: "cat `+fixed+`"}}]}`), "-")).To(says(1))
	g.Expect(os.WriteFile(fixed, []byte("mended\n"), 0o600)).To(Succeed())
	g.Expect(box.do(t, "rerun", "r")).To(And(says(0, `^\[b\] \| mended`), Not(says(0, `No such file`))))
	g.Expect(box.pods(t)()).To(HaveLen(3))
	g.Expect(box.do(t, "logs", "r").Out).To(Equal("[a] | built\n[b] | mended\n"))
	g.Expect(box.do(t, "rerun", "r")).To(says(2, "name those to run again"))
	g.Expect(box.do(t, "rerun", "r", "c")).To(says(2, "rerun.stages"))
	g.Expect(box.do(t, "rerun", "r", "a")).To(says(0, `^\[a\] \| built`))
	g.Expect(box.pods(t)()).To(HaveLen(5))
}

func TestABackfillRunsEachSlotOnce(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	box.run(t, object("Workflow", "name: w", `
  params: [{name: day, default: ""}]
  triggers: [{name: daily, suspend: true, cron: {schedules: ["30 0 * * *"], timeZone: Europe/Paris},
    when: "params.day != '02'", params: {day: "${{ strftime(run.scheduledAt, '%d') }}"}}]
  stages: [{name: s, when: "params.day == '05'", fail: "nothing on the ${{ params.day }}th"}]`), "-")
	backfill := func(args ...string) outcome {
		return box.do(t, append([]string{"backfill", "w", "--from", "2024-03-02"}, args...)...)
	}
	g.Expect(backfill("--to", "2024-03-04", "--dry-run")).To(says(0,
		`^2024-03-03T00:30:00\+01:00 w-daily-20240302-2330-`,
		`03-02T00:30:00\+01:00 is passed over`))
	g.Expect(backfill("--to", "2024-03-04", "--parallel", "2")).To(says(0, `03-04T\S+ w-daily-\S+ Succeeded`))
	g.Expect(backfill("--to", "2024-03-05")).
		To(says(1, `03-03T\S+ has a run already`, `03-05T.* Failed .*nothing on the 05th`))
	g.Expect(backfill("--to", "2024-03-05", "--rerun-failed")).
		To(says(1, `03-04T\S+ has a run already`, `^WorkflowRun w-daily-20240304-2330-\S+ runs again`))
	g.Expect(strings.Fields(box.do(t, "list", "-l", "windlass.dev/backfill=daily", "-o", "name").Out)).To(HaveLen(3))
	g.Expect(backfill("--to", "March")).To(says(2, `to: "March" is not a time`))
	g.Expect(box.do(t, "backfill", "w", "--from", "1990-01-01")).To(says(2, "more than 1000 slots"))
}
