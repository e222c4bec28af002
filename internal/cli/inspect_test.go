package cli_test

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"windlass.dev/windlass/internal/cli"
)

// failingWorkflow fails within the second item of a loop of nested runs, after two attempts.
const failingWorkflow = `
  params: [{name: version, default: "1.10"}]
  templates:
    - name: deploy
      params: [{name: site, type: integer}]
      stages:
        - name: push
          retry: {limit: 1, backoff: {initial: 1ms}}
          container:
            image: x
            script: 'echo "site ${{ params.site }} try ${{ attempt }}"; test ${{ params.site }} != 1'
        - {name: check, needs: [push], sleep: 0s}
  stages:
    - name: build
      container:
        image: x
        script: 'mkdir "$OUTPUTS/dist"; echo app >"$OUTPUTS/dist/app"; seq 30000 >"$OUTPUTS/long";
          printf "one\\n\\033[2Jtwo\\n"'
      outputs: [{name: dist, type: artifact}, {name: long}]
    - {name: deploy, needs: [build], forEach: [0, 1], uses: {template: deploy}, with: {site: "${{ item }}"}}
    - {name: announce, needs: [deploy], fail: never}`

func TestInspectingARunThatFailed(t *testing.T) {
	t.Parallel()
	policies := map[string]string{
		"with its pods":          "",
		"with its logs archived": "\n  archiveLogs: true\n  podGC: OnPodCompletion",
	}
	for name, policy := range policies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, box := NewWithT(t), newSandbox(t)
			input := object("Workflow", "name: release", policy+failingWorkflow) +
				object("WorkflowRun", "name: r", "{workflowRef: {name: release}}")
			g.Expect(box.run(t, input, "-")).To(says(1, `^To see why: windlass why r -n test-`))
			if policy != "" {
				g.Eventually(box.pods(t)).Should(BeEmpty())
			}
			g.Expect(box.do(t, "get", "@latest")).To(says(0,
				`^✗ r +Failed`,
				`^├ ✓ build +Succeeded`,
				`^├ ✗ deploy .* 2/2, 1 failed`,
				`^│ └ ✗ #1`,
				`^│   ├ ✗ push .*attempt 2  exit code 1`,
				`^└ - announce +Omitted`,
				`^Workflow +release`, `^  version +1.10`))
			g.Expect(box.do(t, "get", "r", "build")).
				To(says(0, `^  dist +\(an artifact, \d+ B\)`, `^  long +\(a large string, 165 KiB\)`))
			g.Expect(box.do(t, "get", "r", "deploy#1/push", "-o", "jsonpath={.status.attempt}").Out).To(Equal("2"))
			g.Expect(box.do(t, "why", "r")).To(says(0,
				`^Run r failed\.\n\n`+
					`Stage deploy#1/push failed after 2 attempts: exit code 1\n  \| site 1 try 2\n`+
					`  It holds up deploy#1/check\.`,
				`^To run again what did not succeed: windlass rerun r -n `))
			g.Expect(box.do(t, "why", "r", "-o", "json")).To(says(0, `"path": "deploy#1/push"`, `"site 1 try 2"`))

			g.Expect(box.do(t, "logs", "r", "build").Out).To(Equal("one\n\x1b[2Jtwo\n"))
			g.Expect(box.do(t, "logs", "r", "deploy", "--item", "1").Out).
				To(Equal("[deploy#1/push] | site 1 try 1\n[deploy#1/push] | site 1 try 2\n"))
			g.Expect(box.do(t, "logs", "r", "deploy#1/push", "--attempt", "1").Out).To(Equal("site 1 try 1\n"))
			g.Expect(strings.Fields(box.do(t, "logs", "r", "-f", "--prefix=false").Out)).To(HaveLen(2 + 3*4))
			g.Expect(box.do(t, "logs", "r", "build", "--tail", "1").Out).To(HaveSuffix("two\n"))
			g.Expect(box.do(t, "graph", "r")).
				To(says(0, `s1\["deploy<br>uses deploy, loop<br>Failed 2/2"\]`, `s0 --> s1`))
		})
	}
}

func TestArtifactsAreListedAndSaved(t *testing.T) {
	t.Parallel()
	g, box, folder := NewWithT(t), newSandbox(t), t.TempDir()
	g.Expect(box.run(t, object("Workflow", "name: release", failingWorkflow), "-", "--target", "build")).To(says(0))
	g.Expect(box.do(t, "artifacts", "@latest")).To(says(0, `^build\.dist +folder`, `^build\.long +value +165 KiB`))
	g.Expect(box.do(t, "artifacts", "download", "@latest", "build", "--dir", folder)).To(says(0))
	g.Expect(os.ReadFile(filepath.Join(folder, "build.dist", "app"))).To(BeEquivalentTo("app\n"))
	g.Expect(os.ReadFile(filepath.Join(folder, "build.long"))).To(HavePrefix("1\n2\n"))
	g.Expect(box.do(t, "artifacts", "download", "@latest", "--dir", folder)).To(says(2, "build.dist exists"))
	g.Expect(box.do(t, "artifacts", "list", "@latest", "build.dost")).To(says(2, `did you mean "build.dist"`))
}

