package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/manifest"
	"windlass.dev/windlass/internal/cli/submit"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/view/diagram"
	"windlass.dev/windlass/internal/view/runtree"
)

// grapher is one use of `windlass graph`.
type grapher struct {
	*app
	workflow, template string
	output             *format
}

func (a *app) graphCommand() *cobra.Command {
	g := &grapher{app: a}
	command := &cobra.Command{
		Use:   "graph (FILE... | RUN [STAGE] | --workflow NAME)",
		Short: "Draw a workflow or a run, in Mermaid or in DOT",
		Long: `Draw the stages of a workflow, with the needs that its expressions imply, or those of a run with their
phases. The first argument is a file if there is one of that name. STAGE is one that has a nested run.`,
		Example: "  windlass graph release.yaml\n  windlass graph @latest -o dot | dot -Tsvg >run.svg",
		RunE:    g.run,
	}
	g.output = addFormat(command, "mermaid", "dot")
	command.Flags().StringVarP(&g.workflow, "workflow", "w", "", "Draw the Workflow of this `name`, from the files or else from the cluster")
	command.Flags().StringVar(&g.template, "template", "", "Draw the workflow's template of this `name`")
	complete(command, "workflow", a.offer(workflowNames))
	return command
}

func (g *grapher) run(command *cobra.Command, args []string) error {
	switch {
	case len(args) == 0 && g.workflow == "":
		return errors.New("name files, a run, or a Workflow of the cluster with --workflow")
	case len(args) == 0:
		return g.onCluster(g.stored)(command, args)
	case args[0] == "-" || exists(args[0]) || g.workflow != "" || slices.Contains(manifest.Extensions, filepath.Ext(args[0])):
		if err := g.files(command.Context(), args); err != nil {
			return exit{exitRefused, err}
		}
		return nil
	case len(args) > 2 || g.template != "":
		return errors.New("a run takes only the STAGE whose nested run to draw")
	}
	return g.onCluster(func(ctx context.Context, c *cluster, _ []string) error {
		_, nodes, err := c.lookAt(ctx, args)
		if err != nil {
			return err
		}
		return g.print(diagram.OfRun(nodes[0]))
	})(command, args)
}

func (g *grapher) stored(ctx context.Context, c *cluster, _ []string) error {
	workflow, err := runtree.FindWorkflow(ctx, c.client, c.namespace, g.workflow)
	if err != nil {
		return err
	}
	return g.print(diagram.OfWorkflow(ctx, &workflow.Spec, g.template, definitions.NewFinder(c.client, c.namespace)))
}

func (g *grapher) files(ctx context.Context, paths []string) error {
	objects, unreadable := manifest.Read(paths, g.In)
	report, err := manifest.Lint(ctx, objects)
	if report.Findings = append(manifest.ReadErrorFindings(unreadable), report.Findings...); err != nil {
		return err
	}
	if i := slices.IndexFunc(report.Findings, func(finding manifest.Finding) bool { return finding.Severity == manifest.SeverityError }); i >= 0 {
		return errors.New(report.Findings[i].String())
	}
	for _, object := range objects {
		var run v1alpha1.WorkflowRun
		if raw, _ := object.MarshalJSON(); g.workflow == "" && object.Is(v1alpha1.KindWorkflowRun) && json.Unmarshal(raw, &run) == nil && run.Spec.Workflow != nil {
			return g.print(diagram.OfWorkflow(ctx, run.Spec.Workflow, g.template, manifest.WorkflowFinder(objects, object)))
		}
	}
	if workflows := manifest.Workflows(objects); len(workflows) == 1 && g.workflow == "" {
		g.workflow = workflows[0].GetName() // it may be a library
	}
	workflow, err := submit.ChooseWorkflow(objects, g.workflow)
	if err != nil {
		return err
	}
	return g.print(diagram.OfWorkflow(ctx, submit.SpecOf(workflow), g.template, manifest.WorkflowFinder(objects, workflow)))
}

func (g *grapher) print(graph diagram.Graph, err error) error {
	if err != nil {
		return err
	}
	text := graph.Mermaid()
	if g.output.chosen == "dot" {
		text = graph.DOT()
	}
	_, err = io.WriteString(g.Out, text)
	return err
}
