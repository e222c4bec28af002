// Package diagram draws the stages of a workflow or a run as a graph, in Mermaid or in Graphviz's DOT language.
// `windlass graph` uses it.
package diagram

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/spec/suggest"
	"windlass.dev/windlass/internal/view/runtree"
)

// Graph is the stages of a workflow, a template or a run, in the order of their declaration.
type Graph []Box

// Box is one stage.
type Box struct {
	// Lines is the text in the box. It holds only names that admission has checked, so it needs no escaping.
	Lines []string
	// Phase is empty in the graph of a workflow.
	Phase     v1alpha1.Phase
	IsFinally bool
	// Needs holds the indexes in the Graph of the stages that this one needs.
	Needs []int
}

// OfWorkflow returns the graph of a workflow or, if template is not empty, of one of its templates. The graph includes
// the needs that expressions imply.
func OfWorkflow(
	ctx context.Context, spec *v1alpha1.WorkflowSpec, template string, findWorkflow compile.WorkflowFinder,
) (Graph, error) {
	definitions, _, err := compile.GatherDefinitions(ctx, spec, field.NewPath("spec"), findWorkflow)
	if err != nil {
		return nil, fmt.Errorf("reading the Workflows that this one uses: %w", err)
	}
	program, errs := compile.NewCache().Workflow(definitions, field.NewPath("spec"))
	if len(errs) > 0 {
		return nil, runtree.UserErrorf("%w", errs.ToAggregate())
	}
	plan := program.Plan(v1alpha1.TemplateRef{Template: template})
	if plan != nil && len(plan.Stages) > 0 {
		return ofPlan(plan), nil
	}
	var templateNames []string
	for _, declared := range spec.Templates {
		templateNames = append(templateNames, declared.Name)
	}
	if template == "" {
		return nil, runtree.UserErrorf("the workflow has only templates: choose one of %s, with --template",
			strings.Join(templateNames, ", "))
	}
	return nil, runtree.UserErrorf("the workflow has no template %q: %s",
		template, suggest.Advice(template, templateNames))
}

// OfRun returns the graph of a node's run, with the phase of each stage.
func OfRun(node *runtree.Node) (Graph, error) {
	plan := node.Plan()
	if plan == nil {
		return nil, runtree.UserErrorf("%s has not begun a graph of stages, or its definitions cannot be read",
			node.Title())
	}
	graph := ofPlan(plan)
	for stage := range node.Children() {
		status := string(cmp.Or(stage.Phase, "not run"))
		if stage.Loop != nil {
			status += fmt.Sprintf(" %d/%d", loop.CountEnded(stage.Loop), stage.Loop.Total)
		}
		box := &graph[stage.Definition.Index]
		box.Phase = stage.Phase
		box.Lines = append(box.Lines, status)
	}
	return graph, nil
}

func ofPlan(plan *compile.Plan) Graph {
	graph := make(Graph, len(plan.Stages))
	for i, stage := range plan.Stages {
		box := Box{Lines: []string{stage.Name}, IsFinally: stage.IsFinally}
		if traits := describeTraits(stage); traits != "" {
			box.Lines = append(box.Lines, traits)
		}
		for _, need := range stage.Dependencies {
			box.Needs = append(box.Needs, need.Index)
		}
		graph[i] = box
	}
	return graph
}

// describeTraits says what is special about a stage, as in "uses deploy, loop". It is empty for a plain stage.
func describeTraits(stage *compile.Node) string {
	var traits []string
	if stage.Uses != nil {
		traits = append(traits, "uses "+path.Join(stage.Uses.Workflow, stage.Uses.Template))
	}
	work := stage.InnermostWork()
	if work.Approval != nil {
		traits = append(traits, "approval")
	}
	if work.Daemon {
		traits = append(traits, "daemon")
	}
	if stage.HasLoop {
		traits = append(traits, "loop")
	}
	if stage.When != nil {
		traits = append(traits, "conditional")
	}
	return strings.Join(traits, ", ")
}