func TestALongLoopShowsItsFirstFailures(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	const spec = `{stages: [{name: big, forEach: "${{ range(22) }}",
  container: {image: x, script: "test ${{ item }} -lt 17"}}]}`
	g.Expect(box.run(t, inline("name: r", spec), "-")).To(says(1))
	g.Expect(box.do(t, "get", "r")).
		To(And(says(0, `22/22, 5 failed\n.*#17 .*\n.*#18 .*\n.*└ ✗ #19 `), Not(says(0, "#16"))))
	g.Expect(box.do(t, "get", "r", "-o", "wide")).To(says(0, "✓ #0 ", "✗ #21 "))
	g.Expect(box.do(t, "get", "r", "big#7", "-o", "jsonpath={.status.phase}").Out).To(Equal("Succeeded"))
	g.Expect(box.do(t, "logs", "r", "big#7", "--attempt", "9")).To(says(1, "no such log"))
	g.Expect(box.do(t, "list", "-o", "jsonpath={.items[9]}")).
		To(And(says(2, "--output: .*out of bounds"), Not(says(2, "forEach"))))
	g.Expect(windlass(t, "", "list", "-n", "a/b")).To(says(2, "--namespace"))
}

func TestAFailureToPrintIsNoSuccess(t *testing.T) {
	closed, out := io.Pipe()
	NewWithT(t).Expect(closed.Close()).To(Succeed())
	input := object("WorkflowRun", "name: r", "{workflowRef: {name: w}}")
	streams := genericiooptions.IOStreams{In: strings.NewReader(input), Out: out, ErrOut: io.Discard}
	NewWithT(t).Expect(cli.Main(t.Context(), []string{programName, "lint", "-"}, streams)).To(Equal(1))
}

func TestLogsSayWhenTheyWentWithThePod(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	const spec = `{archiveLogs: false, podGC: OnPodCompletion,
  stages: [{name: s, container: {image: x, script: "echo gone; false"}}]}`
	g.Expect(box.run(t, inline("name: r", spec), "-", "--logs=false")).To(says(1))
	g.Eventually(box.pods(t)).Should(BeEmpty())
	g.Expect(box.do(t, "logs", "r")).To(says(1, "went with its pod.*archiveLogs: false"))
	g.Expect(box.do(t, "why", "r")).To(says(0, "Its log cannot be shown: it went with its pod"))
}

func TestFollowedLogsHaveEachLineOnceAndEndWithTheStage(t *testing.T) {
	t.Parallel()
	g, box, gate := NewWithT(t), newSandbox(t), filepath.Join(t.TempDir(), "gate")
	script := `echo ${{ attempt }}; test ${{ attempt }} = 1 || ` +
		`until test -e ` + gate + `; do sleep 0.05; done; test ${{ attempt }} = 3`
	spec := `{stages: [{name: ask, approval: {}},
  {name: s, retry: {limit: 2, backoff: {initial: 1ms}}, container: {image: x, script: '` + script + `'}}]}`
	box.run(t, inline("name: r", spec), "-", "-d")
	g.Eventually(func() string { return box.do(t, "logs", "r", "s").Out }).Should(Equal("1\n2\n"))
	logs := start(t, "", append([]string{"logs", "r", "s", "-f"}, box.flags...)...)
	g.Eventually(logs.out).Should(gbytes.Say("1\n2\n"))
	g.Expect(os.WriteFile(gate, nil, 0o600)).To(Succeed())
	g.Expect(logs.Wait()).To(Succeed())
	g.Expect(logs.out.Contents()).To(BeEquivalentTo("1\n2\n3\n"))
}

