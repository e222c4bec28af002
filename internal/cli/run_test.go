package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

func inline(metadata, workflow string) string {
	return object("WorkflowRun", metadata, "{workflow: "+workflow+"}")
}

func TestRunRefusesBeforeItStartsAnything(t *testing.T) {
	workflow := object("Workflow", "name: w", counting)
	for name, c := range map[string]struct {
		input string
		args  []string
		says  string
	}{
		"unknown flag": {workflow, []string{"--loacl"}, "See `windlass run --help`"},
		"two clusters": {workflow, []string{"--context", "c"}, "leave out --context"},
		"missing file": {workflow, []string{"nowhere.yaml"}, "nowhere.yaml: no such file"},
		"a mistake": {
			inline("name: r", scripted("${{ params.x }}")),
			nil,
			"WorkflowRun r: spec.workflow.stages[0].container.script: ",
		},
		"missing param":   {workflow, nil, "A param can be set with -p name=value"},
		"ill-typed param": {workflow, []string{"-p", "count=1.5"}, "spec.params.count: "},
		"misspelt param":  {workflow, []string{"-p", "cuont=1"}, `did you mean "count"?`},
		"malformed param": {workflow, []string{"-p", "count"}, "write it as -p name=value"},
		"param of a Stage": {
			object("Stage", "name: s", "{container: {image: i, script: x}}"),
			[]string{"-p", "a=1"},
			"a Stage has none",
		},
		"two Workflows": {workflow + object("Workflow", "name: v", counting), nil, "2 Workflows and no run"},
		"only a library": {
			object("Workflow", "name: l", "{templates: [{name: t, sleep: 1s}]}"),
			nil,
			"is a library: give a file that uses it",
		},
		"absent Workflow": {
			object("WorkflowRun", "name: r", "{workflowRef: {name: w}}"),
			nil,
			"local mode starts empty",
		},
		"no such Workflow": {workflow, []string{"--workflow", "x"}, `the files hold no Workflow "x"`},
		"unknown target":   {workflow, []string{"-p", "count=1", "--target", "t"}, "spec.targets[0]: "},
		"detached":         {workflow, []string{"--detach"}, "leave out --detach"},
		"params of no shape": {
			workflow,
			[]string{"--params-file", file(t, "params.yaml", "- 1")},
			"params.yaml:1:1: a file of params holds one map",
		},
		"for Argo":        {strings.Replace(workflow, "windlass.dev", "argoproj.io", 1), nil, "windlass convert"},
		"nothing of ours": {configMap, nil, "no Windlass object"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got := windlass(t, c.input, append([]string{"run", "--local", "-"}, c.args...)...)
			g.Expect(got).To(And(HaveField("Code", 2), HaveField("Out", "")))
			g.Expect(got.Err).To(And(ContainSubstring(c.says), Not(ContainSubstring("Starting"))))
		})
	}
}

func TestRunSaysWhyAClusterCannotBeUsed(t *testing.T) {
	bare := http.NewServeMux()
	discoveryReplies := map[string]string{
		"/api":  `{"kind": "APIVersions"}`,
		"/apis": `{"kind": "APIGroupList"}`,
	}
	for path, discovery := range discoveryReplies {
		bare.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, discovery)
		})
	}
	for says, handler := range map[string]http.Handler{
		"does not have Windlass installed: install it with `kubectl apply -k config/default`": bare,
		"choose one with --kubeconfig or --context":                                           http.NotFoundHandler(),
	} {
		server := httptest.NewServer(handler)
		input := inline("name: r", scripted("true"))
		got := windlass(t, input, "run", "--kubeconfig", file(t, "kubeconfig", ""), "--server", server.URL, "-")
		server.Close()
		NewWithT(t).Expect(got).To(And(HaveField("Code", 5), HaveField("Err", ContainSubstring(says))))
	}
}

