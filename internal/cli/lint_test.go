package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"windlass.dev/windlass/internal/cli/manifest"
)

const (
	configMap = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {colour: blue}\n"
	counting  = `{params: [{name: count, type: integer}], ` +
		`stages: [{name: s, container: {image: "busybox:1.35", script: "true"}}]}`
)

func TestLintPrintsEveryMistakeWithItsPosition(t *testing.T) {
	g := NewWithT(t)
	workflows := file(t, "workflows.yaml", object("Workflow", "name: counting", counting)+
		object("Workflow", "name: Bad", `{stages: [{name: s, needs: [t], container: {image: i, comand: [x]}}]}`))
	broken := file(t, "broken.yaml", "a: [")
	runs := configMap +
		object("WorkflowRun", "generateName: r-", `{workflowRef: {name: counting}, params: {count: many}}`)
	got := windlass(t, runs, "lint", "-", broken, workflows)
	g.Expect(got.Code).To(Equal(1))
	g.Expect(strings.Split(strings.TrimSpace(got.Out), "\n")).To(HaveExactElements(
		HavePrefix("error: "+broken+":1:1: "),
		HavePrefix("error: standard input:10:48: WorkflowRun r-: spec.params.count: "),
		HavePrefix("error: "+workflows+":9:12: Workflow Bad: metadata.name: "),
		And(
			HavePrefix("error: "+workflows+":10:61: Workflow Bad: spec.stages[0].container.comand: "),
			HaveSuffix(`did you mean "command"?`),
		),
		HavePrefix("error: "+workflows+":10:35: Workflow Bad: spec.stages[0].needs[0]: "),
	))
	g.Expect(got.Err).To(Equal("3 objects checked, 5 mistakes\n"))
}

func TestLintPrintsTheMistakesOfAFileInLineOrder(t *testing.T) {
	const workflow = `apiVersion: windlass.dev/v1alpha1
kind: Workflow
spec:
  stages:
    - {name: a, sleep: 1s, needs: [nope]}
    - {name: b, sleep: 1s, timout: 1s}
metadata: {name: Bad}
`
	got := windlass(t, workflow, "lint", "-")
	NewWithT(t).Expect(strings.Split(strings.TrimSpace(got.Out), "\n")).To(HaveExactElements(
		HavePrefix("error: standard input:5:"),
		HavePrefix("error: standard input:6:"),
		HavePrefix("error: standard input:7:"),
	))
}

func TestLintExitCodesAndMessages(t *testing.T) {
	workflow := object("Workflow", "name: counting, namespace: a", counting)
	for name, c := range map[string]struct {
		input string
		code  int
		says  string
	}{
		"sound": {
			configMap + workflow +
				object("WorkflowRun", "name: r", `{workflowRef: {name: counting}, params: {count: "3"}}`),
			0,
			"2 objects checked, 0 mistakes",
		},
		"unknown Workflow": {
			workflow + object("WorkflowRun", "name: r", `{workflowRef: {name: countng}}`),
			0,
			`warning: standard input:10:22: WorkflowRun r: spec.workflowRef.name: ` +
				`Workflow "countng" is not in the files given (did you mean "counting"?)`,
		},
		"another namespace": {
			workflow + object("WorkflowRun", "name: r, namespace: b", `{workflowRef: {name: counting}}`),
			0,
			"is not in the files given,",
		},
		"unknown version": {strings.Replace(workflow, "v1alpha1", "v1", 1), 1, "use windlass.dev/v1alpha1"},
		"misspelt group": {
			workflow + strings.Replace(workflow, "windlass.dev", "windlas.dev", 1),
			1,
			`apiVersion: did you mean "windlass.dev/v1alpha1"?`,
		},
		"unknown kind":     {object("Workflw", "name: w", counting), 1, `did you mean "Workflow"?`},
		"no spec":          {object("Stage", "name: s", ""), 1, "Stage s: spec"},
		"spec of no shape": {object("WorkflowRun", "name: r", "[1]"), 1, "WorkflowRun r: spec: "},
		"only other groups": {
			strings.Replace(workflow, "windlass.dev", "example.com", 1),
			1,
			"no Windlass object (standard input: Workflow counting is of example.com/v1alpha1)",
		},
		"only comments":      {"# nothing yet\n", 1, "no Windlass object (it is empty)"},
		"control characters": {object("Workflow", `name: "a\e[2J"`, counting), 1, `Workflow a\x1b[2J: metadata.name`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			got := windlass(t, c.input, "lint", "-")
			g.Expect(got.Code).To(Equal(c.code))
			g.Expect(got.Out + got.Err).To(ContainSubstring(c.says))
		})
	}
}