func TestListingAndNaming(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	g.Expect(box.do(t, "list")).To(says(0, "^No runs in namespace test-"))
	g.Expect(box.do(t, "list", "-o", "json")).To(says(0, `"items": \[\]`))
	g.Expect(box.do(t, "get", "@latest")).To(says(2, "has no runs"))
	failing := inline("name: first", `{stages: [{name: check, fail: "no \e[2J"}]}`)
	g.Expect(box.run(t, failing, "-", "-l", "team=deck")).To(says(1))
	g.Expect(box.run(t, object("Workflow", "name: nap", "{stages: [{name: s, sleep: 0s}]}"), "-")).To(says(0))

	g.Expect(box.do(t, "list")).To(says(0,
		`\ANAME +WORKFLOW +PHASE +STAGES +AGE +TOOK +REASON\n`+
			`nap-\w+ +nap +Succeeded +1/1 .*\n`+
			`first +- +Failed .*StageFailed\n\z`))
	g.Expect(box.do(t, "list", "-o", "wide")).To(says(0, `no \\x1b\[2J`))
	for _, filter := range [][]string{{"--phase", "failed,Error"}, {"-l", "team=deck"}} {
		g.Expect(box.do(t, append([]string{"list", "-o", "name"}, filter...)...).Out).
			To(Equal("workflowrun.windlass.dev/first\n"))
	}
	g.Expect(box.do(t, "list", "-w", "nap", "-o", "yaml")).
		To(And(says(0, `^  kind: WorkflowRun$`, "name: nap-"), Not(says(0, "first"))))
	g.Expect(box.do(t, "list", "--older-than", "1h")).To(says(0, "No such runs"))
	g.Expect(box.do(t, "list", "--phase", "Done")).To(says(2, `--phase: a run is never "Done"`))
	g.Expect(box.do(t, "list", "-o", "xml")).To(says(2, "choose one of json, yaml"))
	g.Expect(box.do(t, "get", "frist")).To(says(2, `did you mean "first"`))
	g.Expect(box.do(t, "why", "first", "chek")).To(says(2, `did you mean "check"`))

	offered := func(words ...string) []string {
		return strings.Fields(windlass(t, "", append(append([]string{"__complete"}, box.flags...), words...)...).Out)
	}
	g.Expect(offered("logs", "f")).To(HaveExactElements("first", ":4"))
	g.Expect(offered("logs", "first", "")).To(HaveExactElements("check", ":4"))
	g.Expect(offered("run", "--workflow", "")).To(HaveExactElements("nap", ":4"))
}

func TestGraphsOfFilesAndStoredWorkflows(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	workflow := object("Workflow", "name: w", `
  stages: [{name: end, sleep: 0s}, {name: b, when: "stages.end.phase == 'Succeeded'", sleep: 0s}]
  finally: [{name: tidy, sleep: 0s}]`)
	const chart = "flowchart TD\n  s0[\"end\"]\n  s1[\"b<br>conditional\"]\n" +
		"  subgraph finally\n  s2[\"tidy\"]\n  end\n  s0 --> s1\n"
	g.Expect(windlass(t, workflow, "graph", "-").Out).To(Equal(chart))
	g.Expect(windlass(t, workflow, "graph", "-", "-o", "dot")).To(says(0, `\Adigraph`, `s0 -> s1`))
	g.Expect(windlass(t, object("Workflow", "name: w", failingWorkflow), "graph", "-", "--template", "deploy")).
		To(says(0, `s0\["push"\]`))
	g.Expect(windlass(t, workflow, "graph", "-", "--template", "x")).To(says(2, `no template "x"`))
	g.Expect(windlass(t, "", "graph", "absent.yaml")).To(says(2, "absent.yaml: no such file"))
	box.run(t, workflow, "-")
	g.Expect(box.do(t, "graph", "-w", "w").Out).To(Equal(chart))
}

func TestItWorksAsAPluginOfKubectl(t *testing.T) {
	for name, c := range map[string]struct{ args, says string }{
		"/bin/kubectl-windlass":          {"get", "See `kubectl windlass get --help`"},
		"/bin/kubectl_complete-windlass": {"resu", "resubmit"},
		"windlass":                       {"version --client", "windlass "},
	} {
		command := prepare(t, "", strings.Fields(c.args)...)
		command.Args[0] = name
		_ = command.Run() // the text says it
		NewWithT(t).Expect(string(command.out.Contents()) + string(command.err.Contents())).To(ContainSubstring(c.says))
	}
}

func TestAnItemIsShownWithItsValueAndItsEarlierAttempts(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	input := object("WorkflowRun", "name: r", `{workflow: {stages: [{name: load, forEach: [oslo, "li\ema"], `+
		`retry: {limit: 1, backoff: {initial: 0s}}, container: {image: i, script: "exit $((${{ index }} * ${{ attempt }}))"}}]}}`)
	g.Expect(box.run(t, input, "-")).To(says(1, `^\[load#1\] Failed .*\(item: li\\x1bma\)`))
	g.Expect(box.do(t, "get", "r", "load")).To(says(0, `✓ #0 oslo `, `✗ #1 li\\x1bma `))
	g.Expect(box.do(t, "get", "r", "load#1")).To(says(0, `^Earlier attempts\n  1  Failed  exit code 1`))
	g.Expect(box.do(t, "why", "r")).To(says(0, `^Item load#1 \(li\\x1bma\) failed after 2 attempts`))
}
