package cli_test

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// deployment has a param of each source. Its output shows all their values, and the time that the run is for.
const deployment = `
  params:
    - {name: env, default: staging}
    - {name: url, default: "https://${{ params.env }}"}
    - {name: id, default: "${{ run.name }}"}
    - {name: colour, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}
    - {name: long, type: array, default: "${{ range(5000) }}"}
  stages: [{name: s, sleep: 0s}]
  outputs:
    - {name: all, value: "${{ params.url }} ${{ params.id }} ${{ params.colour }} ${{ size(params.long) }}"}
    - {name: at, value: "${{ string(run.scheduledAt) }}"}`

func TestResubmitUsesTheValuesThatTheRunHad(t *testing.T) {
	t.Parallel()
	g, box := NewWithT(t), newSandbox(t)
	apply := func(name, colour string, edits ...string) outcome {
		workflow := object("Workflow", "name: w", strings.NewReplacer(edits...).Replace(deployment))
		run := object("WorkflowRun", "name: "+name, "{workflowRef: {name: w}}")
		return box.run(t, strings.Replace(configMap, "blue", colour, 1)+workflow+run, "-", "--apply")
	}
	first := apply("first", "blue")
	g.Expect(first).To(says(0, "^all=https://staging first blue 5000$"))
	g.Expect(apply("second", "red", "staging", "production", "5000", "6000")).
		To(says(0, "^all=https://production second red 6000$"))

	var run v1alpha1.WorkflowRun
	g.Expect(box.Get(t.Context(), client.ObjectKey{Name: "first"}, &run)).To(Succeed())
	g.Expect(run.Status.Params).
		To(And(HaveLen(4), HaveKeyWithValue("url", HaveField("Raw", BeEquivalentTo(`"https://staging"`)))))
	g.Expect(box.do(t, "get", "first")).To(says(0, `^  url +https://staging$`, `^  colour +blue$`, `^  long +\[0,1,2`))
	g.Expect(box.do(t, "rerun", "first", "s").Out).To(Equal(first.Out))
	g.Expect(box.do(t, "resubmit", "first").Out).To(Equal(first.Out))
	g.Expect(box.do(t, "resubmit", "first", "-p", "env=test")).
		To(says(0, "^all=https://test first blue 5000$", "url is computed again"))

	g.Expect(apply("third", "red", "env", "stage")).To(says(0))
	g.Expect(box.do(t, "resubmit", "first")).To(says(2, "lost the param env and gained stage"))
	g.Expect(box.do(t, "resubmit", "first", "-p", "stage=test")).
		To(says(0, "^all=https://test first", "env is left out"))
}

func TestARestoredRunCanBeReadAndResubmitted(t *testing.T) {
	t.Parallel()
	g, box, elsewhere := NewWithT(t), newSandbox(t), newSandbox(t)
	workflow := object("Workflow", "name: w", `
  params: [{name: id, default: "${{ run.name }}"}]
  stages:
    - name: s
      container: {image: "busybox:1.35", script: 'echo for ${{ quote(params.id) }} | tee "$OUTPUTS/file"'}
      outputs: [{name: file, type: artifact}]
  outputs: [{name: was, value: "${{ params.id }} ${{ string(run.scheduledAt) }}"}]`)
	first := box.run(t, workflow+object("WorkflowRun", "name: r", "{workflowRef: {name: w}}"), "-")
	g.Expect(first).To(says(0))
	saved := parse(t, box.do(t, "get", "r", "-o", "yaml").Out)
	restore := func(into sandbox) {
		run := saved.DeepCopy()
		run.SetResourceVersion("")
		run.SetNamespace("")
		g.Expect(into.Create(t.Context(), run)).To(Succeed())
	}
	g.Eventually(func() outcome { return box.do(t, "list", "--history") }).Should(says(0, `^r +w +Succeeded`))
	g.Expect(box.do(t, "delete", "r")).To(says(0))
	g.Eventually(func() outcome { return box.do(t, "list") }).Should(says(0, "No runs in"))

	restore(box)
	g.Expect(box.do(t, "wait", "r")).To(says(0, regexp.QuoteMeta(first.Out)))
	g.Expect(box.do(t, "get", "r")).To(says(0, `✓ s +Succeeded`, `^  id +r$`))
	g.Expect(box.do(t, "logs", "r", "s").Out).To(Equal("for r\n"))
	g.Expect(box.do(t, "artifacts", "r")).To(says(0, `s\.file`))
	g.Expect(box.do(t, "rerun", "r", "s")).To(says(2, "restored from a backup"))
	g.Expect(box.do(t, "resubmit", "r").Out).To(Equal(first.Out))

	g.Expect(elsewhere.Create(t.Context(), parse(t, workflow))).To(Succeed())
	restore(elsewhere)
	g.Expect(elsewhere.do(t, "wait", "r")).To(says(3, "restored from a backup"))
	g.Expect(elsewhere.do(t, "why", "r")).To(And(says(0, "To start afresh"), Not(says(0, "windlass rerun"))))
	g.Expect(elsewhere.do(t, "get", "r")).To(says(0, `^  id +r$`))
	g.Expect(elsewhere.do(t, "resubmit", "r").Out).To(Equal(first.Out))
}
