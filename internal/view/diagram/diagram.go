// Package diagram decides how a graph of stages is drawn, in Mermaid and in DOT.
package diagram

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/spec/suggest"
	"windlass.dev/windlass/internal/view/runtree"
)

// Graph is the stages of a workflow, a template or a run.
type Graph []Box

// Box is one stage. Its lines hold only names that admission has checked, so they need no escapes.
type Box struct {
	Lines []string
	Phase v1alpha1.Phase
	Final bool
	// Needs holds positions in the graph.
	Needs []int
}

var fills = map[v1alpha1.Phase]string{
	v1alpha1.PhaseRunning: "#cfe8ff", v1alpha1.PhaseWaiting: "#fff1b8", v1alpha1.PhaseSucceeded: "#d3f5d3",
	v1alpha1.PhaseFailed: "#ffd0d0", v1alpha1.PhaseError: "#ffd0d0", v1alpha1.PhaseCancelled: "#ffe2c2",
	v1alpha1.PhaseSkipped: "#e8e8e8", v1alpha1.PhaseOmitted: "#e8e8e8",
}

// OfWorkflow returns the graph of a workflow, or of one of its templates, with the needs that expressions imply.
func OfWorkflow(ctx context.Context, spec *v1alpha1.WorkflowSpec, template string, find compile.WorkflowFinder) (Graph, error) {
	definitions, _, err := compile.GatherDefinitions(ctx, spec, field.NewPath("spec"), find)
	if err != nil {
		return nil, err
	}
	program, mistakes := compile.NewCache().Workflow(definitions, field.NewPath("spec"))
	if len(mistakes) > 0 {
		return nil, runtree.UserErrorf("%w", mistakes.ToAggregate())
	}
	plan := program.Plan(v1alpha1.TemplateRef{Template: template})
	if plan != nil && len(plan.Stages) > 0 {
		return ofPlan(plan), nil
	}
	var templates []string
	for _, each := range spec.Templates {
		templates = append(templates, each.Name)
	}
	if template == "" {
		return nil, runtree.UserErrorf("the workflow has only templates: choose one of %s, with --template", strings.Join(templates, ", "))
	}
	return nil, runtree.UserErrorf("the workflow has no template %q: %s", template, suggest.Advice(template, templates))
}

func ofPlan(plan *compile.Plan) Graph {
	graph := make(Graph, len(plan.Stages))
	for i, stage := range plan.Stages {
		graph[i] = Box{Lines: []string{stage.Name}, Final: stage.IsFinally}
		if traits := traits(stage); traits != nil {
			graph[i].Lines = append(graph[i].Lines, strings.Join(traits, ", "))
		}
		for _, need := range stage.Dependencies {
			graph[i].Needs = append(graph[i].Needs, need.Index)
		}
	}
	return graph
}

// OfRun returns the graph of a node's run, with the phase of each stage.
func OfRun(run *runtree.Node) (Graph, error) {
	plan := run.Plan()
	if plan == nil {
		return nil, runtree.UserErrorf("%s has not begun a graph of stages, or its definitions cannot be read", run.Title())
	}
	graph := ofPlan(plan)
	for stage := range run.Children() {
		box, state := &graph[stage.Definition.Index], string(cmp.Or(stage.Phase, "not run"))
		if stage.Loop != nil {
			state += fmt.Sprintf(" %d/%d", loop.CountEnded(stage.Loop), stage.Loop.Total)
		}
		box.Phase, box.Lines = stage.Phase, append(box.Lines, state)
	}
	return graph, nil
}

func traits(stage *compile.Node) (words []string) {
	if stage.Uses != nil {
		words = append(words, "uses "+path.Join(stage.Uses.Workflow, stage.Uses.Template))
	}
	work := stage.InnermostWork()
	for _, trait := range []struct {
		word  string
		holds bool
	}{{"approval", work.Approval != nil}, {"daemon", work.Daemon}, {"loop", stage.HasLoop}, {"conditional", stage.When != nil}} {
		if trait.holds {
			words = append(words, trait.word)
		}
	}
	return words
}

// dialect is how one language writes each part of a drawing.
type dialect struct {
	head, foot               string
	openFinally, shutFinally string
	box                      func(id string, box Box) string
	arrow                    string
}

// Mermaid draws a flowchart.
func (g Graph) Mermaid() string {
	return g.draw(dialect{
		head: "flowchart TD\n", openFinally: "  subgraph finally\n", shutFinally: "  end\n", arrow: "  %s --> %s\n",
		box: func(id string, box Box) string {
			text := fmt.Sprintf("  %s[\"%s\"]\n", id, strings.Join(box.Lines, "<br>"))
			if fill := fills[box.Phase]; fill != "" {
				text += fmt.Sprintf("  style %s fill:%s,color:#000\n", id, fill)
			}
			return text
		},
	})
}

// DOT draws for Graphviz.
func (g Graph) DOT() string {
	return g.draw(dialect{
		head: "digraph {\n  node [shape=box, style=\"rounded,filled\", fillcolor=white]\n", foot: "}\n",
		openFinally: "  subgraph cluster_finally {\n  label=finally\n", shutFinally: "  }\n", arrow: "  %s -> %s\n",
		box: func(id string, box Box) string {
			fields := "label=" + strconv.Quote(strings.Join(box.Lines, "\n"))
			if fill := fills[box.Phase]; fill != "" {
				fields += ", fillcolor=" + strconv.Quote(fill)
			}
			return fmt.Sprintf("  %s [%s]\n", id, fields)
		},
	})
}

// draw numbers the boxes, since a stage may be called `end` or `node`.
func (g Graph) draw(d dialect) string {
	var text strings.Builder
	id := func(i int) string { return "s" + strconv.Itoa(i) }
	text.WriteString(d.head)
	firstFinal := slices.IndexFunc(g, func(box Box) bool { return box.Final })
	for i, box := range g {
		if i == firstFinal {
			text.WriteString(d.openFinally)
		}
		text.WriteString(d.box(id(i), box))
	}
	if firstFinal >= 0 {
		text.WriteString(d.shutFinally)
	}
	for i, box := range g {
		for _, need := range box.Needs {
			fmt.Fprintf(&text, d.arrow, id(need), id(i))
		}
	}
	return text.String() + d.foot
}
