package diagram_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/view/diagram"
	"windlass.dev/windlass/internal/view/runtree/runtreetest"
)

const workflow = `{
	templates: [{name: deploy, stages: [{name: ask, approval: {}}, {name: push, needs: [ask], sleep: 0s}]}],
	stages: [
		{name: end, forEach: [1, 2], sleep: 0s},
		{name: ship, when: "stages.end.phase == 'Succeeded'", uses: {template: deploy}}],
	finally: [{name: clean, sleep: 0s}]}`

func TestOfWorkflow(t *testing.T) {
	for name, test := range map[string]struct {
		spec, template string
		want           diagram.Graph
		wantErr        string
	}{
		"a workflow, with a need that an expression implies": {
			spec: workflow,
			want: diagram.Graph{
				{Lines: []string{"end", "loop"}},
				{Lines: []string{"ship", "uses deploy, conditional"}, Needs: []int{0}},
				{Lines: []string{"clean"}, IsFinally: true},
			},
		},
		"a template": {
			spec:     workflow,
			template: "deploy",
			want:     diagram.Graph{{Lines: []string{"ask", "approval"}}, {Lines: []string{"push"}, Needs: []int{0}}},
		},
		"a misspelt template": {spec: workflow, template: "delpoy", wantErr: `did you mean "deploy"`},
		"a library":           {spec: `{templates: [{name: t, sleep: 0s}]}`, wantErr: "choose one of t"},
		"an invalid workflow": {spec: `{stages: [{name: a, needs: [b], sleep: 0s}]}`, wantErr: "needs[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			spec := kubetest.Decode[v1alpha1.WorkflowSpec](t, test.spec)
			findWorkflow := definitions.NewFinder(kubetest.NewClient(), "ci")

			graph, err := diagram.OfWorkflow(t.Context(), spec, test.template, findWorkflow)

			if test.wantErr != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.wantErr)))
				return
			}
			g.Expect(graph, err).To(Equal(test.want))
		})
	}
}

func TestOfRunAddsThePhases(t *testing.T) {
	g := NewWithT(t)
	objects := runtreetest.New(t)
	run := objects.Run("r", `{spec: {workflow: `+workflow+`}, status: {phase: Running}}`)
	objects.Stage(run, "end", `{status: {phase: Running, loop: {total: 2, succeeded: 1}}}`)

	graph, err := diagram.OfRun(objects.Node(run, ""))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(graph[0]).To(Equal(diagram.Box{Lines: []string{"end", "loop", "Running 1/2"}, Phase: "Running"}))

	_, err = diagram.OfRun(objects.Node(run, "ship"))
	g.Expect(err).To(MatchError(ContainSubstring("stage ship has not begun a graph")))
}

func TestRendering(t *testing.T) {
	g := NewWithT(t)
	graph := diagram.Graph{
		{Lines: []string{"end", "Failed"}, Phase: v1alpha1.PhaseFailed},
		{Lines: []string{"clean"}, IsFinally: true, Needs: []int{0}},
	}
	g.Expect(graph.Mermaid()).To(Equal(`flowchart TD
  s0["end<br>Failed"]
  style s0 fill:#ffd0d0,color:#000
  subgraph finally
  s1["clean"]
  end
  s0 --> s1
`))
	g.Expect(graph.DOT()).To(Equal(`digraph {
  node [shape=box, style="rounded,filled", fillcolor=white]
  s0 [label="end\nFailed", fillcolor="#ffd0d0"]
  subgraph cluster_finally {
  label=finally
  s1 [label="clean"]
  }
  s0 -> s1
}
`))
}