func TestRunAppliesEverythingAndCanBeRepeated(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	run := object("WorkflowRun", "generateName: r-", "{workflowRef: {name: w}, params: {text: old}}")
	input := run + configMap + object("Workflow", "name: w", `
  params: [{name: text}, {name: given, type: integer}, {name: id, type: integer, default: 9007199254740993}]
  stages: [{name: s, container: {image: "busybox:1.35", script: "echo VERSION"}}]
  outputs:
    - {name: ids, value: "${{ [params.id, params.given] }}"}
    - {name: text, value: "${{ params.text }}"}`)
	for _, version := range []string{"first", "second"} {
		versioned := strings.Replace(input, "VERSION", version, 1)
		got := box.run(t, versioned, "-", "--apply", "-p", "given=9007199254740995", "-p", `text=a=b,"${{ c }}"`)
		g.Expect(got.Code).To(BeZero())
		g.Expect(got.Out).To(Equal("ids=[9007199254740993,9007199254740995]\ntext=a=b,\"${{ c }}\"\n"))
		g.Expect(got.Err).To(MatchRegexp(`^WorkflowRun r-\w+ created in namespace test-\w+\n` +
			`\[s\] Running\n\[s\] \| ` + version + `\n\[s\] Succeeded in \S+s\nWorkflowRun r-\w+ Succeeded in .+s\n$`))
	}
	var settings corev1.ConfigMap
	g.Expect(box.Get(t.Context(), client.ObjectKey{Name: "settings"}, &settings)).To(Succeed())
	g.Expect(settings.Data).To(Equal(map[string]string{"colour": "blue"}))
}

func TestRunRefusesWhatTheClusterCannotTake(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	g.Expect(box.run(t, inline("name: once", scripted("true")), "-").Code).To(BeZero())
	fresh := inline("name: fresh", scripted("true"))
	for says, input := range map[string]string{
		"WorkflowRun once already exists, and runs only once: " +
			"delete it with `windlass delete once -n test-": inline("name: once", scripted("true")),
		"has one of the same name":      fresh,
		`metadata.namespace is "other"`: inline("name: r, namespace: other", scripted("true")),
		"the cluster has no such kind":  strings.Replace(configMap, "ConfigMap", "ConfigMop", 1),
		"ConfigMap Settings: ":          strings.Replace(configMap, "settings", "Settings", 1),
		"ConfigMap settings: ":          strings.Replace(configMap, "\ndata", "\ndota", 1),
	} {
		g.Expect(box.run(t, fresh+input, "-")).To(And(HaveField("Code", 2), HaveField("Err", ContainSubstring(says))))
	}
	var runs v1alpha1.WorkflowRunList
	g.Expect(box.List(t.Context(), &runs)).To(Succeed())
	g.Expect(runs.Items).To(HaveExactElements(HaveField("Name", "once")))
}

func TestRunExitsAsItsRunsEnd(t *testing.T) {
	t.Parallel()
	var (
		failing = inline("name: bad", `{stages: [
  {name: a, container: {image: "busybox:1.35", script: "echo oops >&2; exit 7"}},
  {name: b, needs: [a], container: {image: "busybox:1.35", script: "true"}}]}`)
		erring = inline("name: odd",
			`{stages: [{name: a, when: "${{ 1 / (size(run.name) - 3) > 0 }}",
  container: {image: "busybox:1.35", script: "true"}}]}`)
		alone = object("Stage", "name: alone",
			`{container: {image: "busybox:1.35", script: "echo 1"}, outputs: [{name: one, stdout: true}]}`)
	)
	for name, c := range map[string]struct {
		input, out string
		code       int
		lines      []string
	}{
		"Failed": {
			failing,
			"",
			1,
			[]string{
				`\[a\] \| oops`,
				`\[a\] Failed in \S+: exit code 7`,
				`\[b\] Omitted: `,
				`WorkflowRun bad Failed in .*exit code 7`,
			},
		},
		"Error": {erring, "", 3, []string{`\[a\] Error.*division by zero`, `WorkflowRun odd Error`}},
		"several": {
			erring + failing + alone,
			"alone/one=1\n",
			1,
			[]string{`\[bad/a\] \| oops`, `\[odd/a\] Error`, `\[alone\] \| 1`, `Stage alone Succeeded in`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			got := newSandbox(t).run(t, c.input, "-")
			g.Expect(got).To(And(HaveField("Code", c.code), HaveField("Out", c.out)))
			for _, line := range c.lines {
				g.Expect(got.Err).To(MatchRegexp("(?m)^" + line))
			}
		})
	}
}