func TestLintGivesTheSamePositionHoweverAFileIsSaved(t *testing.T) {
	const clean = "---\n# nothing\n---\napiVersion: v1\nkind: List\nitems:\n" +
		"- apiVersion: windlass.dev/v1alpha1\n  kind: Workflow\n  metadata: {name: w}\n  spec:\n" +
		"    stages:\n    - {name: a, container: &box {image: i}}\n" +
		"    - name: b\n      container: {<<: *box, comand: [x]}\n"
	const asJSON = `{"apiVersion": "windlass.dev/v1alpha1", "kind": "Workflow", "metadata": {"name": "w"},` +
		"\r\n\t" + `"spec": {"stages": [{"name": "a", "slep": "1s"}]}}`
	for text, place := range map[string]string{
		clean:                                   "14:29",
		strings.ReplaceAll(clean, "\n", "\r\n"): "14:29",
		"\ufeff" + clean:                        "14:29",
		"\ufeff" + asJSON:                       "2:36",
	} {
		path := file(t, "saved.yaml", text)
		NewWithT(t).Expect(windlass(t, "", "lint", filepath.Dir(path))).
			To(says(1, "saved.yaml:"+place+": .*unknown field"))
	}
}

func TestLintForPrograms(t *testing.T) {
	g, run := NewWithT(t), object("WorkflowRun", "name: r", "{workflowRef: {name: w}}")
	got := windlass(t, run, "lint", "-", "--strict", "-o", "json")
	g.Expect(got.Code).To(Equal(1))
	g.Expect(got.Out).To(MatchJSON(`{"checked": 1, "findings": [{
		"file": "standard input", "line": 5, "column": 22, "severity": "warning",
		"object": "WorkflowRun r", "field": "spec.workflowRef.name",
		"message": "Workflow \"w\" is not in the files given, so the params given to it were not checked"}]}`))
}

func TestTheSchemaTakesTheExamplesAndRefusesATypo(t *testing.T) {
	g, compiler := NewWithT(t), jsonschema.NewCompiler()
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(windlass(t, "", "schema").Out))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(compiler.AddResource("windlass.json", document)).To(Succeed())
	schema := compiler.MustCompile("windlass.json")
	examples, unreadable := manifest.Read([]string{"../../examples", "../../config/samples"}, nil)
	g.Expect(len(examples)).To(BeNumerically(">", 30), "%v", unreadable)
	for _, example := range examples {
		g.Expect(schema.Validate(example.Object)).To(Succeed(), example.String())
	}
	mistakes := map[string]string{
		"{stages: [{name: a, container: {comand: [x]}}]}": "comand",
		"{podGC: Always}": "OnPodSuccess",
	}
	for spec, slip := range mistakes {
		objects, _ := manifest.Read([]string{"-"}, strings.NewReader(object("Workflow", "name: w", spec)))
		g.Expect(schema.Validate(objects[0].Object)).To(MatchError(ContainSubstring(slip)))
	}
}

func TestLintWarnsOfAnUnguardedReadInFinally(t *testing.T) {
	g := NewWithT(t)
	workflow := object("Workflow", "name: w", `{stages: [{name: a, container: {image: i}, outputs: [{name: o}]}], `+
		`finally: [{name: f, fail: "${{ stages.a.outputs.o }}"}]}`)
	const warning = `^warning: .*spec.finally\[0\].fail: stages.a.outputs.o can be absent .* with has\(\)$`
	g.Expect(windlass(t, workflow, "lint", "-")).To(says(0, warning))
	g.Expect(windlass(t, workflow, "lint", "--strict", "-")).To(says(1, warning))
}

func TestLintPrefersTheWorkflowInTheRunsOwnFile(t *testing.T) {
	other := func() string { return file(t, "other.yaml", object("Workflow", "name: w", counting)) }
	own := object("Workflow", "name: w", scripted("true")) +
		object("WorkflowRun", "name: r", "{workflowRef: {name: w}}")
	NewWithT(t).Expect(windlass(t, own, "lint", other(), "-", other())).
		To(Equal(outcome{Err: "4 objects checked, 0 mistakes\n"}))
}
