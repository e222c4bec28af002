package cli

import (
	"context"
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

const (
	formatMermaid = "mermaid"
	formatDOT     = "dot"
)

const graphHelp = `Print the stages of a workflow or a run as a graph, in Mermaid (the default) or Graphviz's DOT.

The arrows include the needs that expressions imply. The graph of a run also shows the phase of
each stage. To draw a nested run, give its stage as STAGE.

The first argument is read as a file if one of that name exists, and otherwise as a run.`

const graphExample = `  # Draw a workflow, to paste into Markdown
  windlass graph release.yaml

  # Make a picture of the newest run
  windlass graph @latest -o dot | dot -Tsvg >run.svg`

// graphOptions holds the flags of `windlass graph`.
type graphOptions struct {
	*app
	workflow string
	template string
	output   *outputFormat
}

func (a *app) graphCommand() *cobra.Command {
	o := &graphOptions{app: a}
	command := &cobra.Command{
		Use:     "graph (FILE... | RUN [STAGE] | --workflow NAME)",
		Short:   "Draw a workflow or a run, in Mermaid or DOT",
		Long:    graphHelp,
		Example: graphExample,
		RunE:    o.run,
	}
	o.output = addOutputFlag(command, formatMermaid, formatDOT)
	command.Flags().StringVarP(&o.workflow, "workflow", "w", "",
		"Draw the Workflow with this `name`, from the files or, if there are none, from the cluster")
	command.Flags().StringVar(&o.template, "template", "", "Draw the workflow's template with this `name`")
	registerFlagCompletion(command, "workflow", a.completeFromCluster(workflowNames))
	return command
}

func (o *graphOptions) run(command *cobra.Command, args []string) error {
	switch {
	case len(args) == 0 && o.workflow == "":
		return errors.New("name files, a run, or a Workflow of the cluster with --workflow")
	case len(args) == 0:
		return o.withCluster(o.drawStoredWorkflow)(command, args)
	case o.workflow != "" || looksLikeFile(args[0]):
		if err := o.drawFiles(command.Context(), args); err != nil {
			return exitError{exitRefused, err}
		}
		return nil
	case len(args) > 2 || o.template != "":
		return errors.New("a run takes only the STAGE whose nested run to draw")
	}
	return o.withCluster(o.drawRun)(command, args)
}

// looksLikeFile is also true for a missing file with a known extension, so that the error is about the file.
func looksLikeFile(arg string) bool {
	return arg == "-" || pathExists(arg) || slices.Contains(manifest.Extensions, filepath.Ext(arg))
}

func (o *graphOptions) drawRun(ctx context.Context, c *cluster, args []string) error {
	_, nodes, err := o.loadRunAndNodes(ctx, c, args)
	if err != nil {
		return err
	}
	graph, err := diagram.OfRun(nodes[0])
	if err != nil {
		return err
	}
	return o.print(graph)
}

func (o *graphOptions) drawStoredWorkflow(ctx context.Context, c *cluster, _ []string) error {
	workflow, err := runtree.FindWorkflow(ctx, c.client, c.namespace, o.workflow)
	if err != nil {
		return err
	}
	graph, err := diagram.OfWorkflow(ctx, &workflow.Spec, o.template, definitions.NewFinder(c.client, c.namespace))
	if err != nil {
		return err
	}
	return o.print(graph)
}

func (o *graphOptions) drawFiles(ctx context.Context, paths []string) error {
	objects, readErrs := manifest.Read(paths, o.In)
	report, err := manifest.Lint(ctx, objects)
	if err != nil {
		return err
	}
	for _, finding := range append(manifest.ReadErrorFindings(readErrs), report.Findings...) {
		if finding.Severity == manifest.SeverityError {
			return errors.New(finding.String())
		}
	}
	spec, owner, err := o.chooseWorkflowSpec(objects)
	if err != nil {
		return err
	}
	graph, err := diagram.OfWorkflow(ctx, spec, o.template, manifest.WorkflowFinder(objects, owner))
	if err != nil {
		return err
	}
	return o.print(graph)
}

// chooseWorkflowSpec returns the workflow to draw, and the object that contains it. Without --workflow, it prefers the
// inline workflow of a run.
func (o *graphOptions) chooseWorkflowSpec(objects []manifest.Object) (*v1alpha1.WorkflowSpec, manifest.Object, error) {
	name := o.workflow
	if name == "" {
		for _, object := range objects {
			if spec := inlineWorkflowOf(object); spec != nil {
				return spec, object, nil
			}
		}
		// ChooseWorkflow would refuse a library, but its templates can be drawn.
		if workflows := manifest.Workflows(objects); len(workflows) == 1 {
			name = workflows[0].GetName()
		}
	}
	workflow, err := submit.ChooseWorkflow(objects, name)
	if err != nil {
		return nil, manifest.Object{}, err
	}
	return submit.SpecOf(workflow), workflow, nil
}

// inlineWorkflowOf returns nil unless the object is a WorkflowRun with an inline workflow.
func inlineWorkflowOf(object manifest.Object) *v1alpha1.WorkflowSpec {
	if !object.Is(v1alpha1.KindWorkflowRun) {
		return nil
	}
	spec, err := manifest.DecodeSpec[v1alpha1.WorkflowRunSpec](object)
	if err != nil {
		return nil
	}
	return spec.Workflow
}

func (o *graphOptions) print(graph diagram.Graph) error {
	text := graph.Mermaid()
	if o.output.value == formatDOT {
		text = graph.DOT()
	}
	_, err := io.WriteString(o.Out, text)
	return err
}