func TestRunLosesNoLineOfAnyAttempt(t *testing.T) {
	t.Parallel()
	g := NewWithT(t)
	const spec = `{stages: [{name: s, retry: {limit: 2, backoff: {initial: 1ms}},
  container: {image: "busybox:1.35",
    script: "seq 2000 | sed s/^/${{ attempt }}:/; printf ${{ attempt }}:end; test ${{ attempt }} = 3"}}]}`
	got := newSandbox(t).run(t, object("Workflow", "generateName: w-", spec), "-")
	g.Expect(got.Code).To(BeZero())
	for attempt := 1; attempt <= 3; attempt++ {
		prefix := fmt.Sprintf("[s] | %d:", attempt)
		var want []string
		for line := 1; line <= 2000; line++ {
			want = append(want, fmt.Sprint(prefix, line))
		}
		lines := slices.DeleteFunc(strings.Split(got.Err, "\n"), func(line string) bool {
			return !strings.HasPrefix(line, prefix)
		})
		g.Expect(lines).To(Equal(append(want, prefix+"end")))
	}
}

func TestRunStartsTheWorkflowThatNoOtherUses(t *testing.T) {
	t.Parallel()
	outer := object("Workflow", "name: outer", "{stages: [{name: use, uses: {workflow: inner}}]}")
	inner := object("Workflow", "name: inner", scripted("echo within"))
	NewWithT(t).Expect(newSandbox(t).run(t, inner+outer, "-")).To(And(
		HaveField("Code", 0),
		HaveField("Err", And(HavePrefix("WorkflowRun outer-"), ContainSubstring("[use/s] | within\n")))))
}

func TestRunFollowsAStageAloneIntoWhatItUses(t *testing.T) {
	t.Parallel()
	input := object("Workflow", "name: inner", scripted("echo within")) +
		object("Stage", "name: alone", "{uses: {workflow: inner}}")
	g, box := NewWithT(t), newSandbox(t)
	g.Expect(box.run(t, input, "-")).
		To(And(HaveField("Code", 0), HaveField("Err", ContainSubstring("[alone/s] | within\n"))))
	g.Expect(box.do(t, "wait", "alone")).To(says(0, "^Stage alone Succeeded"))
	g.Expect(box.run(t, input, "-", "-w", "inner")).To(says(0, "Stage alone is left out"))
}

func startSleeper(t *testing.T, box sandbox) (process, *v1alpha1.WorkflowRun) {
	t.Helper()
	g := NewWithT(t)
	input := inline("name: long", scripted("echo asleep; sleep 3600"))
	command := start(t, input, append([]string{"run", "-"}, box.flags...)...)
	g.Eventually(command.err).Should(gbytes.Say(`\[s\] \| asleep`))
	var run v1alpha1.WorkflowRun
	g.Expect(box.Get(t.Context(), client.ObjectKey{Name: "long"}, &run)).To(Succeed())
	return command, &run
}

func TestInterruptingLeavesTheRunOnACluster(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	command, run := startSleeper(t, box)
	g.Expect(command.signal(g, os.Interrupt)).To(Equal(130))
	g.Expect(command.err).
		To(gbytes.Say("WorkflowRun long goes on in the cluster. To stop it: windlass stop long -n " + run.Namespace))
	g.Expect(box.Get(t.Context(), client.ObjectKeyFromObject(run), run)).To(Succeed())
	g.Expect(run.DeletionTimestamp).To(BeNil())
	g.Expect(run.Status.Phase.Ended()).To(BeFalse())

	runSuggestedCommand(t, command.err, "To stop it")
	g.Eventually(func() (v1alpha1.Phase, error) {
		err := box.Get(t.Context(), client.ObjectKeyFromObject(run), run)
		return run.Status.Phase, err
	}).Should(Equal(v1alpha1.PhaseCancelled))
}

func TestDeletingTheRunCancelsIt(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	command, run := startSleeper(t, box)
	g.Expect(box.Delete(t.Context(), run)).To(Succeed())
	g.Eventually(command.err).Should(gbytes.Say("WorkflowRun long Cancelled"))
	g.Expect(command.Wait()).To(MatchError("exit status 4"))
}
